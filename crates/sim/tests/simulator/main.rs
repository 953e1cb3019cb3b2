//! The simulator, seen as a manager sees it.

mod bench;
mod faults;
mod judge;
mod kernel;
mod live;
mod port_info;
mod tables;
mod traps;
