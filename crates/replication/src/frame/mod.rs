//! A frame: the difference between two of a master's states, as a compressed list of entries.
//!
//! Nodes and ports are named by GUID, since each SM numbers them in its own way. No entry holds an M_Key, the SM_Key
//! or the SA_Key. MFTs are left out too: they follow from the registry, and a successor reads them.

mod apply;
mod entry;
mod summary;
mod write;

use std::sync::Arc;

pub use apply::{FrameError, StateCopy, apply};
use weft_sa::RegistryCursor;
use weft_sm::replica::MasterState;
pub use write::write;

use crate::History;

/// The limit for a frame as it is sent. The whole state of the largest subnet takes about a tenth of this.
pub(crate) const MAX_FRAME_BYTES: usize = 256 << 20;

/// All that a master has sent to one standby.
pub struct Image {
    pub state: Arc<MasterState>,
    pub cursor: RegistryCursor,
    pub history: History,
}
