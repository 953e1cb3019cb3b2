//! weftsm on ibsim, through the real libibumad. OpenSM and the diagnostic tools check the results.

mod fabric;
mod observed;

mod beside_opensm;
mod bring_up;
mod counters;
mod credit_loops;
mod dump_files;
mod events;
mod handover;
mod links;
mod path_and_check;
mod stall;
mod start_and_stop;
mod status;
mod verifier;
