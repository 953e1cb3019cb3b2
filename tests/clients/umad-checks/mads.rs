//! Reads and writes.

use std::ffi::{c_int, c_void};

use libc::{EAGAIN, EINVAL, EIO, ENOSPC, ETIMEDOUT, POLLIN};

use crate::smp::{
    GET, HOP_COUNT, INITIAL_PATH, METHOD, PERMISSIVE_LID, add_agent, answer, answer_with_whole_tid, ask, node_info,
    open_umad, open_without_agent, set_tid, tid_of,
};
use crate::umad::abi::{HEADER, Header, RECORD, Record, RegReq2, register_agent2};
use crate::umad::sys::{call, events, read, write};
use crate::umad::sysfs::port_attribute;

unsafe extern "C" {
    /// What a C compiler calls for `read` under `_FORTIFY_SOURCE`.
    fn __read_chk(fd: c_int, buffer: *mut c_void, count: usize, size: usize) -> isize;
}

pub(crate) fn bad_reads_and_writes_give_the_kernels_errno() {
    let fd = open_umad(libc::O_NONBLOCK);
    let mut buffer = [0; 2 * RECORD];
    buffer[..RECORD].copy_from_slice(node_info(0, 1).bytes());
    assert_eq!(write(fd, &buffer[..HEADER - 1]), Err(EINVAL));
    assert_eq!(write(fd, &buffer[..HEADER + 35]), Err(EINVAL));
    assert_eq!(write(fd, &buffer[..RECORD + 1]), Err(EINVAL));
    assert_eq!(write(fd, node_info(32, 1).bytes()), Err(EINVAL));
    assert_eq!(write(fd, node_info(1, 1).bytes()), Err(EIO));
    let mut from_another_port = node_info(0, 1);
    from_another_port.mad[INITIAL_PATH + 1] = 2;
    assert_eq!(write(fd, from_another_port.bytes()), Err(EINVAL));

    assert_eq!(read(fd, &mut buffer[..RECORD]), Err(EAGAIN));
    assert_eq!(events(fd, 0), 0);
    ask(fd, 0, 1);
    assert_eq!(events(fd, -1), POLLIN);
    assert_eq!(read(fd, &mut buffer[..10]), Err(EINVAL));
    assert_eq!(read(fd, &mut buffer[..RECORD - 1]), Err(EINVAL));
    // SAFETY: the buffer is writable for the length given.
    let count = call(|| unsafe { __read_chk(fd, buffer.as_mut_ptr().cast(), buffer.len(), buffer.len()) });
    assert_eq!(count, Ok(RECORD.cast_signed()));
    assert_eq!(events(fd, 0), 0);
}

pub(crate) fn each_agent_has_its_own_half_of_the_tid() {
    const TID: u64 = 0xdead_beef_0000_0007;
    let fd = open_umad(0);
    ask(fd, 0, TID);
    let first = answer_with_whole_tid(fd);
    ask(fd, add_agent(fd), TID);
    let second = answer_with_whole_tid(fd);
    assert_eq!((first as u32, second as u32), (7, 7));
    assert_ne!(first, TID);
    assert_ne!(second, TID);
    assert_ne!(first, second);
}

pub(crate) fn a_timeout_comes_back_as_a_header() {
    const MAD_HEADER: usize = 24;
    let fd = open_umad(0);
    let mut lost = node_info(add_agent(fd), 3);
    lost.mad[HOP_COUNT] = 2;
    lost.mad[INITIAL_PATH + 2] = 99;
    assert_eq!(write(fd, lost.bytes()), Ok(RECORD));
    assert_eq!(write(fd, lost.bytes()), Err(EINVAL), "the TID is in use");

    set_tid(&mut lost.mad, 4);
    lost.header.timeout_ms = 10;
    lost.header.retries = 2;
    assert_eq!(write(fd, lost.bytes()), Ok(RECORD));
    let mut reply = Record::default();
    assert_eq!(read(fd, reply.bytes_mut()), Ok(HEADER + MAD_HEADER));
    assert_eq!((reply.header.status, reply.header.id, reply.header.lid), (ETIMEDOUT as u32, 1, PERMISSIVE_LID));
    assert_eq!((reply.mad[METHOD], tid_of(&reply.mad) as u32), (GET, 4));
}

pub(crate) fn a_long_mad_waits_for_a_buffer_that_fits() {
    const VENDOR: u8 = 0x30;
    const OUI: u32 = 0x1405;
    const RMPP_FLAGS: usize = 26;
    const RMPP_ACTIVE: u8 = 1;
    /// The data follows the MAD, RMPP and vendor headers.
    const DATA: usize = HEADER + 40;
    const LENGTH: usize = HEADER + 1_000_000;

    let mut agent =
        RegReq2 { qpn: 1, mgmt_class: VENDOR, mgmt_class_version: 1, oui: OUI, rmpp_version: 1, ..RegReq2::default() };
    let sender = open_without_agent();
    let receiver = open_without_agent();
    assert_eq!(register_agent2(sender, &mut agent), Ok(0));
    agent.method_mask[0] = 1 << GET;
    assert_eq!(register_agent2(receiver, &mut agent), Ok(0));

    let lid = (port_attribute("lid") as u16).to_be();
    let header = Header { retries: 3, qpn: 1_u32.to_be(), lid, ..Header::default() };
    let mut start = Record { header, ..Record::default() };
    start.mad[..4].copy_from_slice(&[1, VENDOR, 1, GET]);
    start.mad[RMPP_FLAGS] = RMPP_ACTIVE;
    start.mad[36..40].copy_from_slice(&OUI.to_be_bytes());
    let mut sent: Vec<_> = (0..LENGTH).map(|at| (at % 251) as u8).collect();
    sent[..DATA].copy_from_slice(&start.bytes()[..DATA]);
    assert_eq!(write(sender, &sent), Ok(LENGTH));

    let mut first = Record::default();
    assert_eq!(read(receiver, &mut first.bytes_mut()[..RECORD - 1]), Err(EINVAL));
    assert_eq!(read(receiver, first.bytes_mut()), Err(ENOSPC));
    assert_eq!((first.header.length as usize, first.header.lid, first.mad[1]), (LENGTH, lid, VENDOR));

    // A short MAD must queue behind the long one.
    set_tid(&mut start.mad, 1);
    start.mad[RMPP_FLAGS] = 0;
    assert_eq!(write(sender, start.bytes()), Ok(RECORD));
    assert_eq!(events(receiver, 0), POLLIN);
    let mut received = vec![0; LENGTH];
    assert_eq!(read(receiver, &mut received[..LENGTH - 1]), Err(ENOSPC));
    assert_eq!(read(receiver, &mut received), Ok(LENGTH));
    assert!(sent[DATA..] == received[DATA..], "the data differs");
    assert_eq!(read(receiver, &mut received), Ok(RECORD));
    assert_eq!(events(receiver, 0), 0);
}

pub(crate) fn a_reader_that_lags_loses_nothing_and_holds_up_nobody() {
    const COUNT: u32 = 10_000;
    let lagging = open_umad(0);
    let other = open_umad(0);
    for tid in 0..COUNT {
        ask(lagging, 0, tid.into());
    }
    ask(other, 0, 1);
    assert_eq!(answer(other), 1);
    for tid in 0..COUNT {
        assert_eq!(answer(lagging), tid);
    }
}
