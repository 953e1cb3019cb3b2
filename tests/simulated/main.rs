//! The manager's logic on the simulated fabric, in virtual time. A seed replays any run.

mod administration;
mod bring_up;
mod busy;
mod chaos;
mod costs;
mod counters;
mod events;
mod faulty_nodes;
mod ipoib;
mod limits;
mod maintenance;
mod managers;
mod multicast;
mod policy;
mod races;
mod recorder;
mod routing;
mod takeover;
mod world;
mod write_order;
