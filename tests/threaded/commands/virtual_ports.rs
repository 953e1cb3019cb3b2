//! Virtual ports in the answers of `weft`.

use serde_json::json;
use weft_fabric::shapes;
use weft_mad::Guid;
use weft_sim::{VPortConfig, VPortRef};

use crate::fabric::ThreadedFabric;

const GUID: &str = "0x0002c90300aa0001";

#[test]
fn a_virtual_port_is_listed_named_and_added_to_a_tenant() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let add = |host, description| {
        let at = VPortRef::new(fabric.port(host, 1), 3);
        fabric.with(|sim| sim.add_vport(at, VPortConfig::new(Guid(0x0002_c903_00aa_0001), description))).unwrap();
    };
    for hca in ["H1", "H2"].map(|host| fabric.node(host)) {
        fabric.with(|sim| sim.support_vports(hca, 8)).unwrap();
    }
    add("H1", "guest\x1b[2J");
    let partitions = fabric.sandbox.write("partitions.conf", "Default=0x7fff : ALL=full; guests=6 : ALL_VCAS=full;");
    let daemon = fabric.bring_up("H0", &["-P", &partitions, "-F", &fabric.sandbox.write("conf", "virt_enabled 2\n")]);
    let entry = || daemon.json(&["nodes", "H1"])["nodes"][0]["end_ports"][1].clone();
    daemon.wait_until("the virtual port", || entry()["state"] == "Active");
    assert_eq!((&entry()["guid"], &entry()["virtual_port"]["index"]), (&json!(GUID), &json!(3)));
    assert_eq!(entry()["virtual_port"]["description"], "guest\\x1b[2J");
    assert!(daemon.weft(&["nodes", GUID]).success().contains(" 1/3 "));

    daemon.weft(&["partition", "create", "blue", "--pkey", "0x100", "H1:1/3", "H5"]).success();
    assert!(daemon.weft(&["partitions", "blue"]).success().contains("H1:1/3"));
    for name in ["H1:1/3", GUID, &entry()["lid"].to_string()] {
        assert_eq!(daemon.json(&["path", "H5", name, "--pkey", "0x100"])["record"]["dlid"], entry()["lid"], "{name}");
    }
    assert!(!daemon.weft(&["path", "H5", "H1", "--pkey", "0x100"]).status.success());

    assert!(daemon.refusal(&["port", "disable", "H1:1/3"]).contains("is a virtual port, and shares the link of H1:1"));
    let export = daemon.weft(&["partitions", "--export"]).success();
    assert!(!export.contains("ALL_VCAS") && export.matches(GUID).count() == 2, "{export}");

    add("H2", "copy");
    let finding = format!("virtual_port: at H2:1, virtual port 3 is refused, since another port has its GUID {GUID}");
    daemon.wait_for_check(1, &[&finding]);

    for at in ["H2", "H1"].map(|host| VPortRef::new(fabric.port(host, 1), 3)) {
        fabric.with(|sim| sim.remove_vport(at)).unwrap();
    }
    daemon.wait_until("no virtual port", || entry().is_null());
    assert_eq!(daemon.json(&["partition", "remove", "blue", "H1:1/3"])["removed"][0]["guid"], GUID);
}
