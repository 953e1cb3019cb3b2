//! The structures of the kernel's `rdma/ib_user_mad.h`, and the ioctls of its `rdma/rdma_user_ioctl.h`.

use std::ffi::{c_int, c_ulong};
use std::{ptr, slice};

use libc::{_IO, _IOW, _IOWR, Ioctl};

use super::sys::{Outcome, call};

pub(crate) const IOCTL_MAGIC: u32 = 0x1b;
const REGISTER_AGENT: Ioctl = _IOWR::<RegReq>(IOCTL_MAGIC, 1);
const UNREGISTER_AGENT: Ioctl = _IOW::<u32>(IOCTL_MAGIC, 2);
pub(crate) const ENABLE_PKEY: Ioctl = _IO(IOCTL_MAGIC, 3);
pub(crate) const REGISTER_AGENT2: Ioctl = _IOWR::<RegReq2>(IOCTL_MAGIC, 4);

/// `IB_USER_MAD_REG_FLAGS_CAP`.
pub(crate) const REG_FLAGS_CAP: u32 = 1;

pub(crate) const HEADER: usize = 64;
/// The size of `struct ib_user_mad_hdr_old`, which ends before `pkey_index`.
pub(crate) const OLD_HEADER: usize = 56;
pub(crate) const MAD: usize = 256;
pub(crate) const RECORD: usize = HEADER + MAD;

/// `struct ib_user_mad_hdr`. `qpn`, `qkey`, `lid` and `flow_label` are big-endian.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    pub id: u32,
    pub status: u32,
    pub timeout_ms: u32,
    pub retries: u32,
    pub length: u32,
    pub qpn: u32,
    pub qkey: u32,
    pub lid: u16,
    pub sl: u8,
    pub path_bits: u8,
    pub grh_present: u8,
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub gid: [u8; 16],
    pub flow_label: u32,
    pub pkey_index: u16,
    pub reserved: [u8; 6],
}

/// `struct ib_user_mad` with one MAD.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub header: Header,
    pub mad: [u8; MAD],
}

/// `struct ib_user_mad_reg_req`.
#[repr(C, packed(4))]
#[derive(Clone, Copy, Default)]
pub(crate) struct RegReq {
    pub id: u32,
    pub method_mask: [c_ulong; 128 / c_ulong::BITS as usize],
    pub qpn: u8,
    pub mgmt_class: u8,
    pub mgmt_class_version: u8,
    pub oui: [u8; 3],
    pub rmpp_version: u8,
    /// The padding that C adds. It is a field so that the preload library reads no uninitialised byte.
    pub padding: u8,
}

/// `struct ib_user_mad_reg_req2`.
#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
pub(crate) struct RegReq2 {
    pub id: u32,
    pub qpn: u32,
    pub mgmt_class: u8,
    pub mgmt_class_version: u8,
    pub res: u16,
    pub flags: u32,
    pub method_mask: [u64; 2],
    pub oui: u32,
    pub rmpp_version: u8,
    pub reserved: [u8; 3],
}

const _: () = {
    assert!(size_of::<Header>() == HEADER);
    assert!(std::mem::offset_of!(Header, pkey_index) == OLD_HEADER);
    assert!(size_of::<Record>() == RECORD);
    assert!(size_of::<RegReq>() == 28);
    assert!(size_of::<RegReq2>() == 40);
};

impl Default for Record {
    fn default() -> Self {
        Self { header: Header::default(), mad: [0; MAD] }
    }
}

impl Record {
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: a record has this size and no padding.
        unsafe { slice::from_raw_parts(ptr::from_ref(self).cast(), RECORD) }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: a record has this size and no padding, and any bytes are a valid record.
        unsafe { slice::from_raw_parts_mut(ptr::from_mut(self).cast(), RECORD) }
    }
}

pub(crate) fn register_agent(fd: c_int, request: &mut RegReq) -> Outcome<c_int> {
    // SAFETY: the argument has the type that the ioctl declares.
    call(|| unsafe { libc::ioctl(fd, REGISTER_AGENT, ptr::from_mut(request)) })
}

pub(crate) fn register_agent2(fd: c_int, request: &mut RegReq2) -> Outcome<c_int> {
    // SAFETY: the argument has the type that the ioctl declares.
    call(|| unsafe { libc::ioctl(fd, REGISTER_AGENT2, ptr::from_mut(request)) })
}

pub(crate) fn unregister_agent(fd: c_int, id: u32) -> Outcome<c_int> {
    // SAFETY: the argument has the type that the ioctl declares.
    call(|| unsafe { libc::ioctl(fd, UNREGISTER_AGENT, &raw const id) })
}

pub(crate) fn ioctl_with_null(fd: c_int, request: Ioctl) -> Outcome<c_int> {
    // SAFETY: an ioctl ignores a null argument, or fails with EFAULT.
    call(|| unsafe { libc::ioctl(fd, request, ptr::null_mut::<u8>()) })
}
