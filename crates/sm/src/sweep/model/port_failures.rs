//! The gates behind which something keeps failing. A gate gets one strike for each pass in a row in which it fails.
//!
//! Passes can follow each other within microseconds, so an Active link gets its second strike only after a grace period.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortLabel, PortRef};
use weft_mad::{AttributeId, Moment, Status};
use weft_subnet::{Cause, LeftOut};

/// At this many strikes the cable is forgotten, so that routes avoid it and it is probed like a new one.
const STRIKES_TO_CUT: u8 = 2;
/// At this many it no longer holds back `SUBNET UP`, and is tried only now and then.
const STRIKES_TO_LEAVE_OUT: u8 = 3;
/// The grace period of an Active link, from its first failure. It is about as long as two passes wait for a silent node.
const GRACE: Duration = Duration::from_secs(2);
/// A busy node is alive, and forwards as before.
const BUSY_GRACE: Duration = Duration::from_secs(5);
/// A silent node's timeouts are its grace. This much is for short timeouts, and for sends that fail at once.
const SILENT_GRACE: Duration = Duration::from_millis(750);
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// Each try at a silent port costs a timeout, which other work has to wait for.
const LEFT_OUT_TRIED_PER_PASS: usize = 4;

/// A limit was reached, which trying again at once cannot change.
fn is_certain(cause: &Cause) -> bool {
    matches!(cause, Cause::TooFar | Cause::TableTooSmall { .. } | Cause::NoLid { .. })
}

fn grace(cause: &Cause) -> Duration {
    match cause {
        Cause::Silent(_) | Cause::Locked(_) => SILENT_GRACE,
        Cause::Refuses(_, Status::BUSY) => BUSY_GRACE,
        _ => GRACE,
    }
}

/// A failed probe disturbs nothing. A node that fails later has been let in by then, and may have drawn routes.
fn longest_wait(cause: &Cause) -> Duration {
    let fails_its_probe = matches!(
        cause,
        Cause::Silent(AttributeId::NodeInfo)
            | Cause::Refuses(AttributeId::NodeInfo, Status::BUSY)
            | Cause::Duplicate { .. }
    );
    Duration::from_secs(if fails_its_probe { 10 } else { 300 })
}

#[derive(Clone, Debug)]
pub struct Trouble {
    pub cause: Cause,
    /// The name of what is behind the gate, if it ever told us.
    pub culprit: Option<PortLabel>,
    strikes: u8,
    /// The first failure while the link was Active.
    failing_since: Option<Moment>,
    failed_in_this_pass: bool,
    last_tried: Moment,
    wait: Duration,
    /// The next pass tries it, whatever its turn.
    is_urgent: bool,
    /// The cause that the log last gave.
    reported: Option<&'static str>,
}

impl Trouble {
    fn is_left_out(&self) -> bool {
        self.strikes >= STRIKES_TO_LEAVE_OUT
    }
}

#[derive(Debug, Default)]
pub struct Troubles(BTreeMap<PortRef, Trouble>);

impl Troubles {
    /// `active_at` is the time of the failure, if the gate's link is Active.
    pub fn strike(
        &mut self,
        gate: PortRef,
        cause: Cause,
        culprit: Option<PortLabel>,
        pass_start: Moment,
        active_at: Option<Moment>,
    ) {
        let trouble = self.0.entry(gate).or_insert_with(|| Trouble {
            cause: cause.clone(),
            culprit: None,
            strikes: 0,
            failing_since: None,
            failed_in_this_pass: false,
            last_tried: pass_start,
            wait: Duration::ZERO,
            is_urgent: false,
            reported: None,
        });
        if std::mem::replace(&mut trouble.failed_in_this_pass, true) {
            return;
        }
        trouble.failing_since = trouble.failing_since.or(active_at);
        let is_in_grace = active_at.zip(trouble.failing_since).is_some_and(|(now, since)| now - since < grace(&cause));
        if is_certain(&cause) {
            trouble.strikes = STRIKES_TO_LEAVE_OUT;
        } else if !is_in_grace || trouble.strikes + 1 != STRIKES_TO_CUT {
            trouble.strikes = STRIKES_TO_LEAVE_OUT.min(trouble.strikes + 1);
        }
        if trouble.is_left_out() {
            trouble.wait = (trouble.wait * 2).clamp(SHORTEST_WAIT, longest_wait(&cause));
        }
        trouble.culprit = culprit.or(trouble.culprit.take());
        (trouble.cause, trouble.last_tried) = (cause, pass_start);
    }

