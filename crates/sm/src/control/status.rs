//! A summary of the SM's state that is cheap enough for the runtime to read after every call.

use weft_mad::{Guid, SmState};

use super::{Control, PortFault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmStatus {
    pub state: SmState,
    /// The port GUID of the master that this SM is a standby for.
    pub master: Option<Guid>,
    pub port_fault: Option<PortFault>,
    /// See [`Control::replica_source`].
    pub has_replica_source: bool,
    /// The sweep is not waiting for its next trigger.
    pub is_sweeping: bool,
    /// Changes with [`Control::policy_differences`].
    pub policy_revision: u64,
}

impl Control {
    pub fn status(&self) -> SmStatus {
        let election = self.election();
        SmStatus {
            state: election.state(),
            master: election.master(),
            port_fault: self.port_fault,
            has_replica_source: self.replica_source().is_some(),
            is_sweeping: !self.sweep.is_idle(),
            policy_revision: self.policy_revision,
        }
    }
}
