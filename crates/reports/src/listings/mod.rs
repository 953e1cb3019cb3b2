//! The answers of the commands that list a part of the subnet.

pub mod counters;
pub mod drains;
pub mod groups;
pub mod links;
pub mod nodes;
pub mod partitions;
