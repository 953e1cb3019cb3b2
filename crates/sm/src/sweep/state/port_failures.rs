//! Counts, for each egress port, the consecutive passes in which its link or the node behind it has failed.
//!
//! Passes can follow each other within microseconds, so the second failure of an Active link counts only after a grace
//! period.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortLabel, PortRef};
use weft_mad::{AttributeId, Moment, Status};
use weft_subnet::{FailedLink, FailureCause};

/// After this many failures the link is dropped from the topology, so routes avoid it and it is probed like a new one.
const FAILURES_TO_DROP_LINK: u8 = 2;
/// After this many failures the link is a *failed link*: it no longer delays `SUBNET UP`, and is retried only rarely.
const FAILURES_TO_FAIL_LINK: u8 = 3;
/// The grace period of an Active link, from its first failure.
/// Two passes wait about this long for a silent node.
const GRACE: Duration = Duration::from_secs(2);
/// A busy node is alive, and forwards as before.
const BUSY_GRACE: Duration = Duration::from_secs(5);
/// A silent node's timeouts already act as a grace period. This one covers short timeouts, and sends that fail at once.
const SILENT_GRACE: Duration = Duration::from_millis(750);
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// Each retry of a silent port costs a timeout, which other work has to wait for.
const FAILED_LINK_RETRIES_PER_PASS: usize = 4;

/// Whether the cause is a hard limit, which an immediate retry cannot change.
fn is_permanent(cause: &FailureCause) -> bool {
    matches!(cause, FailureCause::TooManyHops | FailureCause::LftTooSmall { .. } | FailureCause::NoLid { .. })
}

fn grace(cause: &FailureCause) -> Duration {
    match cause {
        FailureCause::NotResponding(_) | FailureCause::UnknownMKey(_) => SILENT_GRACE,
        FailureCause::Refuses(_, Status::BUSY) => BUSY_GRACE,
        _ => GRACE,
    }
}

/// A failed probe disturbs nothing, so it is retried often. A node that fails later has joined the subnet by then, and
/// may have attracted routes.
fn longest_wait(cause: &FailureCause) -> Duration {
    let fails_its_probe = matches!(
        cause,
        FailureCause::NotResponding(AttributeId::NodeInfo)
            | FailureCause::Refuses(AttributeId::NodeInfo, Status::BUSY)
            | FailureCause::DuplicateGuid { .. }
    );
    Duration::from_secs(if fails_its_probe { 10 } else { 300 })
}

