//! The keys of the records that have changed lately. Standbys and files each follow it at their own pace.

use std::collections::VecDeque;

use weft_mad::{Gid, Guid};

use super::ServiceIdentity;
use crate::limits::JOURNAL_KEYS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RecordKey {
    /// The port's GUID, and the index in its GUID table.
    Alias(Guid, u16),
    Group(Gid),
    /// The MGID, and the GUID in the member's PortGID.
    Member(Gid, Guid),
    Service(ServiceIdentity),
    /// The subscriber's port GUID, and the number of its InformInfoRecord.
    Subscription(Guid, u16),
    DepartedPort(Guid),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    keys: VecDeque<RecordKey>,
    /// How many changes there have ever been.
    end: u64,
}

impl Journal {
    pub(super) fn note(&mut self, key: RecordKey) {
        if self.keys.len() == JOURNAL_KEYS {
            self.keys.pop_front();
        }
        self.keys.push_back(key);
        self.end += 1;
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// The keys from an earlier [`Self::end`] on. `None` if some of them have been dropped.
    pub(super) fn since(&self, position: u64) -> Option<impl Iterator<Item = RecordKey>> {
        let count = usize::try_from(self.end.checked_sub(position)?).ok()?;
        Some(self.keys.range(self.keys.len().checked_sub(count)?..).copied())
    }
}
