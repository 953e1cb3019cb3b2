//! Logs refused and dropped requests. Hosts repeat their requests, so the lines are rate-limited.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tracing::{debug, error, info, warn};
use weft_mad::{Gid, Guid, Method, Moment, Status};
use weft_text::counted;

use crate::refusal::{LogTopic, Refusal};
use crate::registry::is_broadcast;
use crate::request::context::Context;

const PERIOD: Duration = Duration::from_secs(60);
const LINES_PER_PORT: usize = 5;
const LINES: usize = 100;
/// Long enough for an operator who comes some time after the failed query.
const UNKNOWN_GID_RETENTION: Duration = Duration::from_secs(600);
const MAX_UNKNOWN_GIDS: usize = 256;
/// IPoIB repeats a refused join every 16 s at the longest, so a fault that lasts is seen again within this time.
const REGISTRATION_RETENTION: Duration = Duration::from_secs(300);
const MAX_REGISTRATIONS: usize = 1024;

/// A join or another registration that the SA has refused.
#[derive(Clone, Debug)]
pub struct RefusedRegistration {
    /// The port GUID of the requester.
    pub port: Guid,
    /// The group, if the request was a join.
    pub mgid: Option<Gid>,
    pub cause: String,
    pub(super) time: Moment,
}

#[derive(Debug, Default)]
pub(crate) struct RefusalLog {
    period_end: Moment,
    logged: BTreeMap<Guid, BTreeSet<(LogTopic, Status)>>,
    lines: usize,
    unlogged: u64,
    overflowed: u64,
    /// The GIDs with our prefix to which there was no path, each with its last requester and the time of that request.
    unknown_gids: BTreeMap<Gid, (Guid, Moment)>,
    /// The last refusal for each port and topic.
    registrations: BTreeMap<(Guid, LogTopic), RefusedRegistration>,
}

impl RefusalLog {
    pub(crate) fn record(&mut self, context: &Context<'_>, refusal: &Refusal) {
        let Refusal { status, cause, log_topic } = refusal;
        let host = context.subnet.name(context.requester);
        let method = context.method();
        let attribute = context.header.attribute();
        self.note_registration(context, refusal);
        let topic = match *log_topic {
            Some(topic) => self.admits(context, topic, *status).then_some(topic),
            None => None,
        };
        match topic {
            Some(LogTopic::Join { mgid }) => {
                let code = if *status == Status::INSUFFICIENT_COMPONENTS { "1B11" } else { "1B12" };
                let group = if mgid == Gid::ZERO { "a new group".to_owned() } else { mgid.to_string() };
                error!(code = code, "Refused the join of {host} to {group}: {cause}");
            }
            Some(LogTopic::Path { dgid }) => {
                info!("No path from {host} to {dgid}: {cause}");
                self.note_unknown_gid(context, dgid);
            }
            Some(LogTopic::Other) => error!(code = "8201", "Refused {method}({attribute}) from {host}: {cause}"),
            None => debug!("Answered {method}({attribute}) from {host} with status {status}: {cause}"),
        }
    }

    pub(crate) fn note_overflow(&mut self, now: Moment) {
        self.begin(now);
        self.overflowed += 1;
    }

    pub(crate) fn tick(&mut self, now: Moment) {
        if now < self.period_end {
            return;
        }
        let Self { unlogged, overflowed, .. } = *self;
        let Self { unknown_gids, mut registrations, .. } = std::mem::take(self);
        registrations.retain(|_, refused| now < refused.time + REGISTRATION_RETENTION);
        *self = Self { unknown_gids, registrations, ..Self::default() };
        let seconds = PERIOD.as_secs();
        if unlogged > 0 {
            info!("Refused {} in {seconds} s without logging", counted(unlogged, "more SA request"));
        }
        if overflowed > 0 {
            warn!("Dropped {} in {seconds} s under load; hosts will resend", counted(overflowed, "SA request"));
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        (self.unlogged + self.overflowed > 0).then_some(self.period_end)
    }

    pub(crate) fn unknown_gids(&self, now: Moment) -> Vec<(Gid, Guid)> {
        let recent = self.unknown_gids.iter().filter(|(_, (_, asked))| now < *asked + UNKNOWN_GID_RETENTION);
        recent.map(|(&gid, &(requester, _))| (gid, requester)).collect()
    }

    pub(crate) fn registrations(&self, now: Moment) -> Vec<RefusedRegistration> {
        self.registrations.values().filter(|refused| now < refused.time + REGISTRATION_RETENTION).cloned().collect()
    }

    /// Hosts often ask to send to a group that nobody has created, and only a broadcast group has to exist.
    fn note_registration(&mut self, context: &Context<'_>, Refusal { status, cause, log_topic }: &Refusal) {
        let (topic, mgid) = match *log_topic {
            Some(topic @ LogTopic::Join { mgid })
                if *status != Status::INSUFFICIENT_COMPONENTS || is_broadcast(mgid) =>
            {
                (topic, Some(mgid))
            }
            Some(topic @ LogTopic::Other) if *status == Status::NO_RESOURCES && context.method() == Method::Set => {
                (topic, None)
            }
            _ => return,
        };
        let port = context.requester.guid;
        let of_port = self.registrations.range((port, LogTopic::Join { mgid: Gid::ZERO })..=(port, LogTopic::Other));
        let has_room = of_port.count() < LINES_PER_PORT && self.registrations.len() < MAX_REGISTRATIONS;
        if has_room || self.registrations.contains_key(&(port, topic)) {
            self.registrations
                .insert((port, topic), RefusedRegistration { port, mgid, cause: cause.clone(), time: context.now });
        }
    }

    fn note_unknown_gid(&mut self, Context { subnet, requester, now, .. }: &Context<'_>, gid: Gid) {
        if subnet.is_local(gid) && subnet.by_guid(gid.guid()).is_none() {
            self.unknown_gids.insert(gid, (requester.guid, *now));
        }
        if self.unknown_gids.len() > MAX_UNKNOWN_GIDS
            && let Some((&oldest, _)) = self.unknown_gids.iter().min_by_key(|(_, (_, asked))| *asked)
        {
            self.unknown_gids.remove(&oldest);
        }
    }

    fn begin(&mut self, now: Moment) {
        self.tick(now);
        if self.period_end <= now {
            self.period_end = now + PERIOD;
        }
    }

    /// Counts the refusal, and returns whether to log it. A port gets one line for each topic and status in a period.
    fn admits(&mut self, context: &Context<'_>, log_topic: LogTopic, status: Status) -> bool {
        self.begin(context.now);
        if self.lines < LINES {
            let logged = self.logged.entry(context.requester.guid).or_default();
            if logged.len() < LINES_PER_PORT && !logged.contains(&(log_topic, status)) {
                logged.insert((log_topic, status));
                self.lines += 1;
                return true;
            }
        }
        self.unlogged += 1;
        false
    }
}
