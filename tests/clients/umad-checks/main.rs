//! Checks of what ib_umad gives a program, on the simulator or on a real kernel.
//!
//! `umad-checks NAME` runs one check and prints `passed`, or exits with status 1. `--list` prints the names of the
//! checks for any ib_umad, and `--list-simulator` those for the preload library alone.
//!
//! `umad0` must be port 1 of an HCA, linked to a switch, with no SM on it. The check of a long MAD also needs the port
//! to be Active. These variables hold shell commands:
//!
//! | Variable | The command |
//! |---|---|
//! | `REMOVE_DEVICE` | Removes the HCA, and returns once it is gone |
//! | `ADD_DEVICE` | Brings the HCA back, and returns once it can send SMPs |
//! | `ISSM_HAS_WAITER` | Succeeds if a process is blocked in opening `issm0`. Only the simulator needs it |

#![allow(unsafe_code)]

mod descriptors;
mod devices;
mod mads;
mod paths;
mod process;
mod registration;
mod smp;
mod threads;
#[path = "../umad/mod.rs"]
mod umad;

use std::process::ExitCode;

type Check = (&'static str, fn());

macro_rules! checks {
    ($($module:ident::$name:ident),* $(,)?) => {
        &[$((stringify!($name), $module::$name)),*]
    };
}

const FOR_ANY_KERNEL: &[Check] = checks![
    registration::the_first_registration_settles_the_header,
    registration::bad_ioctls_give_the_kernels_errno,
    mads::bad_reads_and_writes_give_the_kernels_errno,
    mads::each_agent_has_its_own_half_of_the_tid,
    mads::a_timeout_comes_back_as_a_header,
    mads::a_long_mad_waits_for_a_buffer_that_fits,
    mads::a_reader_that_lags_loses_nothing_and_holds_up_nobody,
    descriptors::descriptors_survive_dup_fork_and_exec,
    threads::one_thread_reads_while_others_write,
    threads::a_blocked_read_can_be_interrupted_and_cancelled,
    paths::every_way_to_open_reaches_the_device,
    devices::issm_has_one_holder,
    devices::a_removed_device_fails_every_call,
];

const FOR_THE_SIMULATOR: &[Check] = checks![paths::only_the_simulated_devices_are_visible];

/// Parts of checks, which run after an exec.
const CONTINUATIONS: &[Check] = checks![descriptors::after_exec];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let argument = if let [only] = &arguments[..] { only.as_str() } else { "" };
    let mut checks = FOR_ANY_KERNEL.iter().chain(FOR_THE_SIMULATOR).chain(CONTINUATIONS);
    if let Some((_, check)) = checks.find(|(name, _)| *name == argument) {
        run(*check);
    } else if argument == "--list" {
        list(FOR_ANY_KERNEL);
    } else if argument == "--list-simulator" {
        list(FOR_THE_SIMULATOR);
    } else {
        eprintln!("Usage: umad-checks NAME | --list | --list-simulator");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}

fn list(checks: &[Check]) {
    for (name, _) in checks {
        println!("{name}");
    }
}

fn run(check: fn()) {
    // A failure in any thread must end the process, or the other threads would wait forever.
    std::panic::set_hook(Box::new(|failure| {
        eprintln!("{failure}");
        std::process::exit(1);
    }));
    // Rust ignores SIGPIPE, which would hide a call that raises it.
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    check();
    println!("passed");
}
