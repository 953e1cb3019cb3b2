//! A library for `LD_PRELOAD` that puts a program on a host of a served simulator.
//!
//! The library only forwards calls to the server, which decides what the kernel would do.
//!
//! ```text
//! entry           the libc functions that the library replaces
//! next            the original functions
//! paths           which paths belong to InfiniBand, and where the server keeps their simulated copies
//! opensm_outputs  where OpenSM's log and dumps go
//! device          umad and issm files: each is a socket, so poll, dup, fork, exec and close need no help
//! server          a connection for each thread's calls
//! ```

#![allow(unsafe_code, reason = "it implements functions of libc")]

#[macro_use]
mod next;

mod device;
mod entry;
mod opensm_outputs;
mod paths;
mod server;
