//! `weft status`, `metrics` and `handover` beside OpenSM.

use weft_fabric::shapes;

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, STANDBY, assert_sminfo};
use crate::common::{Sm, TestFabric, WEFT, eventually};

#[test]
fn status_and_metrics_follow_a_handover_to_a_lower_priority_opensm_that_keeps_the_subnet() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let mut weftsm = fabric.bring_up(Sm::Weftsm, "H5", "-p 13");
    let observed = ObservedSubnet::read(&fabric, "H3");
    let mut opensm = fabric.start(Sm::OpenSm, "H0", "-p 1 -s 1 -D 7");
    opensm.log.expect("Entering STANDBY state");
    let weft = |arguments: &str| fabric.tool("H5", &format!("{WEFT} {arguments}"));
    let status = || fabric.weft("H5", "status --json").success_json();

    let seen = eventually(|| Some(status()).filter(|it| it["other_managers"][0]["role"] == "standby")).unwrap();
    let other = &seen["other_managers"][0];
    let guid = fabric.port_guid("H5");
    assert_eq!((&seen["role"], &seen["lid"]), (&"master".into(), &observed.lids[&guid].0.into()));
    assert_eq!(
        (&other["port"]["node"], &other["priority"], &other["is_weftsm"]),
        (&"H0".into(), &1.into(), &false.into())
    );
    let metrics = weft("metrics");
    for line in ["weftsm_nodes{kind=\"switch\"} 6\n", "weftsm_links{state=\"active\"} 16\n", "weftsm_priority 13\n"] {
        assert!(metrics.contains(line), "{metrics}");
    }

    assert!(weft("handover H0").starts_with("The master is now on H0:1"));
    // OpenSM looks for a standby of higher priority in its first sweep, and in each light sweep.
    opensm.log.expect("SUBNET UP").expect("LIGHT SWEEP COMPLETE");
    assert_sminfo(&fabric, "H3", "", fabric.port_guid("H0"), 1, MASTER);
    assert_sminfo(&fabric, "H3", &observed.lids[&guid].to_string(), guid, 0, STANDBY);
    assert_eq!((&status()["role"], weftsm.log.count("Entering MASTER state")), (&"standby".into(), 1));
    assert!(weft("metrics").contains("weftsm_standing_aside 1\n"));

    weft("priority 13");
    weftsm.log.expect("no longer stands aside").expect("has handed over").expect("SUBNET UP");
    assert_sminfo(&fabric, "H3", "", guid, 13, MASTER);
}
