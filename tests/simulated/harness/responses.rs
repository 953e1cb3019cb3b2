//! What an SM process has received in answer to its SMPs, and so what it can know of the other SMs.

use std::collections::VecDeque;
use std::time::Duration;

use weft_mad::transport::Incoming;
use weft_mad::{AttributeId, Guid, Method, Moment, SmInfo, Smp, Status};

/// Older responses are dropped.
const KEPT_FOR: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Responses {
    sm_infos: VecDeque<(Moment, SmInfo)>,
    /// When an SMP timed out, or was answered with "busy".
    failures: VecDeque<(Moment, ())>,
}

impl Responses {
    pub(super) fn note(&mut self, incoming: &Incoming, now: Moment) {
        let Incoming::Mad { mad, .. } = incoming else { return push(&mut self.failures, now, ()) };
        let Ok(smp) = Smp::decode(mad) else { return };
        let header = smp.header();
        if header.status() == Status::BUSY {
            push(&mut self.failures, now, ());
        } else if (header.method(), header.attribute(), header.status())
            == (Method::GetResp, AttributeId::SmInfo, Status::OK)
        {
            push(&mut self.sm_infos, now, smp.attribute());
        }
    }

    /// The SMInfos that had come from the SM on the port `guid` by `moment`, the latest first.
    pub(crate) fn sm_infos(&self, guid: Guid, moment: Moment) -> impl Iterator<Item = (Moment, SmInfo)> {
        self.sm_infos.iter().rev().copied().filter(move |(at, info)| *at <= moment && info.guid() == guid)
    }

    /// When the last SMP had failed, as of `moment`.
    pub(crate) fn last_failure(&self, moment: Moment) -> Option<Moment> {
        self.failures.iter().rev().map(|&(at, ())| at).find(|&at| at <= moment)
    }
}

fn push<T>(queue: &mut VecDeque<(Moment, T)>, now: Moment, item: T) {
    while queue.front().is_some_and(|&(at, _)| now - at > KEPT_FOR) {
        queue.pop_front();
    }
    queue.push_back((now, item));
}
