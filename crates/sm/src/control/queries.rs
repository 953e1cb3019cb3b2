//! Holds the operator's queries until the sweep takes them.

use weft_mad::Moment;

use super::Control;
use crate::sweep_query::SweepQuery;

/// The control socket has at most this many clients.
const MAX_QUERIES: usize = 16;

impl Control {
    pub fn query_sweep(&mut self, query: SweepQuery, now: Moment) {
        if self.epoch().is_some() && self.queries.len() < MAX_QUERIES {
            self.queries.push(query);
            self.note_sa_changes(now);
        }
    }

    pub(crate) fn take_queries(&mut self) -> Vec<SweepQuery> {
        std::mem::take(&mut self.queries)
    }
}
