//! Tells the log who is master and why.

use std::collections::BTreeSet;
use std::time::Duration;

use tracing::{debug, error, info, warn};
use weft_election::{Loss, News, Refusal, Timers};
use weft_mad::{Guid, Moment, SmControl, SmInfo, SmState};

/// Anyone can send a Set that we refuse.
const BETWEEN_REFUSALS: Duration = Duration::from_secs(10);
/// Beyond this many, the oldest report may be repeated.
const REMEMBERED_REPORTS: usize = 65_536;

/// What can be said of a peer.
#[derive(Clone, Debug, Default)]
pub struct Portrait {
    /// Its port's.
    pub name: String,
    /// Its last answer.
    pub info: Option<SmInfo>,
    /// Why it would be missing from the last roster.
    pub absence: Absence,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Absence {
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
pub struct Narrator {
    reported: BTreeSet<Report>,
    last_news: Option<News>,
    reason: String,
    next_refusal: Moment,
}

impl Narrator {
    pub fn new(state: SmState) -> Self {
        let mut reason = "Looking at the subnet and its managers, as at every start";
        if state == SmState::NotActive {
            reason = "Doing nothing until a master or the sminfo tool sends STANDBY: sm_inactive is set";
            info!("{reason}");
        }
        Self::announce(state);
        Self { reported: BTreeSet::new(), last_news: None, reason: reason.into(), next_refusal: Moment::START }
    }

    pub fn announce(state: SmState) {
        info!(target: "system", "Entering {} state", upper(state));
    }

    pub fn tell<'a>(
        &mut self,
        news: News,
        own: &SmInfo,
        timers: &Timers,
        portrait: impl Fn(Guid) -> Option<&'a Portrait>,
    ) {
        if self.last_news.replace(news) == Some(news) && matches!(news, News::MasterSilent(_) | News::Offered(_)) {
            return;
        }
        let peer = |guid| describe(guid, portrait(guid));
        let this = format!("This manager (GUID {}, priority {})", own.guid(), own.priority());
        let patience = timers.patience.duration().as_secs_f64();
        let named = |guid| identify(guid, portrait(guid));
        let sentence = match news {
            News::Follows(master) => format!("Standing by for {}", peer(master)),
            News::Defers(contender) => {
                format!("Standing by for {}: there is no master, and it is better", peer(contender))
            }
            News::MasterLost(master, loss) => {
                let absence = portrait(master).map(|portrait| portrait.absence).unwrap_or_default();
                format!("No longer led by {}: {}", named(master), explain(loss, absence))
            }
            News::MasterSilent(master) => format!(
                "A master seems to be at {}, but does not answer SMInfo; writing nothing for up to {patience} s",
                portrait(master).map_or("a port", |portrait| &portrait.name)
            ),
            News::MasterHidden => format!(
                "A master seems to be on a node that cannot be read, and does not answer SMInfo; \
                 writing nothing for up to {patience} s"
            ),
            News::TakesOver { passed_over: None } => {
                format!("{this} becomes master: the subnet has no master, and no better manager is about to take it")
            }
            News::TakesOver { passed_over: Some(better) } => {
                format!("{this} becomes master: the subnet has no master, and {} has not taken it", peer(better))
            }
            News::Contested(rival) => format!("Writing nothing until a second master steps down: {}", peer(rival)),
            News::ContestOutlasted => {
                format!("A second master has not stepped down in {patience} s; writing in spite of it")
            }
            News::ContestEnded => format!("{this} is the only master again"),
            News::YieldsTo(master) => format!("Standing by for {}: of two masters, it is the better", peer(master)),
            News::HandsOver(heir) => {
                format!("Handing over to {}: it has a higher priority or a lower GUID", peer(heir))
            }
            News::StepsAside(heir) => {
                format!("Handing over to {}: by order, and this manager stands aside", peer(heir))
            }
            News::StepsForward => format!("{this} no longer stands aside"),
            News::Offered(sender) => format!("Discovering the subnet again: {} has handed over", named(sender)),
            News::Resumes { heir, disgrace: None } => format!("{this} is master again until {} stands by", named(heir)),
            News::Resumes { heir, disgrace: Some(disgrace) } => format!(
                "{this} is master again: {} did not take up the handover, and gets no other for {} s",
                named(heir),
                disgrace.duration().as_secs()
            ),
            News::Leaves { heir: Some(heir) } => format!("Handing over to {}: this manager is leaving", peer(heir)),
            News::Leaves { heir: None } => "Leaving without a handover: no other manager can take the subnet".into(),
            News::Obeys { sender, control: SmControl::Handover } => {
                format!("{this} becomes master: {} has handed over", named(sender))
            }
            News::Obeys { sender, control } => format!("Obeying {} from {}", upper(control), named(sender)),
            News::Activated => "Taking part in the election: sm_inactive is no longer set".into(),
            News::LinkLost => "Looking at the subnet again: the link of this manager's port was lost".into(),
        };
        match news {
            News::ContestOutlasted => error!(target: "system", code = "8302", "{sentence}"),
            News::MasterSilent(_)
            | News::MasterHidden
            | News::TakesOver { passed_over: Some(_) }
            | News::Contested(_)
            | News::Resumes { disgrace: Some(_), .. } => warn!("{sentence}"),
            _ => info!("{sentence}"),
        }
        // These leave the role as it is, and nothing says when they have ceased to be true.
        if !matches!(news, News::MasterSilent(_) | News::MasterHidden | News::StepsForward) {
            self.reason = sentence;
        }
    }

    /// Why the manager has its role.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Once for each peer, until its key is ours again.
    pub fn note_key(&mut self, guid: Guid, portrait: &Portrait, shares_key: bool) {
        if shares_key {
            self.reported.remove(&Report::OtherKey(guid));
        } else if self.is_news(Report::OtherKey(guid)) {
            let peer = describe(guid, Some(portrait));
            error!(target: "system", code = "2F18", "Found remote SM ({peer}) with non-matching sm_key. It will not be handed the subnet");
        }
    }

    pub fn report_disallowed(&mut self, guid: Guid, portrait: &Portrait) {
        if self.is_news(Report::Disallowed(guid)) {
            let peer = identify(guid, Some(portrait));
            error!(target: "system", code = "8303", "Ignoring {peer}: it is not in allowed_sm_guids");
        }
    }

    pub fn report_refusal(
        &mut self,
        sender: Guid,
        portrait: Option<&Portrait>,
        control: SmControl,
        refusal: Refusal,
        now: Moment,
    ) {
        let line = format!("Refused SMInfo {} from {}: {refusal}", upper(control), identify(sender, portrait));
        // The acknowledgement of our own handover may come after we have moved on.
        if now < self.next_refusal || (control, refusal) == (SmControl::Acknowledge, Refusal::Illegal) {
            return debug!("{line}");
        }
        self.next_refusal = now + BETWEEN_REFUSALS;
        warn!("{line}");
    }

    fn is_news(&mut self, report: Report) -> bool {
        let is_news = self.reported.insert(report);
        if self.reported.len() > REMEMBERED_REPORTS {
            self.reported.pop_first();
        }
        is_news
    }
}

fn explain(loss: Loss, absence: Absence) -> &'static str {
    match (loss, absence) {
        (Loss::Vanished, Absence::Unreachable) => "no path leads to its port",
        (Loss::Vanished, Absence::NoIsSm) => "its port no longer has IsSM",
        (Loss::Exited, _) => "no manager is behind its port",
        (Loss::Silent, _) => "its port has IsSM, but it has stopped answering",
        (Loss::Stuck, _) => "it answers, but its ActCount stands still",
        (Loss::SteppedDown, _) => "it has stepped down",
        (Loss::Disallowed, _) => "it is not in allowed_sm_guids",
    }
}

/// With its state and priority, if it has told them.
fn describe(guid: Guid, portrait: Option<&Portrait>) -> String {
    match portrait {
        Some(Portrait { name, info: Some(info), .. }) => {
            format!("the {} manager with GUID {guid} and priority {} on {name}", upper(info.state()), info.priority())
        }
        _ => identify(guid, portrait),
    }
}

fn identify(guid: Guid, portrait: Option<&Portrait>) -> String {
    match portrait {
        Some(Portrait { name, .. }) => format!("the manager with GUID {guid} on {name}"),
        None => format!("a sender with GUID {guid}"),
    }
}

fn upper(word: impl ToString) -> String {
    word.to_string().to_uppercase()
}
