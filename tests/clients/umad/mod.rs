//! ib_umad through libc, for the programs that the tests run on a host.
//!
//! Nothing here comes from weftsm's crates, so a mistake in their reading of the ABI cannot hide.

pub(crate) mod abi;
pub(crate) mod sys;
pub(crate) mod sysfs;

use std::ffi::CStr;

pub(crate) const UMAD: &CStr = c"/dev/infiniband/umad0";
pub(crate) const ISSM: &CStr = c"/dev/infiniband/issm0";
