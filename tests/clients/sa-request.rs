//! Sends each file as an SA request, and writes the reply to `FILE.reply`. saquery can only read.

#![allow(unsafe_code)]

#[expect(dead_code, reason = "only umad-checks uses all of it")]
mod umad;

use std::fs;

use umad::abi::{HEADER, Header, RECORD, Record, RegReq2, register_agent2};
use umad::sysfs::port_attribute;
use umad::{UMAD, sys};

const SA_CLASS: u8 = 3;
const GSI_Q_KEY: u32 = 0x8001_0000;
const MAX_REPLY: usize = 1 << 16;

fn main() {
    let fd = sys::open(UMAD, libc::O_RDWR).unwrap();
    let mut agent =
        RegReq2 { qpn: 1, mgmt_class: SA_CLASS, mgmt_class_version: 2, rmpp_version: 1, ..RegReq2::default() };
    register_agent2(fd, &mut agent).unwrap();
    let header = Header {
        id: agent.id,
        timeout_ms: 5000,
        retries: 3,
        qpn: 1_u32.to_be(),
        qkey: GSI_Q_KEY.to_be(),
        lid: (port_attribute("sm_lid") as u16).to_be(),
        ..Header::default()
    };
    let mut record = Record { header, ..Record::default() };
    let header = record.bytes()[..HEADER].to_vec();

    for path in std::env::args().skip(1) {
        let request = [&header[..], &fs::read(&path).unwrap()].concat();
        assert_eq!(sys::write(fd, &request), Ok(request.len()));

        let mut reply = vec![0; HEADER + MAX_REPLY];
        let length = sys::read(fd, &mut reply).unwrap();
        record.bytes_mut().copy_from_slice(&reply[..RECORD]);
        assert_eq!((record.header.id, record.header.status), (agent.id, 0), "the agent and status for {path}");
        fs::write(format!("{path}.reply"), &reply[HEADER..length]).unwrap();
    }
}
