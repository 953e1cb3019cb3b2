//! The chronicle in virtual time, on topologies that change as the sweep's does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use weft_api::event::{Event, EventKind, Gravity};
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::{AttributeId, LinkRate, LinkSpeed, LinkWidth, PortNum};
use weft_subnet::{Cause, LeftOut};

use super::chronicle::{TRAINING_WAIT, USUAL_WAIT};
use super::*;
use crate::events::chronicle::{Chronicle, Subnet};
use crate::events::incident::Time;
use crate::events::lost::LostCables;

const SOON: Duration = Duration::from_millis(300);

struct Story {
    whole: Topology,
    topology: Topology,
    left_out: Vec<LeftOut>,
    chronicle: Chronicle,
    lost: Arc<Mutex<LostCables>>,
    time: Time,
    events: Vec<Event>,
}

impl Story {
    fn new(topology: Topology) -> Self {
        let (lost, time) = (Arc::default(), Time { instant: Instant::now(), timestamp: Timestamp::UNIX_EPOCH });
        let chronicle = Chronicle::new(Arc::clone(&lost));
        let mut story =
            Self { whole: topology.clone(), topology, left_out: Vec::new(), chronicle, lost, time, events: Vec::new() };
        story.sweep();
        assert_eq!(story.kinds(), [EventKind::SubnetUp]);
        story
    }

    fn node(&self, name: &str) -> NodeId {
        self.whole.nodes().find(|(_, node)| node.description.bytes() == name.as_bytes()).unwrap().0
    }

    fn cables_of(&self, name: &str) -> Vec<PortRef> {
        self.whole.links_of(self.node(name)).map(|(port, _)| port).collect()
    }

    /// The port of the present topology. A node that returns gets any free place.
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
        let subnet = Subnet { topology: self.topology.clone(), left_out: self.left_out.clone(), ..Subnet::default() };
        self.events.extend(self.chronicle.compare(subnet, self.time));
        self.wait(SOON);
    }

    fn wait(&mut self, duration: Duration) {
        self.time = Time { instant: self.time.instant + duration, timestamp: self.time.timestamp + duration };
        while let Some(due) = self.chronicle.due().filter(|&due| due <= self.time.instant) {
            self.events.extend(self.chronicle.tick(due));
        }
    }

    /// Those since the last call, after the usual wait.
    fn told(&mut self) -> Vec<Event> {
        self.wait(USUAL_WAIT.0);
        std::mem::take(&mut self.events)
    }

    fn kinds(&mut self) -> Vec<EventKind> {
        self.told().iter().map(|event| event.kind).collect()
    }

    fn messages(&mut self) -> Vec<String> {
        self.told().into_iter().map(|event| event.message).collect()
    }
}

#[test]
fn a_switch_that_dies_over_several_sweeps_is_one_event_and_so_is_its_slow_return() {
    let mut story = Story::new(shapes::fat_tree2(36));
    let (cables, began) = (story.cables_of("S1"), story.time.timestamp);
    for some in [&cables[30..], &cables[..5], &cables[5..30]] {
        story.unplug(some);
        story.sweep();
    }
    let [event] = &story.told()[..] else { panic!() };
    assert_eq!((event.time, event.switch_count, event.host_count, event.cable_count), (began, 1, 18, 36));
    assert_eq!(
        event.message,
        "Switch S1 is down, with 36 cables such as S1:19 <-> S36:2; 18 hosts (H18, H19, H20 and 15 more) cut off"
    );
    assert_eq!((story.lost.lock().all().len(), story.chronicle.due()), (36, None));

    for some in cables.rchunks(6) {
        story.plug(some);
        story.sweep();
        story.wait(if some[0] == cables[0] { Duration::ZERO } else { Duration::from_secs(8) });
    }
    let [event] = &story.told()[..] else { panic!() };
    assert_eq!((event.kind, event.severity, event.cable_count), (EventKind::SwitchUp, Gravity::Info, 36));
    assert_eq!((story.lost.lock().all().len(), story.chronicle.due()), (0, None));
}

#[test]
fn a_switch_that_returns_without_a_cable_says_so_and_holds_up_no_other_event() {
    let mut story = Story::new(shapes::fat_tree2(4));
    let cables = story.cables_of("S1");
    story.unplug(&cables);
    story.sweep();
    story.plug(&cables[1..]);
    story.sweep();
    story.unplug(&story.cables_of("H7"));
    story.sweep();
    assert_eq!(story.kinds(), [EventKind::SwitchDown, EventKind::HostDown]);
    story.wait(TRAINING_WAIT.0);
    let told = "Switch S1 is up, with 3 cables such as S1:3 <-> S4:2; 1 host (H3) up; 1 cable still down";
    assert_eq!(story.messages(), [told]);
}

