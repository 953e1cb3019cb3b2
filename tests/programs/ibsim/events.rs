//! `weft events`, about the daemon on ibsim.

use weft_fabric::shapes;

use crate::bench::Bench;

#[test]
fn a_pulled_trunk_and_a_dead_switch_are_one_event_each() {
    let mut bench = Bench::new(shapes::fat_tree2(8));
    let mut manager = bench.bring_up("H0", "-s 0");
    let follower = bench.weft("H0", "events --follow");
    let mut events = follower.stdout();
    events.expect("The subnet is up, with 12 switches and 32 hosts");

    for (cable, told) in [
        ("\"S1\"[6]", "Cable S1:6 <-> S9:2 is down; routes to "),
        (
            "\"S3\"",
            "Switch S3 is down, with 8 cables such as S3:5 <-> S8:4; 4 hosts (H12, H13, H14 and 1 more) cut off\n",
        ),
    ] {
        bench.console(&format!("Unlink {cable}"));
        manager.log.expect("Link down").expect("SUBNET UP");
        bench.console(&format!("ReLink {cable}"));
        events.expect(told);
    }
    events.expect("Switch S3 is up, with 8 cables");
    let table = bench.weft("H0", "events").finish().success();
    assert!(table.contains("Cable S1:6 <-> S9:2 is up\n") && table.lines().count() == 1 + 6, "{table}");
    manager.process.stop();
}
