//! Tests the event detector in virtual time, on topologies that change as the sweep's does.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use weft_api::event::{Event, EventKind, EventSeverity};
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::{AttributeId, LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_subnet::{FailedLink, FailureCause};

use super::detector::{EventDetector, Subnet, TRAINING_WAIT, USUAL_WAIT};
use super::incident::Time;
use crate::cabling::Cabling;

const SOON: Duration = Duration::from_millis(300);

struct Scenario {
    whole: Topology,
    topology: Topology,
    failed_links: Vec<FailedLink>,
    detector: EventDetector,
    time: Time,
    events: Vec<Event>,
}

impl Scenario {
    fn new(topology: Topology) -> Self {
        let time = Time { instant: Instant::now(), timestamp: Timestamp::UNIX_EPOCH };
        let detector = EventDetector::new(Cabling::default());
        let mut scenario =
            Self { whole: topology.clone(), topology, failed_links: Vec::new(), detector, time, events: Vec::new() };
        scenario.sweep();
        assert_eq!(scenario.kinds(), [EventKind::SubnetUp]);
        scenario
    }

    fn node(&self, name: &str) -> NodeId {
        self.whole.nodes().find(|(_, node)| node.description.bytes() == name.as_bytes()).unwrap().0
    }

    fn cables_of(&self, name: &str) -> Vec<PortRef> {
        self.whole.links_of(self.node(name)).map(|(port, _)| port).collect()
    }

    /// Maps a port to the present topology, in which a node that has returned may have another ID.
    fn present(&mut self, port: PortRef) -> PortRef {
        let node = self.whole.node(port.node);
        let id = self.topology.find(node.guid()).or_else(|| self.topology.add_node(node.info)).unwrap();
        self.topology.node_mut(id).description = node.description;
        id.port(port.number)
    }

    fn unplug(&mut self, ports: &[PortRef]) {
        for &port in ports {
            let ends = [port, self.whole.peer(port).unwrap()].map(|end| self.present(end));
            self.topology.disconnect(ends[0]);
            for PortRef { node, .. } in ends {
                if self.topology.links_of(node).next().is_none() {
                    self.topology.remove_node(node);
                }
            }
        }
    }

    fn plug(&mut self, ports: &[PortRef]) {
        for &port in ports {
            let ends = [port, self.whole.peer(port).unwrap()];
            let present = ends.map(|end| self.present(end));
            self.topology.connect(present[0], present[1]);
            for (was, is) in ends.into_iter().zip(present) {
                let end_ports = (self.whole.end_port_of(was), self.topology.end_port_of(is));
                for (was, is) in [(was, is), end_ports] {
                    self.topology.port_mut(is).info = self.whole.port(was).info;
                }
            }
        }
    }

    fn narrow(&mut self, port: PortRef) {
        let port = self.present(port);
        self.topology.port_mut(port).info.set_rate(LinkRate { width: LinkWidth::X1, speed: LinkSpeed::Hdr });
    }

    fn sweep(&mut self) {
        let subnet =
            Subnet { topology: self.topology.clone(), failed_links: self.failed_links.clone(), ..Subnet::default() };
        self.events.extend(self.detector.compare(subnet, self.time));
        self.wait(SOON);
    }

    fn wait(&mut self, duration: Duration) {
        self.time = Time { instant: self.time.instant + duration, timestamp: self.time.timestamp + duration };
        while let Some(due) = self.detector.due().filter(|&due| due <= self.time.instant) {
            self.events.extend(self.detector.tick(due));
        }
    }

    /// The events since the last call, after the usual wait.
    fn reported(&mut self) -> Vec<Event> {
        self.wait(USUAL_WAIT.0);
        std::mem::take(&mut self.events)
    }

    fn kinds(&mut self) -> Vec<EventKind> {
        self.reported().iter().map(|event| event.kind).collect()
    }

    fn messages(&mut self) -> Vec<String> {
        self.reported().into_iter().map(|event| event.message).collect()
    }
}

#[test]
fn a_switch_that_dies_over_several_sweeps_is_one_event_and_so_is_its_slow_return() {
    let mut scenario = Scenario::new(shapes::fat_tree2(36));
    let cables = scenario.cables_of("S1");
    let began = scenario.time.timestamp;
    for some in [&cables[30..], &cables[..5], &cables[5..30]] {
        scenario.unplug(some);
        scenario.sweep();
    }
    let [event] = &scenario.reported()[..] else { panic!() };
    assert_eq!((event.time, event.switch_count, event.host_count, event.cable_count), (began, 1, 18, 36));
    assert_eq!(
        event.message,
        "Switch S1 is down, with 36 cables such as S1:19 <-> S36:2; 18 HCAs (H18, H19, H20 and 15 more) cut off"
    );
    assert_eq!((scenario.detector.cabling.lost().all().len(), scenario.detector.due()), (36, None));

    for some in cables.rchunks(6) {
        scenario.plug(some);
        scenario.sweep();
        scenario.wait(if some[0] == cables[0] { Duration::ZERO } else { Duration::from_secs(8) });
    }
    let [event] = &scenario.reported()[..] else { panic!() };
    assert_eq!((event.kind, event.severity, event.cable_count), (EventKind::SwitchUp, EventSeverity::Info, 36));
    assert_eq!((scenario.detector.cabling.lost().all().len(), scenario.detector.due()), (0, None));
}

#[test]
fn a_switch_that_returns_without_a_cable_says_so_and_holds_up_no_other_event() {
    let mut scenario = Scenario::new(shapes::fat_tree2(4));
    let cables = scenario.cables_of("S1");
    scenario.unplug(&cables);
    scenario.sweep();
    scenario.plug(&cables[1..]);
    scenario.sweep();
    scenario.unplug(&scenario.cables_of("H7"));
    scenario.sweep();
    assert_eq!(scenario.kinds(), [EventKind::SwitchDown, EventKind::HostDown]);
    scenario.wait(TRAINING_WAIT.0);
    let reported = "Switch S1 is up, with 3 cables such as S1:3 <-> S4:2; 1 HCA (H3) up; 1 cable still down";
    assert_eq!(scenario.messages(), [reported]);
}

#[test]
fn a_dead_pod_is_one_event() {
    let mut scenario = Scenario::new(shapes::fat_tree3(8));
    let leaves = Vec::from_iter((0..4).map(|leaf| scenario.node(&format!("S{leaf}"))));
    let spines =
        scenario.whole.links_of(leaves[0]).map(|(_, far)| far.node).filter(|&it| scenario.whole.node(it).is_switch());
    for switch in Vec::from_iter(spines).into_iter().chain(leaves) {
        scenario.unplug(&Vec::from_iter(scenario.whole.links_of(switch).map(|(port, _)| port)));
        scenario.sweep();
    }
    let [event] = &scenario.reported()[..] else { panic!() };
    assert_eq!((event.switch_count, event.host_count, event.cable_count), (8, 16, 48));
}

#[test]
fn a_few_hosts_or_cables_are_an_event_each_and_many_are_one() {
    let mut scenario = Scenario::new(shapes::fat_tree2(8));
    scenario
        .unplug(&[scenario.cables_of("H1"), scenario.cables_of("H9"), scenario.cables_of("S0")[4..5].into()].concat());
    scenario.sweep();
    let reported =
        ["HCA H1 is down, on H1:1 <-> S0:2", "HCA H9 is down, on H9:1 <-> S2:2", "Cable S0:5 <-> S8:1 is down"];
    assert_eq!(scenario.messages(), reported);
    for host in 10..16 {
        scenario.unplug(&scenario.cables_of(&format!("H{host}")));
        scenario.sweep();
    }
    assert_eq!(scenario.messages(), ["6 HCAs are down: H10, H11, H12 and 3 more, on S2, S3"]);
    scenario.unplug(&scenario.cables_of("S9")[..4]);
    scenario.sweep();
    assert_eq!(scenario.messages(), ["4 cables are down: S0:6 <-> S9:1, S1:6 <-> S9:2, S2:6 <-> S9:3 and 1 more"]);
}

#[test]
fn a_link_that_flaps_loses_no_event_and_splits_no_other_incident() {
    use EventKind::*;
    let mut scenario = Scenario::new(shapes::fat_tree2(8));
    let flapping = scenario.cables_of("H0");
    let dying = scenario.cables_of("S1");
    for half in dying.rchunks(4) {
        scenario.unplug(&[half, &flapping].concat());
        scenario.sweep();
        scenario.plug(&flapping);
        scenario.sweep();
    }
    let mut kinds = scenario.kinds();
    assert_eq!(kinds.extract_if(.., |kind| *kind == SwitchDown).count(), 1);
    assert_eq!(kinds, [HostDown, HostUp, HostDown, HostUp]);
}

#[test]
fn a_sweep_under_way_keeps_an_incident_open_but_not_for_ever() {
    let mut scenario = Scenario::new(shapes::fat_tree2(4));
    let began = scenario.time.instant;
    scenario.unplug(&scenario.cables_of("H1"));
    scenario.sweep();
    let mut dues = Vec::new();
    while let Some(due) = scenario.detector.due() {
        scenario.detector.note_busy(due);
        dues.push((due - began, scenario.detector.tick(due).len()));
    }
    assert_eq!((dues[0], dues[dues.len() - 1]), ((USUAL_WAIT.0, 0), (USUAL_WAIT.1, 1)));
}

#[test]
fn a_link_that_comes_back_narrower_is_a_warning() {
    let mut scenario = Scenario::new(shapes::fat_tree2(4));
    let cable = scenario.cables_of("H1");
    scenario.unplug(&cable);
    scenario.sweep();
    scenario.plug(&cable);
    scenario.narrow(cable[0]);
    scenario.sweep();
    let [_, event] = &scenario.reported()[..] else { panic!() };
    assert_eq!((event.severity, event.cables[0].former_rate.as_deref()), (EventSeverity::Warning, Some("4xHDR")));
    scenario.plug(&cable);
    scenario.narrow(scenario.cables_of("H2")[0]);
    scenario.sweep();
    let reported = ["H2:1 <-> S1:1 runs at 1xHDR instead of 4xHDR", "H1:1 <-> S0:2 runs at 4xHDR instead of 1xHDR"];
    assert_eq!(scenario.messages(), reported);
}

#[test]
fn a_link_that_is_left_out_is_told_once_with_its_cause() {
    let mut scenario = Scenario::new(shapes::fat_tree2(4));
    let egress_port = scenario.node("S0").port(PortNum(2));
    scenario.unplug(&[egress_port]);
    scenario.failed_links =
        vec![FailedLink { egress_port, remote_name: None, cause: FailureCause::NotResponding(AttributeId::NodeInfo) }];
    scenario.sweep();
    scenario.sweep();
    assert_eq!(scenario.messages(), ["HCA H1 is down, on H1:1 <-> S0:2; left out: it does not answer NodeInfo"]);
    scenario.failed_links[0].cause = FailureCause::InvalidNodeInfo;
    scenario.sweep();
    assert_eq!(scenario.messages(), ["Link S0:2 is left out; the node behind it answers with an impossible NodeInfo"]);
}

#[test]
fn a_silent_node_is_told_once_and_is_not_said_to_be_left_out_until_it_is() {
    let mut scenario = Scenario::new(shapes::fat_tree2(4));
    let egress_port = scenario.node("S0").port(PortNum(2));
    let link = FailedLink { egress_port, remote_name: None, cause: FailureCause::NotResponding(AttributeId::NodeInfo) };
    let silent = "HCA H1 is silent: its SMA does not answer; it keeps its routes, paths and groups";
    for (links, message) in [(vec![link.clone()], silent), (vec![], "HCA H1 is no longer silent"), (vec![link], silent)]
    {
        scenario.failed_links = links;
        scenario.sweep();
        scenario.sweep();
        assert_eq!(scenario.messages(), [message]);
    }
    scenario.unplug(&[egress_port]);
    scenario.sweep();
    assert_eq!(scenario.messages(), ["HCA H1 is down, on H1:1 <-> S0:2; left out: it does not answer NodeInfo"]);
}

#[test]
fn a_new_term_tells_what_changed_in_between_and_a_moved_cable_is_not_lost() {
    let mut scenario = Scenario::new(shapes::fat_tree2(4));
    scenario.detector.note_new_role();
    // The new topology shares no node with the earlier one.
    scenario.topology = shapes::fat_tree2(4);
    scenario.unplug(&scenario.cables_of("H1"));
    scenario.topology.connect(scenario.cables_of("H2")[0], scenario.node("S0").port(PortNum(2)));
    scenario.sweep();
    let mut kinds = scenario.kinds();
    kinds.sort();
    assert_eq!(kinds, [EventKind::SubnetUp, EventKind::HostDown, EventKind::CableDown, EventKind::CableUp]);
    let lost = scenario.detector.cabling.lost().all();
    assert_eq!(Vec::from_iter(lost.iter().map(|it| it.link.cable(None).to_string())), ["H1:1 <-> S0:2"]);
}
