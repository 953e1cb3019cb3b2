//! The SA, queried as a host would query it.

mod access_control;
mod alias_guids;
mod component_masks;
mod dump_and_restore;
mod fabric_records;
mod fabrics;
mod forecast;
mod framing;
mod layered_routing;
mod multicast_groups;
mod multicast_trees;
mod overload;
mod partition_groups;
mod path_records;
mod prefix_routes;
mod qos_policy;
mod real_clients;
mod reported_faults;
mod send_only_joins;
mod service_records;
mod shared_mlids;
mod subscriptions;
mod trust_model;
