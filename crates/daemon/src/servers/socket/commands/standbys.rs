//! Makes a command that changes something wait until the standbys have the change.

use std::time::{Duration, Instant};

use weft_api::commands::standbys::StandbyReceipt;
use weft_api::names::GuidText;
use weft_mad::SmState;
use weft_reports::status::name_of;
use weft_sm::OtherSm;
use weft_sm::replica::STANDBY_WAIT;

use crate::servers::socket::caller::Caller;
use crate::session::observer::Observer;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The standbys that a master had before a change.
pub(super) struct AwaitedStandbys<'a> {
    observer: &'a Observer,
    standbys: Vec<OtherSm>,
}

impl<'a> AwaitedStandbys<'a> {
    pub(super) fn new(observer: &'a Observer) -> Self {
        let overview = observer.observe().map(|seen| seen.overview).filter(|it| it.state == SmState::Master);
        let others = overview.into_iter().flat_map(|overview| overview.others);
        Self { observer, standbys: others.filter(|other| other.state == Some(SmState::Standby)).collect() }
    }

    /// Waits for those that were in step, up to [`STANDBY_WAIT`].
    pub(super) fn wait(self, caller: &Caller<'_>) -> Vec<StandbyReceipt> {
        let deadline = Instant::now() + STANDBY_WAIT;
        let mut shared = None;
        loop {
            shared = shared.or_else(|| self.observer.ask(|control, now| control.has_shared_policy().then_some(now))?);
            let has_change = |standby: &OtherSm| {
                let has_synced = |moment| self.observer.ask(|it, _| it.has_standby_synced(standby.port.guid, moment));
                shared.and_then(has_synced) == Some(true)
            };
            let mut in_step = self.standbys.iter().filter(|it| it.replica.is_some_and(|replica| replica.is_in_step));
            if in_step.all(has_change) || Instant::now() >= deadline || caller.has_hung_up() {
                let receipt = |standby: &OtherSm| StandbyReceipt {
                    port: name_of(&standby.port, None),
                    port_guid: GuidText(standby.port.guid),
                    has_change: has_change(standby),
                };
                return self.standbys.iter().map(receipt).collect();
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
