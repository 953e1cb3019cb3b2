//! Turns the kernel's errno for each operation into a message that an operator can act on.

use std::io;
use std::path::Path;

use weft_mad::ManagementClass;
use weft_mad::transport::PortError;

/// Explains a failure to open `umadN` or `issmN`.
pub(crate) fn open(path: &Path, error: &io::Error) -> PortError {
    let path = path.display();
    PortError::Refused(match error.raw_os_error() {
        Some(libc::ENXIO | libc::ENODEV) => return PortError::DeviceGone,
        Some(libc::EAGAIN) => format!("another subnet manager holds this port ({path} is in use)"),
        Some(libc::EACCES) => format!("no permission to read and write {path}; run as root, or grant access to it"),
        Some(libc::EPERM) => {
            format!("{path} is barred: the device is in another network namespace, or a device policy forbids it")
        }
        Some(libc::ENOENT) => {
            format!("{path} does not exist: udev has not created it, or this container was not given it")
        }
        _ => format!("cannot open {path}: {error}"),
    })
}

pub(crate) fn register(class: ManagementClass, error: &io::Error) -> PortError {
    let code = class.code();
    let queue_pair = if class.is_subnet_management() { "QP0" } else { "QP1" };
    PortError::Refused(match error.raw_os_error() {
        Some(libc::EPIPE | libc::ENODEV) => return PortError::DeviceGone,
        Some(libc::EINVAL) => {
            format!("another subnet manager holds this port (management class {code:#04x} is taken)")
        }
        Some(libc::EPROTONOSUPPORT) => {
            format!("the port has no {queue_pair}, which management class {code:#04x} needs")
        }
        Some(libc::EACCES | libc::EPERM) => {
            format!("a security policy such as SELinux forbids management class {code:#04x} on this port")
        }
        _ => format!("cannot register for management class {code:#04x}: {error}"),
    })
}

pub(crate) fn send(error: &io::Error) -> PortError {
    PortError::Refused(match error.raw_os_error() {
        Some(libc::EIO | libc::ENODEV) => return PortError::DeviceGone,
        Some(libc::EINVAL) => "the kernel refused the MAD: its transaction is still in flight, its route, address or \
                               length is invalid, or the local port rejected it"
            .to_owned(),
        _ => format!("cannot send a MAD: {error}"),
    })
}

/// Explains a failure to read a MAD or an event.
pub(crate) fn receive(error: &io::Error) -> PortError {
    match error.raw_os_error() {
        Some(libc::EIO | libc::ENODEV) => PortError::DeviceGone,
        _ => PortError::Refused(format!("cannot read from the device: {error}")),
    }
}

/// Whether a read merely found nothing.
pub(crate) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_open_names_the_file_and_the_cause() {
        let failure = |errno| open(Path::new("/dev/infiniband/issm3"), &io::Error::from_raw_os_error(errno));
        for (errno, cause) in [
            (libc::EAGAIN, "another subnet manager"),
            (libc::EACCES, "permission"),
            (libc::EPERM, "namespace"),
            (libc::ENOENT, "udev"),
            (libc::EMFILE, "Too many open files"),
        ] {
            let text = failure(errno).to_string();
            assert!(text.contains(cause) && text.contains("/dev/infiniband/issm3"), "{text}");
        }
        assert_eq!(failure(libc::ENXIO), PortError::DeviceGone);
    }
}
