//! A client of the control socket, as the code that answers it sees it.

use std::fmt::Display;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::process::Uid;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tracing::info;
use weft_api::protocol;
use weft_api::protocol::{Refusal, RefusalKind, Reply, Request};
use weft_mad::SmState;
use weft_reports::status::name_of;
use weft_sa::SubnetAdmin;
use weft_sm::OtherSm;
use weft_sm::sweep_query::{QueryCallback, SweepQuery};
use weft_subnet::Snapshot;

use crate::handle::{Handle, Requester, Unanswered};
use crate::servers::acceptor::{Slot, Slots};
use crate::session::observer::Observer;
use crate::view::View;

/// How often a thread that waits for the daemon checks whether its client is still connected.
const CLIENT_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The limit applies to each [`ClientRole`] separately.
pub(super) const MAX_FOLLOWERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ClientRole {
    Owner,
    OtherUser,
}

impl ClientRole {
    pub(super) fn of(client: Option<Uid>, daemon: Uid) -> Self {
        if client.is_some_and(|user| user.is_root() || user == daemon) { Self::Owner } else { Self::OtherUser }
    }

    pub(super) fn permit(self, request: &impl Request) -> Result<(), Refusal> {
        if request.changes_anything() && self != Self::Owner {
            return Err(RefusalKind::Forbidden.because("only root and the daemon's own user may change anything"));
        }
        Ok(())
    }
}

pub(super) struct Caller<'a> {
    pub daemon: &'a Handle,
    pub requester: Requester,
    pub(super) client: &'a File,
    pub(super) role: ClientRole,
    pub(super) slot: &'a Slot,
    pub(super) followers: &'a Slots,
}

impl Caller<'_> {
    pub(super) fn is_owner(&self) -> bool {
        self.role == ClientRole::Owner
    }

    /// Logs who has ordered a change, as a system line, which no log mask hides.
    pub(super) fn log_order(&self, order: impl Display) {
        info!(target: "system", "From {}: {order}", self.requester);
    }

    pub(super) fn view(&self) -> Result<View, Refusal> {
        Ok(self.daemon.view()?)
    }

    /// The subnet as of the master's last pass, or why this SM does not know it.
    pub(super) fn subnet(&self) -> Result<Arc<Snapshot>, Refusal> {
        self.view()?.observer.replicated_snapshot().map_or_else(|| self.managed_subnet(), Ok)
    }

    /// Like [`Self::subnet`], for what only the master can answer or do.
    pub(super) fn managed_subnet(&self) -> Result<Arc<Snapshot>, Refusal> {
        let view = self.view()?;
        view.observer.snapshot().ok_or_else(|| RefusalKind::NotMaster.because(why_no_snapshot(&view)))
    }

    /// The SA, for questions about its registry. Fails while the SM has lost its port.
    pub(super) fn subnet_admin(&self) -> Result<Arc<SubnetAdmin>, Refusal> {
        Ok(self.view()?.observer.subnet_admin().ok_or(Unanswered)?)
    }

    /// Puts a question to the master's sweep, and waits for its answer.
    pub(super) fn query_sweep<T: Send + 'static>(
        &self,
        query: impl FnOnce(QueryCallback<T>) -> SweepQuery,
    ) -> Result<T, Refusal> {
        self.await_sweep(|observer, callback| observer.query_sweep(query(callback)))
    }

    /// Waits for the answer to a question that `ask` puts to the master's sweep.
    pub(super) fn await_sweep<T: Send + 'static>(
        &self,
        ask: impl FnOnce(Observer, QueryCallback<T>),
    ) -> Result<T, Refusal> {
        let (sender, answer) = crossbeam::channel::bounded(1);
        ask(self.view()?.observer, QueryCallback(Box::new(move |value| _ = sender.try_send(value))));
        self.wait(&answer).map_err(|unanswered| self.managed_subnet().err().unwrap_or(unanswered))
    }

    /// Waits for the outcome until the client hangs up.
    pub(super) fn wait<T>(&self, outcome: &Receiver<T>) -> Result<T, Refusal> {
        loop {
            match outcome.recv_timeout(CLIENT_POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !self.has_hung_up() => {}
                outcome => return outcome.map_err(|_| Unanswered.into()),
            }
        }
    }

    pub(super) fn has_hung_up(&self) -> bool {
        poll(&mut [PollFd::new(self.client, PollFlags::HUP)], Some(&Timespec::default())) == Ok(1)
    }

    /// Says what the daemon is doing, for a terminal to show. A client that has gone is noticed later.
    pub(super) fn progress(&self, activity: impl ToString) {
        _ = protocol::send(self.client, &Reply { progress: Some(activity.to_string()), ..Reply::default() });
    }

    /// Prepares for an endless stream. The client moves to a follower's slot, which no other command needs, so it may
    /// read as slowly as it likes.
    pub(super) fn become_follower(&self) -> Result<(), Refusal> {
        if !self.slot.move_to(self.followers) {
            let cause = format!("the daemon has {MAX_FOLLOWERS} followers already");
            return Err(RefusalKind::Unavailable.because(cause));
        }
        set_socket_timeout(self.client, Timeout::Send, None).map_err(|cause| RefusalKind::Unavailable.because(cause))
    }

    /// Sends one item of a stream. Fails if the client has gone or has stopped reading.
    pub(super) fn send_part(&self, part: &impl Serialize) -> Result<(), Refusal> {
        let reply = Reply { part: Some(encode(part)?), ..Reply::default() };
        protocol::send(self.client, &reply).map_err(|cause| RefusalKind::Unavailable.because(cause))
    }
}

pub(super) fn encode(value: &impl Serialize) -> Result<Box<RawValue>, Refusal> {
    to_raw_value(value).map_err(|cause| RefusalKind::Unavailable.because(format_args!("cannot write JSON: {cause}")))
}

fn why_no_snapshot(view: &View) -> String {
    let Some(seen) = view.observer.observe() else {
        return format!("the port with GUID {} is away, or the SM is stuck", view.state.port_guid);
    };
    let master = seen.overview.others.iter().find(|other| Some(other.port.guid) == seen.overview.master);
    match (seen.own.state(), master) {
        (SmState::Master, _) => "this master has not routed the subnet yet".into(),
        (_, Some(OtherSm { port, .. })) => {
            format!("only the master knows that, and it is on {} (GUID {})", name_of(port, None), port.guid)
        }
        (_, None) => "only a master knows that, and this SM is not one; `weft status` says why".into(),
    }
}

#[cfg(test)]
mod tests {
    use weft_api::commands::nodes::NodesRequest;
    use weft_api::commands::reload::ReloadRequest;

    use super::*;

    #[test]
    fn anyone_may_ask_and_only_root_and_the_daemons_user_may_reload() {
        let roles = [Some(0), Some(1000), Some(1001), None]
            .map(|client: Option<u32>| ClientRole::of(client.map(Uid::from_raw), Uid::from_raw(1000)));
        let refusals = roles.map(|role| role.permit(&ReloadRequest { wait: None }).err().map(|refusal| refusal.kind));
        let forbidden = Some(RefusalKind::Forbidden);
        assert_eq!(refusals, [None, None, forbidden, forbidden]);
        assert!(roles.iter().all(|role| role.permit(&NodesRequest { name: None }).is_ok()));
    }
}
