//! What a host can watch at every call, for it costs next to nothing.

use weft_mad::{Guid, SmState};

use super::Control;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    pub state: SmState,
    /// The port of the master that this manager stands by for.
    pub master: Option<Guid>,
    /// The sweep is doing anything but wait for something to happen.
    pub is_sweeping: bool,
    /// Changes with [`Control::policy_differences`].
    pub policy_revision: u64,
}

impl Control {
    pub fn standing(&self) -> Standing {
        let election = self.election();
        Standing {
            state: election.state(),
            master: election.master(),
            is_sweeping: !self.sweep.is_at_rest(),
            policy_revision: self.policy_revision,
        }
    }
}