    /// Returns the gates to try again.
    pub fn begin_pass(&mut self, now: Moment) -> Vec<PortRef> {
        self.0.values_mut().for_each(|trouble| trouble.failed_in_this_pass = false);
        let (mut left_out, unsettled): (Vec<_>, Vec<_>) =
            self.0.iter_mut().partition(|(_, trouble)| trouble.is_left_out());
        left_out.retain(|(_, trouble)| trouble.is_urgent || trouble.last_tried + trouble.wait <= now);
        left_out.sort_by_key(|(_, trouble)| (!trouble.is_urgent, trouble.last_tried + trouble.wait));
        left_out.truncate(left_out.iter().filter(|(_, it)| it.is_urgent).count().max(LEFT_OUT_TRIED_PER_PASS));
        left_out.iter_mut().for_each(|(_, trouble)| (trouble.last_tried, trouble.is_urgent) = (now, false));
        left_out.into_iter().chain(unsettled).map(|(&gate, _)| gate).collect()
    }

    /// Clears the gates that did not fail, and returns those of them that the log had called left out.
    pub fn end_pass(&mut self, is_cabled: impl Fn(PortRef) -> bool) -> Vec<PortRef> {
        let recovered = |&gate: &PortRef, trouble: &mut Trouble| {
            !trouble.failed_in_this_pass && (!trouble.is_left_out() || is_cabled(gate))
        };
        self.0.extract_if(.., recovered).filter_map(|(gate, trouble)| trouble.reported.and(Some(gate))).collect()
    }

    pub fn retry_all(&mut self) {
        self.0.values_mut().filter(|trouble| trouble.is_left_out()).for_each(|trouble| trouble.is_urgent = true);
    }

    /// A link of this switch changed, and it may be one that was left out.
    pub fn hasten(&mut self, switch: NodeId) {
        let of_switch = self.0.iter_mut().filter(|(gate, _)| gate.node == switch);
        of_switch.for_each(|(_, trouble)| trouble.wait = trouble.wait.min(SHORTEST_WAIT));
    }

    pub fn clear(&mut self, gate: PortRef) {
        self.0.remove(&gate);
    }

    pub fn cause(&self, gate: PortRef) -> Option<&Cause> {
        self.0.get(&gate).map(|trouble| &trouble.cause)
    }

    pub fn failed_in_this_pass(&self, gate: PortRef) -> bool {
        self.0.get(&gate).is_some_and(|trouble| trouble.failed_in_this_pass)
    }

    pub fn any_failed_in_this_pass(&self) -> bool {
        self.0.values().any(|trouble| trouble.failed_in_this_pass)
    }

    pub fn is_left_out(&self, gate: PortRef) -> bool {
        self.0.get(&gate).is_some_and(Trouble::is_left_out)
    }

    pub fn are_settled(&self) -> bool {
        self.0.values().all(Trouble::is_left_out)
    }

    pub fn left_out_count(&self) -> usize {
        self.0.values().filter(|trouble| trouble.is_left_out()).count()
    }

    pub fn left_out(&self) -> impl Iterator<Item = LeftOut> {
        let left_out = self.0.iter().filter(|(_, trouble)| trouble.is_left_out());
        left_out.map(|(&gate, it)| LeftOut { gate, culprit: it.culprit, cause: it.cause.clone() })
    }

    pub fn left_out_but_alive(&self) -> impl Iterator<Item = PortRef> {
        let is_alive = |trouble: &Trouble| trouble.cause != Cause::Silent(AttributeId::NodeInfo);
        self.0.iter().filter(move |(_, trouble)| trouble.is_left_out() && is_alive(trouble)).map(|(&gate, _)| gate)
    }

    pub fn next_due(&self) -> Option<Moment> {
        self.0.values().map(|trouble| trouble.last_tried + trouble.wait).min()
    }

    pub fn to_cut(&self) -> Vec<PortRef> {
        let hopeless = |trouble: &Trouble| trouble.failed_in_this_pass && trouble.strikes >= STRIKES_TO_CUT;
        self.0.iter().filter(|(_, trouble)| hopeless(trouble)).map(|(&gate, _)| gate).collect()
    }

    /// The gates that are left out, each once for every kind of cause in a row.
    pub fn take_unreported(&mut self) -> Vec<(PortRef, Trouble)> {
        let left_out = self.0.iter_mut().filter(|(_, trouble)| trouble.is_left_out());
        let unreported = left_out.filter_map(|(&gate, trouble)| {
            let code = trouble.cause.code();
            (trouble.reported.replace(code) != Some(code)).then(|| (gate, trouble.clone()))
        });
        unreported.collect()
    }
}
