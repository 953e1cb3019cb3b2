//! Fencing: only a master writes, and not to the nodes of another master that it could have known of.
//!
//! A split or lost polls can leave two masters, and neither can tell at once. So a master may write to a node that
//! another working master was the last to write, and has been connected to since, but only with one of these reasons:
//!
//! - The other SM's last SMInfo is recent, and did not show a master whose ActCount advances.
//! - The other SM's process has only just started, and has not answered the writer yet. Its trap 144 goes to the SM that
//!   its port names, which need not be the writer.
//! - Since that SMInfo, and recently, an SMP of the writer has failed: it has asked, and got no answer.
//!
//! A Set is judged as of the moment at which it was sent, because nothing can recall it.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Guid, Moment, SmState};
use weft_sim::ExecutedSmp;

use crate::harness::{SmProcess, World, connected};

/// A master polls a standby each second, and an answer may be delayed.
const SM_INFO_LIFETIME: Duration = Duration::from_secs(2);
/// An SM that has timed out is polled every 10 s.
const FAILURE_LIFETIME: Duration = Duration::from_secs(11);

/// The time for which an SM was in the state MASTER without a break.
struct Term {
    start: Moment,
    end: Option<Moment>,
    /// The nodes that are this SM's, and since when. A pause or a stall empties this, because an SM that has just
    /// resumed may be master only in its own view.
    written: BTreeMap<NodeId, Moment>,
}

#[derive(Default)]
pub(super) struct FenceCheck {
    /// The terms of the SM on each port, the latest last.
    terms: BTreeMap<PortRef, Vec<Term>>,
    /// When each port last had no SM process.
    last_exited: BTreeMap<PortRef, Moment>,
}

impl FenceCheck {
    pub(super) fn follow_terms(&mut self, world: &World) {
        let now = world.now();
        for sm in &world.sms {
            if sm.has_exited {
                self.last_exited.insert(sm.runtime.port, now);
            }
            let terms = self.terms.entry(sm.runtime.port).or_default();
            let is_master = !sm.has_exited && sm.state() == SmState::Master;
            match terms.last_mut().filter(|term| term.end.is_none()) {
                Some(term) if !is_master => term.end = Some(now),
                Some(term) if !is_working(sm) => term.written.clear(),
                None if is_master => terms.push(Term { start: now, end: None, written: BTreeMap::new() }),
                _ => {}
            }
        }
    }

    /// Takes from each master the nodes that it is cut off from.
    pub(super) fn follow_links(&mut self, world: &World) {
        for (&port, terms) in &mut self.terms {
            let Some(term) = terms.last_mut() else { continue };
            let reached = connected(&world.fabric(), port);
            term.written.retain(|&node, _| reached.iter().any(|port| port.node == node));
        }
    }

    /// `None` if the term in which the Set was sent has ended.
    pub(super) fn start_of_present_term(&self, set: &ExecutedSmp) -> Option<Moment> {
        self.present_term(set.sender).map(|term| term.start).filter(|&start| start <= set.sent_at)
    }

    pub(super) fn check(&mut self, world: &World, set: &ExecutedSmp) -> Result<(), String> {
        let covers = |term: &Term| term.start <= set.sent_at && term.end.is_none_or(|end| set.sent_at <= end);
        if !self.terms.get(&set.sender).is_some_and(|terms| terms.iter().any(covers)) {
            return Err("came from an SM that was not master".into());
        }
        let Some(sender) = world.sms.iter().find(|sm| sm.runtime.port == set.sender) else { return Ok(()) };
        for (index, other) in world.sms.iter().enumerate() {
            let port = other.runtime.port;
            let first_write = self.present_term(port).and_then(|term| term.written.get(&set.node));
            if port != set.sender && first_write.is_some_and(|&at| at < set.sent_at) {
                let guid = world.fabric().topology().port(port).guid;
                if !may_be_unaware(sender, guid, self.last_exited.get(&port).copied(), set.sent_at) {
                    return Err(format!("went to a node of the master SM {index}"));
                }
            }
        }
        let other_terms = self.terms.iter_mut().filter(|(port, _)| **port != set.sender);
        for term in other_terms.filter_map(|(_, terms)| terms.last_mut()) {
            term.written.remove(&set.node);
        }
        if self.start_of_present_term(set).is_some()
            && is_working(sender)
            && let Some(term) = self.terms.get_mut(&set.sender).and_then(|terms| terms.last_mut())
        {
            term.written.entry(set.node).or_insert(world.now());
        }
        Ok(())
    }

    fn present_term(&self, port: PortRef) -> Option<&Term> {
        self.terms.get(&port)?.last().filter(|term| term.end.is_none())
    }
}

fn is_working(sm: &SmProcess) -> bool {
    sm.is_running() && !sm.sweep_is_stuck
}

/// Whether `writer` had a reason at `moment` not to take the SM on the port `other` for a working master.
fn may_be_unaware(writer: &SmProcess, other: Guid, last_exited: Option<Moment>, moment: Moment) -> bool {
    let mut sm_infos = writer.responses.sm_infos(other, moment);
    let last = sm_infos.next();
    let previous_count = sm_infos.next().map(|(_, info)| info.activity_count());
    let has_heard_otherwise = last.is_some_and(|(at, info)| {
        let is_working_master = info.state() == SmState::Master && Some(info.activity_count()) != previous_count;
        moment - at <= SM_INFO_LIFETIME && !is_working_master
    });
    let has_asked_in_vain = writer
        .responses
        .last_failure(moment)
        .is_some_and(|failure| moment - failure <= FAILURE_LIFETIME && last.is_none_or(|(at, _)| at <= failure));
    let has_just_started = last_exited
        .is_some_and(|exited| moment - exited <= SM_INFO_LIFETIME && last.is_none_or(|(at, _)| at <= exited));
    has_heard_otherwise || has_just_started || has_asked_in_vain
}
