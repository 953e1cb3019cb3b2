//! What a program sees of ib_umad. The checks are in `kernel.c`, so that the kernel's own header gives the layouts.

use super::c_programs::compile;
use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Process, Sm, TestFabric, WEFT};

#[track_caller]
fn check_on(fabric: &ServedFabric, check: &str) {
    let program = compile(&fabric.sandbox, "kernel", include_str!("kernel.c"), "-pthread");
    let output = Process::start(fabric.command_on("H1").arg(program).arg(check).env("WEFT", WEFT)).finish().success();
    assert_eq!(output, "passed\n");
    assert_eq!(std::fs::read_dir(fabric.folder_of("H1")).unwrap().count(), 0, "it left files behind");
}

/// Defines a test for each name, which runs the function of that name in `kernel.c` on a fabric without an SM.
macro_rules! checks {
    ($($name:ident,)*) => {$(
        #[test]
        fn $name() {
            check_on(&ServedFabric::shape(SMALL_TREE), stringify!($name));
        }
    )*};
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
    every_way_to_open_is_simulated,
}

#[test]
fn a_long_mad_waits_for_a_buffer_that_fits() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let _daemon = fabric.bring_up(Sm::OpenSm, "H0", "");
    check_on(&fabric, "a_long_mad_waits_for_a_buffer_that_fits");
}
