//! Tracks how far the fabric has changed since its routes were fresh or reviewed, to tell when a review is due.

use std::fmt;

use super::Routes;

/// A review is due after this many changes of ISLs.
const MANY_ISL_CHANGES: usize = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Drift {
    /// The number of host ports when the routes were fresh or found, at the last review, and now.
    pub fresh_host_ports: u32,
    pub reviewed_host_ports: u32,
    pub host_ports: u32,
    /// Counted since the last review, or since all routes returned to their pre-failure ports.
    pub isl_changes: usize,
    /// These three are cleared by a review.
    pub has_other_isls: bool,
    pub has_new_isl: bool,
    /// The routes were found on the fabric, or left halfway to others.
    pub is_unreviewed: bool,
    /// The result of the last review.
    pub comparison: Option<Comparison>,
}

/// How much worse than fresh routes the routes in use must be before they are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Margin {
    Narrow,
    /// Leaves room for the repairs that an SM makes between two reviews, so that a restart does not undo them.
    Wide,
}

/// How routes that are clearly worse than fresh ones compare with those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// The load on the busiest ISL, and the same under fresh routes.
    pub busiest: u64,
    pub fresh_busiest: u64,
    /// The sum of the squared loads, where that of fresh routes is 100.
    pub squares_percent: u64,
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { busiest, fresh_busiest, squares_percent } = self;
        write!(f, "a load of {busiest} on the busiest ISL against {fresh_busiest}, ")?;
        write!(f, "and {squares_percent}% of the sum of squared loads")
    }
}

impl Drift {
    pub(crate) fn new(host_ports: u32) -> Self {
        Self { fresh_host_ports: host_ports, reviewed_host_ports: host_ports, host_ports, ..Self::default() }
    }
}

impl Routes {
    /// Whether these routes should be compared with fresh ones, by [`crate::review`].
    pub fn is_review_due(&self) -> bool {
        self.review_margin().is_some()
    }

    /// `None` if no review is due.
    pub(crate) fn review_margin(&self) -> Option<Margin> {
        let drift = self.history.as_ref()?.drift;
        let has_grown =
            drift.host_ports > drift.reviewed_host_ports && 100 * drift.host_ports >= 101 * drift.fresh_host_ports;
        if has_grown || drift.has_new_isl || drift.isl_changes >= MANY_ISL_CHANGES {
            return Some(Margin::Narrow);
        }
        let is_comparison_stale = drift.has_other_isls && (drift.comparison.is_some() || self.has_idle_isls());
        (drift.is_unreviewed || is_comparison_stale).then_some(Margin::Wide)
    }

    pub fn request_review(&mut self) {
        if let Some(history) = &mut self.history {
            history.drift.is_unreviewed = true;
        }
    }

    /// Notes a review after which these routes stay.
    pub fn note_review(&mut self, comparison: Option<Comparison>) {
        if let Some(history) = &mut self.history {
            let Drift { fresh_host_ports, host_ports, .. } = history.drift;
            history.drift = Drift { fresh_host_ports, comparison, ..Drift::new(host_ports) };
        }
    }

    /// `None` unless the last review found these routes clearly worse than fresh ones.
    pub fn comparison(&self) -> Option<Comparison> {
        self.history.as_ref()?.drift.comparison
    }
}
