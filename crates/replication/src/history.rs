//! What a master shares of the past: the missing cables and the events.

use std::sync::Arc;

use weft_api::event::Event;
use weft_reports::cabling::LostCables;

#[derive(Clone, Default)]
pub struct History {
    pub lost: LostCables,
    /// The events that are new in this frame.
    pub events: Vec<Arc<Event>>,
    /// The number of the last event that this frame or an earlier one has.
    pub last_event: u64,
    /// The events of the incidents that have not ended. A successor records them, since the master no longer will.
    pub pending: Arc<Vec<Event>>,
}
