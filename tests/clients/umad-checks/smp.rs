//! The exchange that most checks use: a directed Get of NodeInfo from the host's switch.

use std::ffi::c_int;

use crate::umad::abi::{Header, RECORD, Record, RegReq2, register_agent2};
use crate::umad::{UMAD, sys};

pub(crate) const DIRECTED: u8 = 0x81;
pub(crate) const GET: u8 = 1;
pub(crate) const GET_RESP: u8 = 0x81;
pub(crate) const PERMISSIVE_LID: u16 = 0xffff;

// Offsets in a MAD.
pub(crate) const METHOD: usize = 3;
pub(crate) const HOP_COUNT: usize = 7;
const TID: usize = 8;
const ATTRIBUTE: usize = 16;
const DR_SLID: usize = 32;
pub(crate) const INITIAL_PATH: usize = 128;

pub(crate) fn tid_of(mad: &[u8]) -> u64 {
    u64::from_be_bytes(mad[TID..][..8].try_into().unwrap())
}

pub(crate) fn set_tid(mad: &mut [u8], tid: u64) {
    mad[TID..][..8].copy_from_slice(&tid.to_be_bytes());
}

pub(crate) fn node_info(agent: u32, tid: u64) -> Record {
    let header = Header { id: agent, timeout_ms: 60_000, lid: PERMISSIVE_LID, ..Header::default() };
    let mut request = Record { header, ..Record::default() };
    let mad = &mut request.mad;
    mad[..4].copy_from_slice(&[1, DIRECTED, 1, GET]);
    mad[HOP_COUNT] = 1;
    set_tid(mad, tid);
    mad[ATTRIBUTE + 1] = 0x11;
    // DrSLID and DrDLID are both permissive.
    mad[DR_SLID..][..4].fill(0xff);
    mad[INITIAL_PATH + 1] = 1;
    request
}

#[track_caller]
pub(crate) fn ask(fd: c_int, agent: u32, tid: u64) {
    assert_eq!(sys::write(fd, node_info(agent, tid).bytes()), Ok(RECORD));
}

/// Reads a response, and returns its whole TID.
#[track_caller]
pub(crate) fn answer_with_whole_tid(fd: c_int) -> u64 {
    let mut reply = Record::default();
    assert_eq!(sys::read(fd, reply.bytes_mut()), Ok(RECORD));
    assert_eq!((reply.header.status, reply.header.length as usize, reply.mad[METHOD]), (0, RECORD, GET_RESP));
    tid_of(&reply.mad)
}

/// Reads a response, and returns the half of its TID that the sender chose.
#[track_caller]
pub(crate) fn answer(fd: c_int) -> u32 {
    answer_with_whole_tid(fd) as u32
}

/// An agent that receives only responses. Its ID is one that the kernel must overwrite.
pub(crate) fn client() -> RegReq2 {
    RegReq2 { id: 99, mgmt_class: DIRECTED, mgmt_class_version: 1, ..RegReq2::default() }
}

#[track_caller]
pub(crate) fn add_agent(fd: c_int) -> u32 {
    let mut request = client();
    assert_eq!(register_agent2(fd, &mut request), Ok(0));
    request.id
}

#[track_caller]
pub(crate) fn open_without_agent() -> c_int {
    sys::open(UMAD, libc::O_RDWR).unwrap()
}

/// Opens `umad0` and registers agent 0.
#[track_caller]
pub(crate) fn open_umad(flags: c_int) -> c_int {
    let fd = sys::open(UMAD, libc::O_RDWR | flags).unwrap();
    assert_eq!(add_agent(fd), 0);
    fd
}
