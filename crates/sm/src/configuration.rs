//! Everything that the administrator's flags and files tell the manager.

use weft_config::Settings;
use weft_mad::Guid;
use weft_routing::Engine;

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub settings: Settings,
    /// Tried in order. minhop comes after them.
    pub engines: Vec<Engine>,
    /// The roots for Up/Down: node or port GUIDs of switches, or of adapters that stand for their switch.
    pub root_guids: Vec<Guid>,
}
