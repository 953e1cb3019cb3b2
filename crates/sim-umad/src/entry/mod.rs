//! The libc functions that this library replaces. Their callers must meet libc's requirements on the arguments.

mod by_descriptor;
mod by_path;
mod syslog;
