//! The settings and the policy of weftsm, from flags, OpenSM's files and YAML.
//!
//! [`parse_args`] checks the command line and returns an [`Invocation`]. At the start and at each reload,
//! [`Invocation::load`] reads the settings file, applies the flags on top, and reads the [`Policy`] from the files that
//! the settings name. Every key and flag is defined once, in `settings/table.rs`.

mod command_line;
mod conf_file;
mod error;
mod files;
mod invocation;
mod loaded;
mod node_names;
mod partitions;
mod policy;
mod prefix_routes;
pub mod qos_policy;
mod qos_tables;
mod settings;
mod shared_policy;
mod source;
mod spelling;
mod syntax;
pub mod tenants;
pub mod units;
mod values;
mod visitors;
mod yaml;

pub use command_line::{Request, command, parse_args};
pub use conf_file::parse_conf;
pub use error::ConfigError;
pub use files::{MAX_CONF_BYTES, MAX_POLICY_BYTES};
pub use invocation::{Invocation, Simulate};
pub use loaded::Loaded;
pub use node_names::NodeNames;
pub use partitions::{MemberPort, PartitionGroup, Partitions, PortPKeys};
pub use policy::Policy;
pub use prefix_routes::PrefixRoutes;
pub use qos_policy::QosPolicy;
pub use qos_tables::{PortKind, QosTables};
pub use settings::Settings;
pub use shared_policy::{SharedPolicy, canonical_qos};
pub use source::Source;
pub use syntax::listener::parse_listen_address;
pub use values::*;
pub use yaml::{MAX_YAML_BYTES, SettingsShown, is_yaml, parse_yaml, to_yaml};