#[derive(Clone, Debug)]
pub(crate) struct PortFailure {
    pub cause: FailureCause,
    /// The name of the node behind the port, if that node ever gave its description.
    pub remote_name: Option<PortLabel>,
    consecutive_failures: u8,
    /// The first failure while the link was Active.
    failing_since: Option<Moment>,
    failed_in_this_pass: bool,
    last_tried: Moment,
    wait: Duration,
    /// The next pass retries the port, whether or not its wait is over.
    is_urgent: bool,
    /// The link stays in the topology, because the node behind it still forwards.
    pub is_kept: bool,
    /// The link has been kept since its last failure, so nothing is left to decide.
    is_judged: bool,
    /// The ERR code that was last logged, and whether the link was kept then.
    logged: Option<(&'static str, bool)>,
}

impl PortFailure {
    fn is_failed_link(&self) -> bool {
        self.consecutive_failures >= FAILURES_TO_FAIL_LINK
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PortFailures(BTreeMap<PortRef, PortFailure>);

impl PortFailures {
    /// Counts at most one failure per pass. `active_at` is the time of the failure, if the port's link is Active.
    pub(crate) fn record_failure(
        &mut self,
        egress_port: PortRef,
        cause: FailureCause,
        remote_name: Option<PortLabel>,
        pass_start: Moment,
        active_at: Option<Moment>,
    ) {
        let failure = self.0.entry(egress_port).or_insert_with(|| PortFailure {
            cause: cause.clone(),
            remote_name: None,
            consecutive_failures: 0,
            failing_since: None,
            failed_in_this_pass: false,
            last_tried: pass_start,
            wait: Duration::ZERO,
            is_urgent: false,
            is_kept: false,
            is_judged: false,
            logged: None,
        });
        if failure.failed_in_this_pass {
            return;
        }
        failure.failed_in_this_pass = true;
        failure.is_judged = false;
        failure.failing_since = failure.failing_since.or(active_at);
        let is_in_grace = active_at.zip(failure.failing_since).is_some_and(|(now, since)| now - since < grace(&cause));
        if is_permanent(&cause) {
            failure.consecutive_failures = FAILURES_TO_FAIL_LINK;
        } else if !is_in_grace || failure.consecutive_failures + 1 != FAILURES_TO_DROP_LINK {
            failure.consecutive_failures = FAILURES_TO_FAIL_LINK.min(failure.consecutive_failures + 1);
        }
        if failure.is_failed_link() {
            failure.wait = (failure.wait * 2).clamp(SHORTEST_WAIT, longest_wait(&cause));
        }
        failure.remote_name = remote_name.or(failure.remote_name.take());
        failure.cause = cause;
        failure.last_tried = pass_start;
    }

    /// Adds a link that has failed under the former master.
    pub(super) fn inherit(&mut self, link: &FailedLink, is_kept: bool, now: Moment) {
        self.record_failure(link.egress_port, link.cause.clone(), link.remote_name, now, None);
        self.0.entry(link.egress_port).and_modify(|failure| {
            failure.consecutive_failures = FAILURES_TO_FAIL_LINK;
            failure.failed_in_this_pass = false;
            failure.wait = SHORTEST_WAIT;
        });
        self.set_kept(link.egress_port, is_kept);
    }

    /// Returns the ports to retry in this pass.
    pub(crate) fn begin_pass(&mut self, now: Moment) -> Vec<PortRef> {
        for failure in self.0.values_mut() {
            failure.failed_in_this_pass = false;
        }
        let (mut failed_links, failing): (Vec<_>, Vec<_>) =
            self.0.iter_mut().partition(|(_, failure)| failure.is_failed_link());
        failed_links.retain(|(_, failure)| failure.is_urgent || failure.last_tried + failure.wait <= now);
        failed_links.sort_by_key(|(_, failure)| (!failure.is_urgent, failure.last_tried + failure.wait));
        failed_links
            .truncate(failed_links.iter().filter(|(_, it)| it.is_urgent).count().max(FAILED_LINK_RETRIES_PER_PASS));
        for (_, failure) in &mut failed_links {
            failure.last_tried = now;
            failure.is_urgent = false;
        }
        failed_links.into_iter().chain(failing).map(|(&egress_port, _)| egress_port).collect()
    }

    /// Forgets the ports that have recovered. Returns those of them that had been logged as failed links, each with
    /// whether it was kept.
    pub(crate) fn end_pass(&mut self, is_linked: impl Fn(PortRef) -> bool) -> Vec<(PortRef, bool)> {
        let recovered = |&egress_port: &PortRef, failure: &mut PortFailure| {
            !failure.failed_in_this_pass && !failure.is_kept && (!failure.is_failed_link() || is_linked(egress_port))
        };
        self.0
            .extract_if(.., recovered)
            .filter_map(|(egress_port, failure)| failure.logged.map(|(_, was_kept)| (egress_port, was_kept)))
            .collect()
    }

    pub(crate) fn retry_all(&mut self) {
        for failure in self.0.values_mut().filter(|failure| failure.is_failed_link()) {
            failure.is_urgent = true;
        }
    }

    /// Shortens the waits on a switch where a link has changed, since that may be one of its failed links.
    pub(crate) fn retry_soon(&mut self, switch: NodeId) {
        let of_switch = self.0.iter_mut().filter(|(egress_port, _)| egress_port.node == switch);
        for (_, failure) in of_switch {
            failure.wait = failure.wait.min(SHORTEST_WAIT);
        }
    }

    pub(super) fn retry_now(&mut self, egress_port: PortRef) {
        self.0.entry(egress_port).and_modify(|failure| failure.wait = Duration::ZERO);
    }

    pub(super) fn set_kept(&mut self, egress_port: PortRef, is_kept: bool) {
        self.0.entry(egress_port).and_modify(|failure| {
            failure.is_kept = is_kept;
            failure.is_judged = is_kept;
        });
    }

    pub(crate) fn is_kept(&self, egress_port: PortRef) -> bool {
        self.0.get(&egress_port).is_some_and(|failure| failure.is_kept)
    }

    pub(super) fn any_kept(&self) -> bool {
        self.0.values().any(|failure| failure.is_kept)
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = PortRef> {
        self.0.keys().copied()
    }

    pub(crate) fn clear(&mut self, egress_port: PortRef) {
        self.0.remove(&egress_port);
    }

    pub(crate) fn cause(&self, egress_port: PortRef) -> Option<&FailureCause> {
        self.0.get(&egress_port).map(|failure| &failure.cause)
    }

    pub(crate) fn failed_in_this_pass(&self, egress_port: PortRef) -> bool {
        self.0.get(&egress_port).is_some_and(|failure| failure.failed_in_this_pass)
    }

    pub(crate) fn any_failed_in_this_pass(&self) -> bool {
        self.0.values().any(|failure| failure.failed_in_this_pass)
    }

    pub(crate) fn is_failed_link(&self, egress_port: PortRef) -> bool {
        self.0.get(&egress_port).is_some_and(PortFailure::is_failed_link)
    }

    pub(crate) fn are_settled(&self) -> bool {
        self.0.values().all(PortFailure::is_failed_link)
    }

    /// How many failed links are out of the topology.
    pub(crate) fn failed_link_count(&self) -> usize {
        self.0.values().filter(|failure| failure.is_failed_link() && !failure.is_kept).count()
    }

    pub(crate) fn failed_links(&self) -> impl Iterator<Item = FailedLink> {
        let failed_links = self.0.iter().filter(|(_, failure)| failure.is_failed_link());
        failed_links.map(|(&egress_port, it)| FailedLink {
            egress_port,
            remote_name: it.remote_name,
            cause: it.cause.clone(),
        })
    }

    pub(crate) fn failed_links_that_respond(&self) -> impl Iterator<Item = PortRef> {
        let is_alive = |failure: &PortFailure| failure.cause != FailureCause::NotResponding(AttributeId::NodeInfo);
        self.0
            .iter()
            .filter(move |(_, failure)| failure.is_failed_link() && is_alive(failure))
            .map(|(&egress_port, _)| egress_port)
    }

    pub(crate) fn next_due(&self) -> Option<Moment> {
        self.0.values().map(|failure| failure.last_tried + failure.wait).min()
    }

    pub(crate) fn links_to_drop(&self) -> Vec<PortRef> {
        let must_drop = |failure: &PortFailure| {
            failure.failed_in_this_pass && !failure.is_judged && failure.consecutive_failures >= FAILURES_TO_DROP_LINK
        };
        self.0.iter().filter(|(_, failure)| must_drop(failure)).map(|(&egress_port, _)| egress_port).collect()
    }

    /// Returns the failed links that have not been logged with their current ERR code, and marks them as logged.
    pub(crate) fn take_unreported(&mut self) -> Vec<(PortRef, PortFailure)> {
        let mut unreported = Vec::new();
        for (&egress_port, failure) in &mut self.0 {
            let topic = Some((failure.cause.code(), failure.is_kept));
            if failure.is_failed_link() && failure.logged != topic {
                failure.logged = topic;
                unreported.push((egress_port, failure.clone()));
            }
        }
        unreported
    }
}
