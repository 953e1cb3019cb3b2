//! OpenSM's own test of a subnet administrator. That OpenSM passes it here is what calibrates the simulator.

use crate::bench::{Bench, SMALL_TREE, Sm};

/// Runs the flows in order, from a host on another leaf than the manager's.
#[track_caller]
fn passes(sm: Sm, flows: &[&str]) {
    let bench = Bench::shape(SMALL_TREE);
    let _manager = bench.bring_up(sm, "H0", "");
    for flow in flows {
        let output = bench.tool("H5", &format!("osmtest {flow}"));
        assert!(output.lines().any(|line| line.starts_with("OSMTEST: TEST") && line.ends_with(" PASS")), "{output}");
        // A stress flow passes with up to 99 timeouts.
        assert!(!(flow.starts_with("-f f") && output.contains("TIMEOUT")), "{output}");
    }
}

/// A module with a test for each flow against one manager. `-f c` writes the inventory that some of them read.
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
                #[ignore = "it waits out timeouts and leases, and repeats the quick flows"]
                all_validations: ["-f c", "-f a"],
                #[ignore = "slow: 65,000 joins"]
                long_multicast_alone: ["-f m -M3"],
                #[ignore = "slow: 65,000 joins"]
                long_multicast_shared: ["-f m -M4"],
                #[ignore = "slow: 100,000 queries"]
                stress_with_short_tables: ["-f f -s1"],
                #[ignore = "slow: 100,000 queries"]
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
