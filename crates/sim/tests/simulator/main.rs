//! Tests of the simulator through the MADs that an SM would send.

mod addresses;
mod agents;
mod checker;
mod faults;
mod harness;
mod kernel;
mod live;
mod multicast;
mod port_info;
mod rmpp;
mod sa;
mod tables;
mod traps;
mod vl_tables;
mod vports;
