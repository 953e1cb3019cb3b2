//! A handover that ibsim cannot show, because ibsim drops every TrapRepress.

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Sm, TestFabric};

#[test]
fn a_higher_priority_opensm_that_starts_beside_weftsm_is_handed_the_subnet_and_brings_it_up() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let mut weftsm = fabric.bring_up(Sm::Weftsm, "H5", "-p 1");
    let mut opensm = fabric.start(Sm::OpenSm, "H0", "-p 13");
    // OpenSM may get the handover while it is still discovering, or once it is a standby.
    opensm.log.expect("Entering MASTER state").expect("SUBNET UP");
    weftsm.log.expect("Handing over to the").expect("Standing by for the MASTER SM");
    fabric.wait_for_output("H3", "sminfo", "priority 13 state 3 SMINFO_MASTER");
    assert_eq!(weftsm.log.count("did not take up the handover"), 0);
    assert_eq!((weftsm.log.errors(), opensm.log.errors()), (vec![], vec![]));

    opensm.process.stop();
    weftsm.log.expect("Entering MASTER state").expect("SUBNET UP");
    fabric.wait_for_output("H3", "sminfo", "priority 1 state 3 SMINFO_MASTER");
}
