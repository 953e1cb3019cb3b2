//! What the operator's files and settings put on the ports: P_Keys, QoS tables, M_Keys and link parameters.

mod hostile_hosts;
mod link_settings;
mod m_keys;
mod node_names;
mod partitions;
mod per_port_m_keys;
mod qos;
mod takeover;
mod tenants;
