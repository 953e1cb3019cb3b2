//! The log's lines about refused requests. Hosts repeat themselves, so the lines are rationed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tracing::{debug, error, info, warn};
use weft_mad::{Gid, Guid, Moment, Status};

use crate::context::Context;
use crate::refusal::{Complaint, Refusal};

const PERIOD: Duration = Duration::from_secs(60);
const LINES_PER_PORT: usize = 5;
const LINES: usize = 100;
/// For the operator, who may come some time after the trouble.
const STRANGER_MEMORY: Duration = Duration::from_secs(600);
const STRANGERS: usize = 256;

#[derive(Debug, Default)]
pub struct Complaints {
    period_end: Moment,
    logged: BTreeMap<Guid, BTreeSet<(Complaint, Status)>>,
    lines: usize,
    unlogged: u64,
    overflowed: u64,
    /// The GIDs with our prefix to which there was no path, each with who last asked, and when.
    strangers: BTreeMap<Gid, (Guid, Moment)>,
}

impl Complaints {
    pub fn record(&mut self, context: &Context<'_>, refusal: &Refusal) {
        let Refusal { status, cause, complaint } = refusal;
        let host = context.subnet.name(context.requester);
        let (method, attribute) = (context.header.common().method(), context.header.attribute());
        match complaint.filter(|&complaint| self.admits(context, complaint, *status)) {
            Some(Complaint::Join { mgid }) => {
                let code = if *status == Status::INSUFFICIENT_COMPONENTS { "1B11" } else { "1B12" };
                let group = if mgid == Gid::ZERO { "a new group".to_owned() } else { mgid.to_string() };
                error!(code = code, "Refused the join of {host} to {group}: {cause}");
            }
            Some(Complaint::Path { dgid }) => {
                info!("No path from {host} to {dgid}: {cause}");
                self.note_stranger(context, dgid);
            }
            Some(Complaint::Other) => error!(code = "8201", "Refused {method}({attribute}) from {host}: {cause}"),
            None => debug!("Answered {method}({attribute}) from {host} with status {status}: {cause}"),
        }
    }

    pub fn note_overflow(&mut self, now: Moment) {
        self.begin(now);
        self.overflowed += 1;
    }

    pub fn tick(&mut self, now: Moment) {
        if now < self.period_end {
            return;
        }
        let Self { unlogged, overflowed, .. } = *self;
        *self = Self { strangers: std::mem::take(&mut self.strangers), ..Self::default() };
        let seconds = PERIOD.as_secs();
        if unlogged > 0 {
            info!("{unlogged} more SA requests in {seconds} s were refused but not logged");
        }
        if overflowed > 0 {
            warn!(
                "{overflowed} SA requests in {seconds} s were dropped under load, and left for their hosts to resend"
            );
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        (self.unlogged + self.overflowed > 0).then_some(self.period_end)
    }

    pub fn strangers(&self, now: Moment) -> Vec<(Gid, Guid)> {
        let recent = self.strangers.iter().filter(|(_, (_, asked))| now < *asked + STRANGER_MEMORY);
        recent.map(|(&gid, &(requester, _))| (gid, requester)).collect()
    }

    fn note_stranger(&mut self, Context { subnet, requester, now, .. }: &Context<'_>, gid: Gid) {
        if subnet.is_local(gid) && subnet.by_guid(gid.guid()).is_none() {
            self.strangers.insert(gid, (requester.guid, *now));
        }
        let oldest = self.strangers.iter().min_by_key(|(_, (_, asked))| *asked).map(|(&gid, _)| gid);
        if let Some(oldest) = oldest.filter(|_| self.strangers.len() > STRANGERS) {
            self.strangers.remove(&oldest);
        }
    }

    fn begin(&mut self, now: Moment) {
        self.tick(now);
        if self.period_end <= now {
            self.period_end = now + PERIOD;
        }
    }

    fn admits(&mut self, context: &Context<'_>, complaint: Complaint, status: Status) -> bool {
        self.begin(context.now);
        let is_admitted = self.lines < LINES && {
            let of_port = self.logged.entry(context.requester.guid).or_default();
            of_port.len() < LINES_PER_PORT && of_port.insert((complaint, status))
        };
        self.lines += usize::from(is_admitted);
        self.unlogged += u64::from(!is_admitted);
        is_admitted
    }
}
