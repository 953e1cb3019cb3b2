//! Logs the election: which SM is master, and why.

use std::collections::BTreeSet;
use std::time::Duration;

use tracing::{debug, error, info, warn};
use weft_election::{ElectionNotice, MasterLoss, SetRefusal, Timers};
use weft_mad::{Guid, Moment, SmControl, SmInfo, SmState};

/// The least time between two logged refusals, because anyone can send a Set that we refuse.
const BETWEEN_REFUSALS: Duration = Duration::from_secs(10);
/// Beyond this many reports, one is forgotten and may be logged again.
const MAX_REPORTS: usize = 65_536;

/// What the log can say of a peer.
#[derive(Clone, Debug, Default)]
pub(crate) struct PeerDescription {
    /// The name of the peer's port.
    pub name: String,
    /// The peer's last SMInfo.
    pub info: Option<SmInfo>,
    /// The reason to give if the peer is missing from the sweep's last report.
    pub absence: Absence,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Absence {
    #[default]
    Unreachable,
    NoIsSm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Report {
    OtherKey(Guid),
    Disallowed(Guid),
}

#[derive(Debug)]
pub(crate) struct ElectionLog {
    reported: BTreeSet<Report>,
    last_notice: Option<ElectionNotice>,
    reason: String,
    next_refusal: Moment,
}

impl ElectionLog {
    pub(crate) fn new(state: SmState) -> Self {
        let mut reason = "Discovering the subnet and its SMs, as at every start";
        if state == SmState::NotActive {
            reason = "Doing nothing until a master or the sminfo tool sends STANDBY: sm_inactive is set";
            info!("{reason}");
        }
        Self::log_state(state);
        Self { reported: BTreeSet::new(), last_notice: None, reason: reason.into(), next_refusal: Moment::START }
    }

    pub(crate) fn log_state(state: SmState) {
        info!(target: "system", "Entering {} state", upper(state));
    }

    pub(crate) fn log_notice<'a>(
        &mut self,
        notice: ElectionNotice,
        own: &SmInfo,
        timers: &Timers,
        description: impl Fn(Guid) -> Option<&'a PeerDescription>,
    ) {
        let is_repeat = self.last_notice == Some(notice);
        self.last_notice = Some(notice);
        if is_repeat && matches!(notice, ElectionNotice::MasterNotResponding(_) | ElectionNotice::HandoverReceived(_)) {
            return;
        }
        let peer = |guid| describe(guid, description(guid));
        // `This manager (` is a landmark that log watchers match.
        let this = format!("This manager (GUID {}, priority {})", own.guid(), own.priority());
        let peer_timeout = timers.peer_timeout.duration().as_secs_f64();
        let named = |guid| identify(guid, description(guid));
        let sentence = match notice {
            ElectionNotice::StandsByFor(master) => format!("Standing by for {}", peer(master)),
            ElectionNotice::Defers(candidate) => {
                format!("Standing by for {}: there is no master, and it is better", peer(candidate))
            }
            ElectionNotice::MasterLost(master, loss) => {
                let absence = description(master).map(|description| description.absence).unwrap_or_default();
                format!("No longer led by {}: {}", named(master), explain(loss, absence))
            }
            ElectionNotice::MasterNotResponding(master) => format!(
                "A master seems to be at {}, but does not answer SMInfo; writing nothing for up to {peer_timeout} s",
                description(master).map_or("a port", |description| &description.name)
            ),
            ElectionNotice::MasterHidden => format!(
                "A master seems to be on a node that cannot be read, and does not answer SMInfo; \
                 writing nothing for up to {peer_timeout} s"
            ),
            ElectionNotice::TakesOver { skipped: None } => {
                format!("{this} becomes master: the subnet has no master, and no better SM is about to take it")
            }
            ElectionNotice::TakesOver { skipped: Some(better) } => {
                format!("{this} becomes master: the subnet has no master, and {} has not taken it", peer(better))
            }
            ElectionNotice::SecondMasterFound(other_master) => {
                format!("Writing nothing until a second master steps down: {}", peer(other_master))
            }
            ElectionNotice::SecondMasterTimedOut => {
                format!("A second master has not stepped down in {peer_timeout} s; writing in spite of it")
            }
            ElectionNotice::SecondMasterGone => format!("{this} is the only master again"),
            ElectionNotice::YieldsTo(master) => {
                format!("Standing by for {}: of two masters, it is the better", peer(master))
            }
            ElectionNotice::SupersededBy(master) => {
                format!(
                    "Standing by for {}: it took over while this SM did not run, and has the newer state",
                    peer(master)
                )
            }
            ElectionNotice::HandsOver(successor) => {
                format!("Handing over to {}: it has a higher priority or a lower GUID", peer(successor))
            }
            ElectionNotice::StepsAside(successor) => {
                format!("Handing over to {}: the operator asked for it, and this SM stands aside", peer(successor))
            }
            ElectionNotice::StepsForward => format!("{this} no longer stands aside"),
            ElectionNotice::HandoverReceived(sender) => {
                format!("Discovering the subnet again: {} has handed over", named(sender))
            }
            ElectionNotice::Resumes { successor, backoff: None } => {
                format!("{this} is master again until {} stands by", named(successor))
            }
            ElectionNotice::Resumes { successor, backoff: Some(backoff) } => format!(
                "{this} is master again: {} did not take up the handover, and gets no other for {} s",
                named(successor),
                backoff.duration().as_secs()
            ),
            ElectionNotice::Leaves { successor: Some(successor) } => {
                format!("Handing over to {}: this SM is leaving", peer(successor))
            }
            ElectionNotice::Leaves { successor: None } => {
                "Leaving without a handover: no other SM can take the subnet".into()
            }
            ElectionNotice::Obeys { sender, control: SmControl::Handover } => {
                format!("{this} becomes master: {} has handed over", named(sender))
            }
            ElectionNotice::Obeys { sender, control } => format!("Obeying {} from {}", upper(control), named(sender)),
            ElectionNotice::Activated => "Taking part in the election: sm_inactive is no longer set".into(),
            ElectionNotice::LinkLost => "Discovering the subnet again: the link of this SM's port was lost".into(),
        };
        match notice {
            ElectionNotice::SecondMasterTimedOut => error!(target: "system", code = "8302", "{sentence}"),
            ElectionNotice::MasterNotResponding(_)
            | ElectionNotice::MasterHidden
            | ElectionNotice::TakesOver { skipped: Some(_) }
            | ElectionNotice::SecondMasterFound(_)
            | ElectionNotice::Resumes { backoff: Some(_), .. } => warn!("{sentence}"),
            _ => info!("{sentence}"),
        }
        // These notices do not change the role, and no later notice says when they have ceased to be true.
        if !matches!(
            notice,
            ElectionNotice::MasterNotResponding(_) | ElectionNotice::MasterHidden | ElectionNotice::StepsForward
        ) {
            self.reason = sentence;
        }
    }

    /// The sentence that explains the SM's current role.
    pub(crate) fn reason(&self) -> &str {
        &self.reason
    }

    /// Reports a peer with another SM_Key once, and again only after its key has matched ours in between.
    pub(crate) fn report_sm_key(&mut self, guid: Guid, description: &PeerDescription, shares_key: bool) {
        if shares_key {
            self.reported.remove(&Report::OtherKey(guid));
        } else if self.record_once(Report::OtherKey(guid)) {
            let peer = describe(guid, Some(description));
            error!(target: "system", code = "2F18", "Found remote SM ({peer}) with non-matching sm_key. It will not be handed the subnet");
        }
    }

    pub(crate) fn report_disallowed(&mut self, guid: Guid, description: &PeerDescription) {
        if self.record_once(Report::Disallowed(guid)) {
            let peer = identify(guid, Some(description));
            error!(target: "system", code = "8303", "Ignoring {peer}: it is not in allowed_sm_guids");
        }
    }

    pub(crate) fn report_refusal(
        &mut self,
        sender: Guid,
        description: Option<&PeerDescription>,
        control: SmControl,
        refusal: SetRefusal,
        now: Moment,
    ) {
        let line = format!("Refused SMInfo {} from {}: {refusal}", upper(control), identify(sender, description));
        // The ACKNOWLEDGE of our own handover may arrive after we have left the state that accepts it.
        if now < self.next_refusal || (control, refusal) == (SmControl::Acknowledge, SetRefusal::Illegal) {
            return debug!("{line}");
        }
        self.next_refusal = now + BETWEEN_REFUSALS;
        warn!("{line}");
    }

    /// Records the report, and returns whether it is the first of its kind for that peer.
    fn record_once(&mut self, report: Report) -> bool {
        let is_new = self.reported.insert(report);
        if self.reported.len() > MAX_REPORTS {
            self.reported.pop_first();
        }
        is_new
    }
}

fn explain(loss: MasterLoss, absence: Absence) -> &'static str {
    match (loss, absence) {
        (MasterLoss::Vanished, Absence::Unreachable) => "no path leads to its port",
        (MasterLoss::Vanished, Absence::NoIsSm) => "its port no longer has IsSM",
        (MasterLoss::Exited, _) => "no SM is behind its port",
        (MasterLoss::NotResponding, _) => "its port has IsSM, but it has stopped answering",
        (MasterLoss::Stuck, _) => "it answers, but its ActCount stands still",
        (MasterLoss::SteppedDown, _) => "it has stepped down",
        (MasterLoss::Disallowed, _) => "it is not in allowed_sm_guids",
    }
}

/// As [`identify`], with the peer's state and priority if they are known.
fn describe(guid: Guid, description: Option<&PeerDescription>) -> String {
    match description {
        Some(PeerDescription { name, info: Some(info), .. }) => {
            format!("the {} SM with GUID {guid} and priority {} on {name}", upper(info.state()), info.priority())
        }
        _ => identify(guid, description),
    }
}

fn identify(guid: Guid, description: Option<&PeerDescription>) -> String {
    match description {
        Some(PeerDescription { name, .. }) => format!("the SM with GUID {guid} on {name}"),
        None => format!("a sender with GUID {guid}"),
    }
}

fn upper(word: impl ToString) -> String {
    word.to_string().to_uppercase()
}
