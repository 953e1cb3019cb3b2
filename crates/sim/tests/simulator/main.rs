//! The simulator, seen as a manager sees it.

mod addresses;
mod agents;
mod bench;
mod faults;
mod judge;
mod kernel;
mod lanes;
mod live;
mod multicast;
mod port_info;
mod rmpp;
mod sa;
mod tables;
mod traps;
