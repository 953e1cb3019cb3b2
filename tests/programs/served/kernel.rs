//! What a program sees of ib_umad. The checks are in `tests/clients/umad-checks`.

use std::collections::BTreeSet;

use super::clients::client;
use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Process, Sandbox, Sm, TestFabric, WEFT};

#[track_caller]
fn check_on(fabric: &ServedFabric, check: &str) {
    let mut command = fabric.command_on("H1");
    command.arg(client("umad-checks")).arg(check).env("WEFT", WEFT);
    command.env("REMOVE_DEVICE", r#""$WEFT" sim fault power-off H1"#);
    command.env("ADD_DEVICE", r#""$WEFT" sim fault power-on H1"#);
    command.env("ISSM_HAS_WAITER", r#""$WEFT" sim show | grep -q 'waits for issm'"#);
    let output = Process::start(&mut command).finish().success();
    assert_eq!(output, "passed\n");
    assert_eq!(std::fs::read_dir(fabric.folder_of("H1")).unwrap().count(), 0, "it left files behind");
}

/// Defines a test for each name, which runs the check of that name on a fabric without an SM.
macro_rules! checks {
    ($($name:ident,)*) => {
        const WITHOUT_SM: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                check_on(&ServedFabric::shape(SMALL_TREE), stringify!($name));
            }
        )*
    };
}

checks! {
    the_first_registration_settles_the_header,
    bad_ioctls_give_the_kernels_errno,
    bad_reads_and_writes_give_the_kernels_errno,
    each_agent_has_its_own_half_of_the_tid,
    a_timeout_comes_back_as_a_header,
    issm_has_one_holder,
    a_removed_device_fails_every_call,
    descriptors_survive_dup_fork_and_exec,
    one_thread_reads_while_others_write,
    a_blocked_read_can_be_interrupted_and_cancelled,
    a_reader_that_lags_loses_nothing_and_holds_up_nobody,
    every_way_to_open_reaches_the_device,
    only_the_simulated_devices_are_visible,
}

const WITH_SM: &str = "a_long_mad_waits_for_a_buffer_that_fits";

#[test]
fn a_long_mad_waits_for_a_buffer_that_fits() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let _daemon = fabric.bring_up(Sm::OpenSm, "H0", "");
    check_on(&fabric, WITH_SM);
}

#[test]
fn every_listed_check_has_a_test() {
    let sandbox = Sandbox::new();
    let list = |flag| Process::start(sandbox.command(client("umad-checks")).arg(flag)).finish().success();
    let listed = list("--list") + &list("--list-simulator");
    let tested: BTreeSet<_> = WITHOUT_SM.iter().copied().chain([WITH_SM]).collect();
    assert_eq!(listed.lines().collect::<BTreeSet<_>>(), tested);
}
