//! The subnet administrator, asked as a host would ask. Requests and replies are bytes, laid out by `layout`.

pub mod bench;
mod fabrics;
pub mod layout;
pub mod messages;

mod aliases;
mod clients;
mod components;
mod field_faults;
mod framing;
mod group_trees;
mod groups;
mod lanes;
mod load;
mod partition_groups;
mod paths;
mod prefix_routes;
mod qos_policy;
mod records;
mod reports;
mod restore;
mod services;
mod trust;
