//! The settings and the policy of weftsm, from flags, OpenSM's files and YAML.
//!
//! [`parse_args`] checks the command line and gives an [`Invocation`]. Its `load` reads the file and applies the flags
//! on top, at the start and again at each reload. Both work from the one table in `settings/table.rs`. It then reads
//! the [`Policy`] from the files that the settings name.

mod command_line;
mod conf_file;
mod error;
mod files;
mod invocation;
mod node_names;
mod partitions;
mod policy;
mod prefix_routes;
pub mod qos_policy;
mod qos_tables;
mod settings;
mod source;
mod spelling;
mod syntax;
mod values;
mod yaml;

pub use command_line::{Request, command, parse_args};
pub use conf_file::parse_conf;
pub use error::ConfigError;
pub use files::{MAX_CONF_BYTES, MAX_POLICY_BYTES};
pub use invocation::{Invocation, Loaded, Simulate};
pub use node_names::NodeNames;
pub use partitions::{Candidate, PartitionGroup, Partitions, PortKeys};
pub use policy::Policy;
pub use prefix_routes::PrefixRoutes;
pub use qos_policy::QosPolicy;
pub use qos_tables::{PortKind, QosTables};
pub use settings::Settings;
pub use source::Source;
pub use values::*;
pub use yaml::{MAX_YAML_BYTES, Shown, is_yaml, parse_yaml, to_yaml};
