//! Tests what counts as missing, and that the records keep all of it.

use weft_fabric::{PortKey, shapes};
use weft_mad::{LinkSpeed, LinkWidth, PortNum};

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn known(topology: &Topology) -> Cabling {
    let mut cabling = Cabling::default();
    cabling.follow(topology, NOW);
    cabling
}

fn port(topology: &Topology, name: &str, number: u8) -> PortRef {
    Names::new(topology).find_one(name).unwrap().node().port(PortNum(number))
}

fn without(topology: &Topology, nodes: &[&str]) -> Topology {
    let mut rest = topology.clone();
    for name in nodes {
        rest.remove_node(port(topology, name, 1).node);
    }
    rest
}

fn missing(cabling: &Cabling) -> Vec<String> {
    cabling.lost.all().iter().map(|cable| cable.link.cable(None).to_string()).collect()
}

/// Puts a node with another GUID in the place of `name`, with the cables at these ports.
fn replaced(topology: &Topology, name: &str, numbers: &[u8]) -> Topology {
    let old = topology.node(port(topology, name, 1).node);
    let mut next = without(topology, &[name]);
    let new = next.add_node(*{ old.info }.set_node_guid(Guid(old.guid().0 + 0x1000_0000))).unwrap();
    next.node_mut(new).description = old.description;
    for &number in numbers {
        next.connect(new.port(PortNum(number)), topology.peer(port(topology, name, number)).unwrap());
    }
    next
}

#[test]
fn a_new_switch_in_a_missing_ones_place_owes_its_cables() {
    let whole = shapes::fat_tree2(4);
    let mut cabling = known(&whole);
    cabling.follow(&without(&whole, &["S1", "H2", "H3"]), NOW);
    let change = cabling.follow(&without(&replaced(&whole, "S1", &[1, 3]), &["H3"]), NOW);
    let [Replacement { old, new }] = &change.replacements[..] else { panic!("{:?}", change.replacements) };
    assert_eq!((old.node.as_str(), new.node_guid.0.0 - old.node_guid.0.0), ("S1", 0x1000_0000));
    assert_eq!(missing(&cabling), ["S5:2 <-> S1:4", "H3:1 <-> S1:2"]);
    assert!(cabling.follow(&replaced(&whole, "S1", &[1, 2, 3, 4]), NOW).replacements.is_empty());
    assert!(missing(&cabling).is_empty());
}

#[test]
fn a_new_switch_with_other_cabling_leaves_nothing_missing() {
    let whole = shapes::fat_tree2(4);
    let mut cabling = known(&whole);
    let mut next = replaced(&whole, "S4", &[1, 2]);
    next.connect(port(&next, "S4", 3), port(&next, "S3", 3));
    next.connect(port(&next, "S4", 4), port(&next, "S2", 3));
    assert_eq!((cabling.follow(&next, NOW).replacements.len(), missing(&cabling)), (1, vec![]));
}

#[test]
fn a_new_hca_replaces_a_missing_one_and_a_moved_one_does_not() {
    let whole = shapes::fat_tree2(4);
    let mut cabling = known(&whole);
    let mut next = without(&replaced(&whole, "H7", &[1]), &["H1"]);
    next.connect(port(&next, "H2", 1), port(&next, "S0", 2));
    cabling.follow(&next, NOW);
    assert_eq!(missing(&cabling), ["H1:1 <-> S0:2"]);
}

#[test]
fn a_forgotten_switch_takes_along_only_what_lay_behind_it() {
    let whole = shapes::fat_tree2(4);
    let mut cabling = known(&whole);
    cabling.follow(&without(&whole, &["S1", "H2", "H3", "H5"]), NOW);
    assert_eq!(cabling.forget(Some("S4:2")).unwrap().len(), 1);
    assert_eq!(cabling.forget(Some("S5")).unwrap().len(), 3);
    assert_eq!(missing(&cabling), ["H5:1 <-> S2:2"]);
    assert!(cabling.forget(Some("S1")).is_err() && cabling.forget(Some("H0")).unwrap().is_empty());
}

#[test]
fn the_records_keep_every_cable_and_rate() {
    let mut whole = shapes::fat_tree2(12);
    let rates = LinkWidth::ALL.into_iter().flat_map(|width| LinkSpeed::ALL.map(|speed| LinkRate { width, speed }));
    for (host, rate) in (10..).zip(rates) {
        let near = port(&whole, &format!("H{host}"), 1);
        for end in [near, whole.peer(near).unwrap()] {
            whole.port_mut(end).info.set_rate(rate);
            whole.port_mut(whole.end_port_of(end)).info.declare_rate(rate);
        }
    }
    let mut cabling = known(&whole);
    let mut records = Vec::from_iter(cabling.records());
    let steps = [without(&whole, &["H1", "H2"]), without(&whole, &["H2", "S13"]), replaced(&whole, "S13", &[1, 2])];
    for (step, topology) in steps.iter().enumerate() {
        let earlier = cabling.clone();
        cabling.follow(topology, NOW);
        if step == 2 {
            cabling.forget(Some("S13:5")).unwrap();
        }
        records.extend(cabling.records_since(&earlier));
        assert!(step > 0 || cabling.records_since(&earlier).len() == 2);
    }
    for mut stored in [Cabling::from_records(records), Cabling::from_records(cabling.records())] {
        assert_eq!((missing(&stored), missing(&stored).len()), (missing(&cabling), 9));
        let change = stored.follow(&steps[2], NOW);
        assert_eq!((change.gone.len(), change.come.len(), change.retrained.len()), (0, 0, 0));
        assert!(PortKey::of(&whole, port(&whole, "H1", 1)).peer(stored.topology()).is_some());
    }
}

#[test]
fn a_switch_is_replaced_even_if_one_cable_kept_it_in_the_subnet_meanwhile() {
    let before = shapes::fat_tree2(4);
    let after = replaced(&before, "S4", &[1, 2, 3, 4]);
    let mut meanwhile = replaced(&before, "S4", &[1, 2, 3]);
    let old = meanwhile.add_node(before.node(port(&before, "S4", 1).node).info).unwrap();
    meanwhile.node_mut(old).description = weft_mad::NodeDescription::new("S4");
    meanwhile.connect(old.port(PortNum(4)), port(&before, "S3", 3));
    let mut cabling = known(&before);
    for topology in [&meanwhile, &after] {
        cabling.follow(topology, NOW);
    }
    assert_eq!(missing(&cabling), [""; 0]);
}
