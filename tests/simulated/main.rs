//! The SM's logic on the simulated fabric, in virtual time. A seed replays any run.

mod bring_up;
mod busy_smas;
mod chaos;
mod election;
mod excluded_links;
mod fabric_changes;
mod faulty_nodes;
mod harness;
mod lft_write_order;
mod limits;
mod multicast;
mod perfmgr;
mod policy;
mod races;
mod routing;
mod sa;
#[path = "../common/seeds.rs"]
mod seeds;
mod smp_counts;
mod standby;
mod sweep;
mod takeover;
mod virtual_ports;
