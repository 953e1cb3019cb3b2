//! `weft status`, `metrics` and `handover` beside OpenSM.

use serde_json::Value;
use weft_fabric::shapes;

use crate::bench::Bench;
use crate::common::{WEFT, eventually};
use crate::survey::{MASTER, STANDBY, Survey, assert_sminfo};

#[test]
fn status_and_metrics_follow_a_handover_to_a_lesser_opensm_that_keeps_the_subnet() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let mut weftsm = bench.bring_up("H5", "-p 13");
    let survey = Survey::take(&bench, "H3");
    let mut opensm = bench.opensm("H0", "-p 1 -s 1 -D 7");
    opensm.log.expect("Entering STANDBY state");
    let weft = |arguments| bench.attach("H5", WEFT, arguments).finish().success();
    let status = || serde_json::from_str::<Value>(&weft("status --json")).unwrap();

    let seen = eventually(|| Some(status()).filter(|it| it["other_managers"][0]["role"] == "standby")).unwrap();
    let (other, guid) = (&seen["other_managers"][0], bench.port_guid("H5"));
    assert_eq!((&seen["role"], &seen["lid"]), (&"master".into(), &survey.lids[&guid].0.into()));
    assert_eq!(
        (&other["port"]["node"], &other["priority"], &other["is_weftsm"]),
        (&"H0".into(), &1.into(), &false.into())
    );
    let metrics = weft("metrics");
    for line in ["weftsm_nodes{kind=\"switch\"} 6\n", "weftsm_links{state=\"active\"} 16\n", "weftsm_priority 13\n"] {
        assert!(metrics.contains(line), "{metrics}");
    }

    assert!(weft("handover H0").starts_with("The master is now on H0:1"));
    // It looks for a better standby in its first sweep, and in each light one.
    opensm.log.expect("SUBNET UP").expect("LIGHT SWEEP COMPLETE");
    assert_sminfo(&bench, "H3", "", bench.port_guid("H0"), 1, MASTER);
    assert_sminfo(&bench, "H3", &survey.lids[&guid].to_string(), guid, 0, STANDBY);
    assert_eq!((&status()["role"], weftsm.log.count("Entering MASTER state")), (&"standby".into(), 1));
    assert!(weft("metrics").contains("weftsm_standing_aside 1\n"));

    weft("priority 13");
    weftsm.log.expect("no longer stands aside").expect("has handed over").expect("SUBNET UP");
    assert_sminfo(&bench, "H3", "", guid, 13, MASTER);
}
