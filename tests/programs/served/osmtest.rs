//! `osmtest`, OpenSM's own test of an SA. The same flows run against OpenSM, to show that the simulator is faithful.

use std::time::Duration;

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Sm, TestFabric, eventually_within};

/// The slow flows take up to 40 s in a release build on an idle machine, and many times as long under load.
const FLOW_TIMEOUT: Duration = Duration::from_secs(900);

/// Runs the flows in order, from a host that is not on the SM's leaf.
#[track_caller]
fn passes(sm: Sm, flows: &[&str]) {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let _daemon = fabric.bring_up(sm, "H0", "");
    for flow in flows {
        let mut osmtest = fabric.start_tool("H5", &format!("osmtest {flow}"));
        let exit = eventually_within(FLOW_TIMEOUT, || osmtest.has_exited().then_some(()));
        assert!(exit.is_some(), "osmtest {flow} did not exit");
        let output = osmtest.finish().success();
        assert!(output.lines().any(|line| line.starts_with("OSMTEST: TEST") && line.ends_with(" PASS")), "{output}");
        // osmtest lets a stress flow pass with up to 99 timeouts, but this test allows none.
        assert!(!(flow.starts_with("-f f") && output.contains("TIMEOUT")), "{output}");
    }
}

/// Defines a module with a test for each flow against one SM. `-f c` writes the inventory that some flows read.
macro_rules! flows_against {
    ($module:ident, $sm:expr) => {
        mod $module {
            use super::*;

            flows_against! { @each $sm;
                inventory: ["-f c", "-f v"],
                services: ["-f s"],
                short_multicast_alone: ["-f m -M1"],
                short_multicast_shared: ["-f m -M2"],
                stress_with_long_tables: ["-f f -s2"],
                stress_with_path_tables: ["-f c", "-f f -s3"],
                // Waits for timeouts and leases to expire, and repeats the quick flows.
                #[ignore = "slow"]
                all_validations: ["-f c", "-f a"],
                // The next two make 65,000 joins each.
                #[ignore = "slow"]
                long_multicast_alone: ["-f m -M3"],
                #[ignore = "slow"]
                long_multicast_shared: ["-f m -M4"],
                // The next two make 100,000 queries each.
                #[ignore = "slow"]
                stress_with_short_tables: ["-f f -s1"],
                #[ignore = "slow"]
                stress_with_single_paths: ["-f f -s4"],
            }
        }
    };
    (@each $sm:expr; $($(#[$attribute:meta])* $name:ident: $flows:expr,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            passes($sm, &$flows);
        }
    )*};
}

flows_against!(opensm, Sm::OpenSm);
flows_against!(weftsm, Sm::Weftsm);
