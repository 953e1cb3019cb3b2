//! Everything that the administrator's flags and files tell the manager.

use weft_config::Settings;
use weft_routing::Options;

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub settings: Settings,
    pub routing: Options,
}
