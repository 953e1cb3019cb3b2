//! Carries the master's state to its standbys, in band. Free of clocks, threads and I/O.
//!
//! Each standby polls the master over QP1, and says which *frame* it has. The master answers with the difference
//! between that frame's state and the present one, so it keeps no queue and never waits for a standby.
//!
//! ```text
//! message     the authenticated requests and responses
//! server      the master's side
//! follower    the standby's side
//! history     the missing cables and the events
//! frame/      what a frame holds, how the master writes one, and how a standby applies it
//! ```

mod follower;
pub mod frame;
mod history;
mod message;
mod server;

use std::time::Duration;

use follower::Follower;
pub use history::History;
use server::Server;
use weft_mad::sa::{SaAttribute, SaHeader};
use weft_mad::transport::{Incoming, Outgoing};
use weft_mad::{ManagementClass, Method, Moment};
use weft_reports::cabling::LostCables;
use weft_sa::SubnetAdmin;
use weft_sm::Runtime;
use weft_subnet::Snapshot;

/// How often a standby asks for changes. A master that is killed takes those of one interval with it.
pub const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// What replication needs from the program, beyond what the sweep does.
pub trait ReplicationRuntime: Runtime {
    fn subnet_admin(&self) -> &SubnetAdmin;

    /// The master's history, with some or all of the events after the one with this number.
    fn history(&self, last_event: u64) -> History;

    /// Called on a standby after each frame.
    fn note_replicated_events(&self, history: &History);

    /// Called on a standby when its master has finished a change of the subnet, or has other lost cables.
    fn note_replicated_subnet(&self, snapshot: &Snapshot, lost: &LostCables);
}

/// Both sides of replication, since an SM changes between them.
pub struct Replicator {
    server: Server,
    follower: Follower,
}

impl Replicator {
    /// `session` must differ from that of every earlier process on this port.
    pub fn new(session: u64, poll_interval: Duration) -> Self {
        Self { server: Server::default(), follower: Follower::new(session, poll_interval) }
    }

    /// Whether this datagram from QP1 is for [`Self::receive`], and not for the SA.
    pub fn takes(incoming: &Incoming) -> bool {
        let (Incoming::Mad { mad, .. } | Incoming::TimedOut { mad }) = incoming;
        weft_mad::MadHeader::decode(mad).is_ok_and(|header| {
            header.class() == ManagementClass::SubnetAdministration
                && header.attribute().code() == SaAttribute::Replication.code()
        })
    }

    /// Returns the response to send, if any. Call [`Self::tick`] afterwards.
    pub fn receive(&mut self, runtime: &impl ReplicationRuntime, incoming: &Incoming) -> Option<Outgoing> {
        // The follower has timeouts of its own.
        let Incoming::Mad { from, mad } = incoming else { return None };
        let (header, data) = SaHeader::decode(mad).ok()?;
        match header.common().method() {
            Method::Get => return Some(self.server.answer(runtime, *from, &header, data)),
            Method::GetResp => self.follower.receive(runtime, from.lid, &header, data),
            _ => {}
        }
        None
    }

    /// Returns the request to send, if one is due. Call this at [`Self::next_deadline`], and when the SM's role changes.
    pub fn tick(&mut self, runtime: &impl ReplicationRuntime) -> Option<Outgoing> {
        self.server.tick(runtime);
        self.follower.tick(runtime)
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.follower.next_deadline()
    }
}
