//! The issm device, and the removal of the HCA.

use std::time::Duration;

use libc::{EAGAIN, EIO, ENOENT, EPIPE, O_NONBLOCK, O_RDWR, POLLERR, POLLIN, pid_t};

use crate::process::{command_from, fork, is_asleep, kill, shell};
use crate::smp::{answer, ask, node_info, open_umad};
use crate::umad::abi::{RECORD, RegReq2, register_agent2};
use crate::umad::sys::{close, events, exists, open, pipe, read, write};
use crate::umad::sysfs::{port_attribute, port_path};
use crate::umad::{ISSM, UMAD};

fn is_sm() -> bool {
    const IS_SM: i32 = 2;
    port_attribute("cap_mask") & IS_SM != 0
}

/// On the simulator a child also sleeps until the server has read its request, so only the server can tell.
fn waits_for_issm(child: pid_t) -> bool {
    is_asleep(child) && std::env::var("ISSM_HAS_WAITER").ok().is_none_or(|command| shell(&command) == 0)
}

pub(crate) fn issm_has_one_holder() {
    assert!(!is_sm());
    let held = open(ISSM, O_RDWR).unwrap();
    assert!(is_sm());
    assert_eq!(open(ISSM, O_RDWR | O_NONBLOCK), Err(EAGAIN));

    let [from_waiter, to_parent] = pipe();
    let waiter = fork(|| {
        close(held).unwrap();
        open(ISSM, O_RDWR).unwrap();
        assert_eq!(write(to_parent, &[0]), Ok(1));
        std::thread::sleep(Duration::MAX);
    });
    while !waits_for_issm(waiter) {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(events(from_waiter, 0), 0);
    close(held).unwrap();
    assert_eq!(events(from_waiter, -1), POLLIN);
    assert_eq!(open(ISSM, O_RDWR | O_NONBLOCK), Err(EAGAIN));

    kill(waiter);
    assert!(!is_sm());
    for _ in 0..100 {
        let held = open(ISSM, O_RDWR | O_NONBLOCK).unwrap();
        assert_eq!(close(held), Ok(0));
    }
}

pub(crate) fn a_removed_device_fails_every_call() {
    let remove_device = command_from("REMOVE_DEVICE");
    let add_device = command_from("ADD_DEVICE");
    let port = port_path("");
    let fd = open_umad(O_NONBLOCK);
    let blocking = open_umad(0);
    let old_issm = open(ISSM, O_RDWR).unwrap();
    ask(fd, 0, 1);
    assert_eq!(events(fd, -1), POLLIN);
    let reader = fork(|| _ = read(blocking, &mut [0; RECORD]));
    while !is_asleep(reader) {
        std::thread::sleep(Duration::from_millis(1));
    }

    assert_eq!(shell(&remove_device), 0);
    assert_eq!(open(UMAD, O_RDWR), Err(ENOENT));
    assert_eq!(exists(&port), Err(ENOENT));
    assert_eq!(shell(&add_device), 0);

    // Only a new read fails. One that was blocked stays so.
    assert_eq!(read(blocking, &mut [0; RECORD]), Err(EIO));
    while !is_asleep(reader) {}
    kill(reader);
    assert_eq!(write(fd, node_info(0, 2).bytes()), Err(EIO));
    assert_eq!(read(fd, &mut [0; RECORD]), Err(EIO));
    assert_eq!(register_agent2(fd, &mut RegReq2::default()), Err(EPIPE));
    assert_ne!(events(fd, 0) & POLLERR, 0);

    open(ISSM, O_RDWR | O_NONBLOCK).unwrap();
    assert_eq!(close(old_issm), Ok(0));
    assert!(is_sm());
    let fd = open_umad(0);
    ask(fd, 0, 3);
    assert_eq!(answer(fd), 3);
}
