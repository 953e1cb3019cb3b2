//! What ibsim cannot show of a handover, because it drops each TrapRepress.

use crate::bench::{Bench, SMALL_TREE, Sm};

#[test]
fn a_better_opensm_that_starts_beside_weftsm_is_handed_the_subnet_and_brings_it_up() {
    let bench = Bench::shape(SMALL_TREE);
    let mut weftsm = bench.bring_up(Sm::Weftsm, "H5", "-p 1");
    let mut opensm = bench.start(Sm::OpenSm, "H0", "-p 13");
    // It may get the subnet while it is still discovering, or once it stands by.
    opensm.log.expect("Entering MASTER state").expect("SUBNET UP");
    weftsm.log.expect("Handing over to the").expect("Standing by for the MASTER manager");
    bench.wait_for("H3", "sminfo", "priority 13 state 3 SMINFO_MASTER");
    assert_eq!(weftsm.log.count("did not take up the handover"), 0);
    assert_eq!((weftsm.errors(), opensm.errors()), (vec![], vec![]));

    opensm.process.stop();
    weftsm.log.expect("Entering MASTER state").expect("SUBNET UP");
    bench.wait_for("H3", "sminfo", "priority 1 state 3 SMINFO_MASTER");
}
