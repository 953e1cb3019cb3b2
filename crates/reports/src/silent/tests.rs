//! What each report says while the SMAs of the leaf S1 and of the host H1 do not answer.

use std::sync::Arc;

use weft_api::commands::links::LinksRequest;
use weft_api::commands::nodes::NodesRequest;
use weft_api::degradation::DegradationKind;
use weft_api::finding::{FindingKind, Severity};
use weft_fabric::shapes;
use weft_mad::{AttributeId, Guid, Lmc, SubnetPrefix};
use weft_subnet::FailureCause;
use weft_subnet::excluded::ExcludedLinks;

use super::*;
use crate::check::{self, Evidence};
use crate::listings;
use crate::status::{DaemonState, StatusInputs};

const LEAF: &str = "S1 is silent: its SMA does not answer; it still forwards on the tables that it holds";
const HOST: &str = "H1 is silent: its SMA does not answer; it keeps its routes, paths and groups";
const BEHIND: &str = "No SMP reaches 2 ports behind a silent switch, but the routes stay: H2:1, H3:1";

fn snapshot() -> Snapshot {
    let topology = shapes::fat_tree2(4);
    let end_port = |name| Names::new(&topology).find_end_port(name).unwrap();
    let [sm_port, leaf, host] = ["H0", "S1", "H1"].map(end_port);
    let uplinks = topology.links_of(leaf.node).filter(|&(port, _)| topology.is_isl(port));
    let cause = FailureCause::NotResponding(AttributeId::PortInfo);
    let failed = |(_, egress_port)| FailedLink { egress_port, remote_name: None, cause: cause.clone() };
    let silent_switches = [topology.node(leaf.node).guid()].into();
    Snapshot {
        lfts: Default::default(),
        mfts: Default::default(),
        routes: Default::default(),
        policy: Default::default(),
        tenants: Default::default(),
        partitions_digest: None,
        subnet_prefix: SubnetPrefix::LINK_LOCAL,
        lmc: Lmc(0),
        sm_port,
        sm_infos: Vec::new(),
        misaddressed: BTreeSet::new(),
        awaits_repair: false,
        unmanaged: ["S1", "H1", "H2", "H3"].map(end_port).into(),
        failed_links: uplinks.chain(topology.links_of(host.node)).map(failed).collect(),
        excluded_links: ExcludedLinks::new(&topology, sm_port, Default::default(), Vec::new(), silent_switches).into(),
        needs_enforcement: false,
        has_public_secret: false,
        vport_faults: Vec::new(),
        table_faults: Vec::new(),
        topology: topology.clone(),
    }
}

#[test]
fn the_check_has_a_critical_finding_for_each_silent_node_and_one_for_the_ports_behind() {
    let subnet = snapshot();
    let mut evidence = Evidence::default();
    evidence.cabling.follow(&subnet.topology, jiff::Timestamp::UNIX_EPOCH);
    let findings = check::of_subnet(&subnet, &evidence);
    assert!(!findings.iter().any(|it| matches!(it.kind, FindingKind::LeftOut | FindingKind::DrainedInUse)));
    let silent = findings.iter().filter(|it| it.kind == FindingKind::SilentNode);
    let silent = BTreeSet::from_iter(silent.map(|it| (it.message.as_str(), it.severity, it.ports.len())));
    assert_eq!(
        silent,
        [(LEAF, 3), (HOST, 2), (BEHIND, 2)].map(|(text, ports)| (text, Severity::Critical, ports)).into()
    );
}

#[test]
fn the_status_and_the_metrics_are_degraded_and_leave_nothing_out() {
    let daemon = DaemonState {
        configuration: Default::default(),
        is_sweeping: true,
        port_guid: Guid(1),
        device: String::new(),
        absence: None,
        reloads: Default::default(),
        file_faults: Vec::new(),
        service_faults: Vec::new(),
    };
    let inputs = StatusInputs { daemon, sm: None, subnet: Some(Arc::new(snapshot())), counters: None, findings: None };
    let degradations = inputs.degradations(inputs.names().as_ref());
    let of_subnet = degradations.iter().filter(|it| it.kind != DegradationKind::Stuck);
    let of_subnet = BTreeSet::from_iter(of_subnet.map(|it| (it.kind, it.message.as_str())));
    assert_eq!(of_subnet, [LEAF, HOST, BEHIND].map(|text| (DegradationKind::NodeSilent, text)).into());
    let metrics = crate::metrics::collect(&inputs).to_string();
    for line in ["weftsm_degraded{kind=\"node_silent\"} 3", "weftsm_unmanaged_ports 4"] {
        assert!(metrics.lines().any(|it| it == line), "{line}");
    }
}

#[test]
fn the_listings_have_a_note_on_each_port_that_no_smp_reaches() {
    let subnet = &snapshot();
    let of_links = |name: &str| {
        let links = listings::links::list(subnet, &LinksRequest { name: Some(name.into()) }).unwrap().links;
        Vec::from_iter(links.into_iter().map(|link| link.note.unwrap_or_default()))
    };
    assert_eq!(of_links("S0"), ["", HOST, "", ""]);
    assert_eq!(of_links("H2"), [LEAF]);
    let of_leaf = of_links("S1");
    assert_eq!(of_leaf[..3], [LEAF; 3]);
    assert_eq!(of_leaf[3], format!("{LEAF}; the ISL is avoided with its silent switch"));

    let of_node = |name: &str| {
        let mut nodes = listings::nodes::list(subnet, &NodesRequest { name: Some(name.into()) }).unwrap().nodes;
        nodes[0].end_ports[0].note.take().unwrap_or_default()
    };
    let behind = "no SMP reaches H2, which is behind a silent switch";
    assert_eq!(["H0", "H1", "S1", "H2"].map(of_node), ["", HOST, LEAF, behind]);
}
