//! `weft events` for a daemon on ibsim.

use weft_fabric::shapes;

use super::fabric::IbsimFabric;
use crate::common::{Sm, TestFabric};

#[test]
fn a_pulled_isl_and_a_dead_switch_are_one_event_each() {
    let mut fabric = IbsimFabric::new(shapes::fat_tree2(8));
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", "-s 0");
    let follower = fabric.start_weft("H0", "events --follow");
    let mut events = follower.stdout();
    events.expect("The subnet is up, with 12 switches and 32 HCAs");

    for (link, message) in [
        ("\"S1\"[6]", "Cable S1:6 <-> S9:2 is down; routes to "),
        (
            "\"S3\"",
            "Switch S3 is down, with 8 cables such as S3:5 <-> S8:4; 4 HCAs (H12, H13, H14 and 1 more) cut off\n",
        ),
    ] {
        fabric.console(&format!("Unlink {link}"));
        daemon.log.expect("Link down").expect("SUBNET UP");
        fabric.console(&format!("ReLink {link}"));
        events.expect(message);
    }
    events.expect("Switch S3 is up, with 8 cables");
    let table = fabric.weft("H0", "events").success();
    assert!(table.contains("Cable S1:6 <-> S9:2 is up\n") && table.lines().count() == 1 + 6, "{table}");
    daemon.process.stop();
}
