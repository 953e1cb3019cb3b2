//! The ioctls.

use std::ffi::c_int;

use libc::{EFAULT, EINVAL, ENOMEM, ENOTTY};

use crate::smp::{
    DIRECTED, GET, GET_RESP, METHOD, add_agent, answer, ask, client, node_info, open_without_agent, tid_of,
};
use crate::umad::abi::{
    ENABLE_PKEY, IOCTL_MAGIC, MAD, OLD_HEADER, REG_FLAGS_CAP, REGISTER_AGENT2, RegReq, RegReq2, ioctl_with_null,
    register_agent, register_agent2, unregister_agent,
};
use crate::umad::sys;

const MAX_AGENTS: u32 = 32;

fn exchange_with_old_header(fd: c_int) {
    let request = node_info(0, 7);
    let mut bytes = [&request.bytes()[..OLD_HEADER], &request.mad].concat();
    assert_eq!(sys::write(fd, &bytes), Ok(OLD_HEADER + MAD));
    assert_eq!(sys::read(fd, &mut bytes), Ok(OLD_HEADER + MAD));
    let reply = &bytes[OLD_HEADER..];
    assert_eq!((reply[METHOD], tid_of(reply) as u32), (GET_RESP, 7));
}

pub(crate) fn the_first_registration_settles_the_header() {
    let mut request = RegReq { id: 99, mgmt_class: DIRECTED, mgmt_class_version: 1, ..RegReq::default() };
    let old = open_without_agent();
    assert_eq!(register_agent(old, &mut request), Ok(0));
    assert_eq!(request.id, 0);
    assert_eq!(ioctl_with_null(old, ENABLE_PKEY), Err(EINVAL));
    assert_eq!(add_agent(old), 1);
    exchange_with_old_header(old);

    let enabled = open_without_agent();
    assert_eq!(ioctl_with_null(enabled, ENABLE_PKEY), Ok(0));
    assert_eq!(register_agent(enabled, &mut request), Ok(0));
    ask(enabled, 0, 8);
    assert_eq!(answer(enabled), 8);
}

pub(crate) fn bad_ioctls_give_the_kernels_errno() {
    let fd = open_without_agent();
    let rival = open_without_agent();
    let mut getter = RegReq2 { method_mask: [1 << GET, 0], ..client() };
    assert_eq!(register_agent2(fd, &mut RegReq2 { qpn: 2, ..getter }), Err(EINVAL));
    assert_eq!(register_agent2(fd, &mut RegReq2 { rmpp_version: 1, ..getter }), Err(EINVAL));
    let mut bad_flags = RegReq2 { flags: 6, ..getter };
    assert_eq!(register_agent2(fd, &mut bad_flags), Err(EINVAL));
    assert_eq!(bad_flags.flags, REG_FLAGS_CAP);
    assert_eq!(ioctl_with_null(fd, REGISTER_AGENT2), Err(EFAULT));
    assert_eq!(ioctl_with_null(fd, libc::_IO(IOCTL_MAGIC, 9)), Err(ENOTTY));

    assert_eq!(register_agent2(fd, &mut getter), Ok(0));
    for id in 1..MAX_AGENTS {
        assert_eq!(add_agent(fd), id);
    }
    assert_eq!(register_agent2(fd, &mut client()), Err(ENOMEM));
    assert_eq!(unregister_agent(fd, 5), Ok(0));
    assert_eq!(unregister_agent(fd, 5), Err(EINVAL));
    assert_eq!(add_agent(fd), 5);

    let mut same = RegReq { mgmt_class: DIRECTED, mgmt_class_version: 1, ..RegReq::default() };
    same.method_mask[0] = 1 << GET;
    assert_eq!(register_agent(rival, &mut same), Err(EINVAL));
    sys::close(fd).unwrap();
    assert_eq!(register_agent(rival, &mut same), Ok(0));
}