#[test]
fn a_dead_pod_is_one_event() {
    let mut story = Story::new(shapes::fat_tree3(8));
    let leaves = Vec::from_iter((0..4).map(|leaf| story.node(&format!("S{leaf}"))));
    let spines =
        story.whole.links_of(leaves[0]).map(|(_, far)| far.node).filter(|&it| story.whole.node(it).is_switch());
    for switch in Vec::from_iter(spines).into_iter().chain(leaves) {
        story.unplug(&Vec::from_iter(story.whole.links_of(switch).map(|(port, _)| port)));
        story.sweep();
    }
    let [event] = &story.told()[..] else { panic!() };
    assert_eq!((event.switch_count, event.host_count, event.cable_count), (8, 16, 48));
}

#[test]
fn a_few_hosts_or_cables_are_an_event_each_and_many_are_one() {
    let mut story = Story::new(shapes::fat_tree2(8));
    story.unplug(&[story.cables_of("H1"), story.cables_of("H9"), story.cables_of("S0")[4..5].into()].concat());
    story.sweep();
    let told =
        ["Host H1 is down, on H1:1 <-> S0:2", "Host H9 is down, on H9:1 <-> S2:2", "Cable S0:5 <-> S8:1 is down"];
    assert_eq!(story.messages(), told);
    for host in 10..16 {
        story.unplug(&story.cables_of(&format!("H{host}")));
        story.sweep();
    }
    assert_eq!(story.messages(), ["6 hosts are down: H10, H11, H12 and 3 more, on S2, S3"]);
    story.unplug(&story.cables_of("S9")[..4]);
    story.sweep();
    assert_eq!(story.messages(), ["4 cables are down: S0:6 <-> S9:1, S1:6 <-> S9:2, S2:6 <-> S9:3 and 1 more"]);
}

#[test]
fn a_link_that_flaps_loses_no_event_and_splits_no_other_incident() {
    use EventKind::*;
    let mut story = Story::new(shapes::fat_tree2(8));
    let (flapping, dying) = (story.cables_of("H0"), story.cables_of("S1"));
    for half in dying.rchunks(4) {
        story.unplug(&[half, &flapping].concat());
        story.sweep();
        story.plug(&flapping);
        story.sweep();
    }
    let mut kinds = story.kinds();
    assert_eq!(kinds.extract_if(.., |kind| *kind == SwitchDown).count(), 1);
    assert_eq!(kinds, [HostDown, HostUp, HostDown, HostUp]);
}

#[test]
fn a_sweep_under_way_keeps_an_incident_open_but_not_for_ever() {
    let mut story = Story::new(shapes::fat_tree2(4));
    let began = story.time.instant;
    story.unplug(&story.cables_of("H1"));
    story.sweep();
    let mut dues = Vec::new();
    while let Some(due) = story.chronicle.due() {
        story.chronicle.note_busy(due);
        dues.push((due - began, story.chronicle.tick(due).len()));
    }
    assert_eq!((dues[0], dues[dues.len() - 1]), ((USUAL_WAIT.0, 0), (USUAL_WAIT.1, 1)));
}

#[test]
fn a_link_that_comes_back_narrower_is_a_warning() {
    let mut story = Story::new(shapes::fat_tree2(4));
    let cable = story.cables_of("H1");
    story.unplug(&cable);
    story.sweep();
    story.plug(&cable);
    story.narrow(cable[0]);
    story.sweep();
    let [_, event] = &story.told()[..] else { panic!() };
    assert_eq!((event.severity, event.cables[0].former_rate.as_deref()), (Gravity::Warning, Some("4xHDR")));
    story.plug(&cable);
    story.narrow(story.cables_of("H2")[0]);
    story.sweep();
    let told = ["H2:1 <-> S1:1 runs at 1xHDR instead of 4xHDR", "H1:1 <-> S0:2 runs at 4xHDR instead of 1xHDR"];
    assert_eq!(story.messages(), told);
}

#[test]
fn a_link_that_is_left_out_is_told_once_with_its_cause() {
    let mut story = Story::new(shapes::fat_tree2(4));
    let gate = story.node("S0").port(PortNum(2));
    story.unplug(&[gate]);
    story.left_out = vec![LeftOut { gate, culprit: None, cause: Cause::Silent(AttributeId::NodeInfo) }];
    story.sweep();
    story.sweep();
    assert_eq!(story.messages(), ["Host H1 is down, on H1:1 <-> S0:2; left out: it does not answer NodeInfo"]);
    story.left_out[0].cause = Cause::Implausible;
    story.sweep();
    assert_eq!(story.messages(), ["Link S0:2 is left out; the node behind it answers with an impossible NodeInfo"]);
}

#[test]
fn a_new_term_tells_what_changed_in_between_and_a_moved_cable_is_not_lost() {
    let mut story = Story::new(shapes::fat_tree2(4));
    story.chronicle.note_new_role();
    // It shares no node with the earlier one.
    story.topology = shapes::fat_tree2(4);
    story.unplug(&story.cables_of("H1"));
    story.topology.connect(story.cables_of("H2")[0], story.node("S0").port(PortNum(2)));
    story.sweep();
    let mut kinds = story.kinds();
    kinds.sort();
    assert_eq!(kinds, [EventKind::SubnetUp, EventKind::HostDown, EventKind::CableDown, EventKind::CableUp]);
    assert_eq!(story.lost.lock().all().len(), 0);
}
