//! The built program on ibsim, through the real libibumad. OpenSM and the diagnostic tools are the judges.

#[path = "../common/mod.rs"]
mod common;

mod bench;
mod survey;

mod beside_opensm;
mod bring_up;
mod counters;
mod credit_loops;
mod dump_files;
mod events;
mod handover;
mod links;
mod operator;
mod stall;
mod start_and_stop;
mod status;
mod verifier;
