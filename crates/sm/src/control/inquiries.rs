//! Holds the operator's inquiries until the sweep comes for them.

use weft_mad::Moment;

use super::Control;
use crate::inquiry::Inquiry;

/// As many as the control socket has clients.
const MAX_INQUIRIES: usize = 16;

impl Control {
    pub fn inquire(&mut self, inquiry: Inquiry, now: Moment) {
        if self.epoch().is_some() && self.inquiries.len() < MAX_INQUIRIES {
            self.inquiries.push(inquiry);
            self.note_demands(now);
        }
    }

    pub(crate) fn take_inquiries(&mut self) -> Vec<Inquiry> {
        std::mem::take(&mut self.inquiries)
    }
}
