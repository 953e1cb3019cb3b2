//! Everything that the administrator's flags and files tell the manager.

use std::sync::Arc;

use weft_config::{Policy, Settings};
use weft_routing::Options;

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub settings: Settings,
    pub policy: Arc<Policy>,
    pub routing: Options,
}
