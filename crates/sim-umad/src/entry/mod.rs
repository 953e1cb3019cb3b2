//! The functions of libc that this library replaces. Their callers promise what libc demands of the arguments.

mod by_descriptor;
mod by_path;
mod syslog;
