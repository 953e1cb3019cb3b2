//! Unmodified programs on `weft sim serve`, through the preload library and the real libibumad.

mod clients;
mod fabric;
mod sa_request;

mod bring_up;
mod counters;
mod faults;
mod guide;
mod handover;
mod isolation;
mod kernel;
mod m_key;
mod osmtest;
mod partition_groups;
mod path_records;
mod port_guids;
mod port_tables;
mod refusals;
mod release;
mod sa_dump;
mod sa_records;
mod server;
mod sim_run;
mod takeover;
mod tenants;
