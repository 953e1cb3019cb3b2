//! Replacements for the libc functions that take or create a descriptor.

use std::ffi::{c_int, c_ulong, c_void};
use std::slice;

use rustix::io::Errno;

use crate::device::Device;
use crate::next::fail;

/// The type field of ib_umad's ioctls, in bits 8 to 15 of the request.
const IB_IOCTL_MAGIC: u8 = 0x1b;
/// The size of the argument starts at bit 16, and has at least this many bits on every architecture.
const IOCTL_SIZE_MASK: c_ulong = 0x1fff;

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn read(fd: c_int, buffer: *mut c_void, count: usize) -> isize {
    let Some(device) = Device::from_fd(fd) else {
        let next = next!(read(c_int, *mut c_void, usize) -> isize);
        // SAFETY: the arguments are the caller's.
        return unsafe { next(fd, buffer, count) };
    };
    if buffer.is_null() {
        return fail(Errno::FAULT);
    }
    // SAFETY: libc demands that the buffer be writable for `count` bytes.
    device.read(unsafe { slice::from_raw_parts_mut(buffer.cast(), count) }).map_or_else(fail, usize::cast_signed)
}

/// What `read` becomes under `_FORTIFY_SOURCE`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn __read_chk(fd: c_int, buffer: *mut c_void, count: usize, size: usize) -> isize {
    if count <= size {
        // SAFETY: the arguments are the caller's.
        return unsafe { read(fd, buffer, count) };
    }
    let next = next!(__read_chk(c_int, *mut c_void, usize, usize) -> isize);
    // SAFETY: the original reports the overflow and aborts.
    unsafe { next(fd, buffer, count, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn write(fd: c_int, buffer: *const c_void, count: usize) -> isize {
    let Some(device) = Device::from_fd(fd) else {
        let next = next!(write(c_int, *const c_void, usize) -> isize);
        // SAFETY: the arguments are the caller's.
        return unsafe { next(fd, buffer, count) };
    };
    if buffer.is_null() {
        return fail(Errno::FAULT);
    }
    // SAFETY: libc demands that the buffer be readable for `count` bytes.
    device.write(unsafe { slice::from_raw_parts(buffer.cast(), count) }).map_or_else(fail, usize::cast_signed)
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let [number, magic, ..] = request.to_le_bytes();
    let Some(device) = (magic == IB_IOCTL_MAGIC).then(|| Device::from_fd(fd)).flatten() else {
        let next = next!(ioctl(c_int, c_ulong, ...) -> c_int);
        // SAFETY: the arguments are the caller's.
        return unsafe { next(fd, request, argument) };
    };
    let reply = match (request >> 16 & IOCTL_SIZE_MASK) as usize {
        0 => device.ioctl(number, &[]),
        _ if argument.is_null() => return fail(Errno::FAULT),
        // SAFETY: the request states the size of what the argument points to.
        size => device.ioctl(number, unsafe { slice::from_raw_parts(argument.cast(), size) }),
    };
    if !reply.bytes.is_empty() {
        // SAFETY: the reply fits the argument, and has bytes only for a request by which the kernel writes there.
        unsafe { argument.cast::<u8>().copy_from_nonoverlapping(reply.bytes.as_ptr(), reply.bytes.len()) };
    }
    reply.error.map_or(0, fail)
}

/// Refuses RDMA netlink, through which libibverbs would find this machine's devices. It then falls back to sysfs.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int {
    if (family, protocol) == (libc::AF_NETLINK, libc::NETLINK_RDMA) {
        return fail(Errno::PROTONOSUPPORT);
    }
    let next = next!(socket(c_int, c_int, c_int) -> c_int);
    // SAFETY: the arguments are the caller's.
    unsafe { next(family, kind, protocol) }
}
