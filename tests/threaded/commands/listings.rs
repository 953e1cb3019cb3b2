//! `weft links`, `groups`, `partitions` and `topology`.

use serde_json::json;
use weft_fabric::{ibnetdiscover, shapes};
use weft_mad::sa::{ComponentMask, JoinState, McMemberComponent, McMemberRecord, Record, SaHeader};
use weft_mad::transport::QueuePair;
use weft_mad::{Gid, Method, PKey, Scope, Status, SubnetPrefix, TransactionId};

use crate::fabric::ThreadedFabric;
use crate::sa_load::send_request;

#[test]
fn links_lists_each_link_once_and_the_empty_ports_of_a_named_node() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let cables = fabric.with(|sim| sim.topology().links().count() / 2);
    assert_eq!(daemon.weft(&["links"]).success().matches("Active  4xHDR  4096").count(), cables);

    let switch_port = daemon.json(&["links", "H7"])["links"][0]["to"].clone();
    let host = fabric.port("H7", 1);
    fabric.with(|sim| sim.unplug(host));
    daemon.log.wait_for_line("Removed port", 1);
    assert_eq!(daemon.json(&["links"])["links"].as_array().unwrap().len(), cables - 1);
    let name = format!("{}:{}", switch_port["node"].as_str().unwrap(), switch_port["port"]);
    let links = daemon.json(&["links", &name])["links"].clone();
    assert_eq!((&links[0]["from"], &links[0]["to"], &links[0]["state"]), (&switch_port, &json!(null), &json!("Down")));
    assert_eq!(links.as_array().unwrap().len(), 1);
}

#[test]
fn groups_shows_who_has_joined() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let mgid = Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL);
    let mut join = McMemberRecord::default();
    join.set_mgid(mgid).set_join_state(JoinState::FULL_MEMBER);
    join.set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, fabric.port_guid("H3", 1)));
    let mask = ComponentMask::of([McMemberComponent::Mgid, McMemberComponent::PortGid, McMemberComponent::JoinState]);
    let request = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), mask).single_mad(join.bytes());
    assert_eq!(send_request(&fabric, &daemon, fabric.port("H3", 1), QueuePair::Gsi, request).status(), Status::OK);

    let table = daemon.weft(&["groups"]).success();
    assert!(table.ends_with(&format!("{mgid}  0xc000  0xffff  0x00000b1b  2048  10 Gb/s  0   1\n")), "{table}");
    assert!(daemon.weft(&["groups", "-m", &mgid.to_string()]).success().ends_with("H3:1    yes\n"));
    let count = |name| daemon.json(&["groups", name])["groups"].as_array().unwrap().len();
    assert_eq!([count("H3"), count("H4")], [1, 0]);
    assert!(daemon.refusal(&["groups", "ff12::1"]).contains(&format!("no group ff12::1; the nearest is {mgid}")));
}

#[test]
fn partitions_shows_the_members_and_the_guids_that_nobody_has() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let [full, limited] = ["H1", "H2"].map(|host| fabric.port_guid(host, 1));
    let file = fabric.sandbox.write("partitions", format!("storage=0x10 : {full}=full, {limited}, 0x1234 ;\n"));
    let daemon = fabric.bring_up("H0", &["-P", &file]);
    let summary = "P_Key   Name     Full  Limited  Absent\n0x0010  storage  1     1        1\n0x7fff  Default  1     13       0\n";
    assert_eq!(daemon.weft(&["partitions"]).success(), summary);
    let storage = &daemon.json(&["partitions", "storage"])["partitions"][0];
    assert_eq!(&daemon.json(&["partitions", "0x8010"])["partitions"][0], storage);
    assert!(daemon.refusal(&["partitions", "storgae"]).contains("The partitions are storage (0x0010), "));
    let members = [&storage["full_members"][0]["node"], &storage["limited_members"][0]["node"], &storage["absent"][0]];
    assert_eq!(members, ["H1", "H2", "0x0000000000001234"]);
    let of_host = daemon.weft(&["partitions", "H2"]).success();
    assert_eq!(
        Vec::from_iter(of_host.lines().skip(1)),
        ["0x0010  storage  H2:1    limited", "0x7fff  Default  H2:1    limited"]
    );
}

#[test]
fn topology_is_the_fabric_and_names_the_sms_port() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::torus(&[3, 3], 1), &[]);
    let parsed = ibnetdiscover::parse(daemon.weft(&["topology"]).success().as_bytes()).unwrap();
    assert_eq!(ibnetdiscover::write(&parsed.topology), fabric.with(|it| ibnetdiscover::write(it.topology())));
    assert_eq!(parsed.topology.port(parsed.origin.unwrap()).guid, fabric.port_guid("H0", 1));
}
