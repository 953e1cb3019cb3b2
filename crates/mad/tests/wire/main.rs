//! Our wire formats against bytes that other implementations sent, and against what they made of those bytes.
//!
//! Each file in `captures` holds a command, the request that it caused (`>`), the answer (`<`), and what the command
//! printed. For a trap they are ibsim's trap, OpenSM's TrapRepress and OpenSM's log.
//!
//! The commands are those of infiniband-diags 44. They ran at H1 on ibsim 0.10, with OpenSM 3.3.23 at H0
//! (`-p 13 -l 1 -k 0x1122334455667788`, `max_op_vls 3`, a full partition 0x0123 and a limited one 0x4567):
//!
//! ```text
//! H0 [1]--4xEDR--[1] S0 [5]--1xDDR--[7] S1 [2]--4xHDR--[1] H1
//!                                          [3]--4xSDR--[1] H2
//! ```
//!
//! `strace -f -e trace=read,write -xx -s 400 ibsim-run COMMAND` shows the traffic on ibsim's socket, where a MAD is the
//! last 256 bytes of a frame of 288.

mod attributes;
mod capture;
mod packets;
mod sa;
