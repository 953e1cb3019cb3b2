//! The LID manager. A changed LID breaks a port's connections, so every rule here is about not changing one.

mod cache;
mod space;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use weft_mad::{Guid, Lid, LidRange, Lmc};

pub use cache::{Damage, LidCache, LidChanges};
use space::FreeLids;
pub(crate) use space::LidSet;

/// An end port that needs LIDs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Applicant {
    pub guid: Guid,
    pub lmc: Lmc,
    /// The base LID in its PortInfo, which may be anything.
    pub found: Lid,
    /// Whether traffic may depend on `found`.
    pub in_use: bool,
}

/// Whom to believe where the fabric and `guid2lid` differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precedence {
    Fabric,
    /// `-x`
    File,
    /// `-r`: the first assignment believes neither.
    Neither,
}

/// The reasons for which a port can ask for a particular LID, strongest first.
#[derive(Clone, Copy, Debug)]
enum Claim {
    /// We gave it, and the port has not left since.
    Held,
    FileFirst,
    FoundAndRemembered,
    FoundInUse,
    /// An idle port's LID may be a leftover from another subnet, so it yields to a LID kept for another port.
    FoundUnreserved,
    Remembered,
}

#[derive(Debug)]
pub(crate) struct LidManager {
    precedence: Precedence,
    /// Every port's last LIDs, absent ports included.
    remembered: BTreeMap<Guid, LidRange>,
    held: BTreeMap<Guid, LidRange>,
    /// What we have stored ourselves. Other entries of the file may be another subnet's, and are never removed.
    stored: BTreeMap<Guid, LidRange>,
}

impl LidManager {
    pub fn new(file: LidCache, precedence: Precedence) -> Self {
        let remembered = if precedence == Precedence::Neither { BTreeMap::new() } else { file.0 };
        Self { precedence, remembered, held: BTreeMap::new(), stored: BTreeMap::new() }
    }

    /// The LIDs of a port in the last assignment.
    pub fn lids_of(&self, port: Guid) -> Option<LidRange> {
        self.held.get(&port).copied()
    }

    pub fn highest_held(&self) -> Lid {
        self.held.values().map(|lids| lids.last()).max().unwrap_or_default()
    }

    /// Gives out LIDs up to `limit`; an applicant gets none only if no room is left. Earlier applicants win ties.
    /// Returns what to store.
    pub fn assign(&mut self, applicants: &[Applicant], limit: Lid) -> LidChanges {
        let reserved: LidSet = self.remembered.values().copied().collect();
        let mut taken = LidSet::default();
        let mut granted: Vec<Option<LidRange>> = vec![None; applicants.len()];
        for &claim in self.claims() {
            for (applicant, grant) in applicants.iter().zip(&mut granted).filter(|(_, grant)| grant.is_none()) {
                *grant =
                    self.claimed(claim, applicant, &reserved).filter(|&lids| lids.last() <= limit && taken.claim(lids));
            }
        }
        // The LIDs of absent ports are used only when there are no others.
        for avoided in [&reserved, &LidSet::default()] {
            let mut free = FreeLids::up_to(limit);
            for (applicant, grant) in applicants.iter().zip(&mut granted).filter(|(_, grant)| grant.is_none()) {
                *grant = free.first(applicant.lmc, |lids| !avoided.overlaps(lids) && taken.claim(lids));
            }
        }
        self.held =
            applicants.iter().zip(granted).filter_map(|(applicant, lids)| Some((applicant.guid, lids?))).collect();
        if self.precedence == Precedence::Neither {
            self.precedence = Precedence::Fabric;
        }
        self.remember(&taken)
    }

    /// Takes the LIDs that another master has given as our own assignment. Returns what to store.
    pub fn witness(&mut self, found: impl Iterator<Item = (Guid, LidRange)>) -> LidChanges {
        self.held = found.collect();
        self.remember(&self.held.values().copied().collect())
    }

    fn claims(&self) -> &'static [Claim] {
        use Claim::*;
        match self.precedence {
            Precedence::Fabric => &[Held, FoundAndRemembered, FoundInUse, FoundUnreserved, Remembered],
            Precedence::File => &[Held, FoundAndRemembered, FileFirst, FoundInUse, FoundUnreserved],
            Precedence::Neither => &[],
        }
    }

    fn claimed(&self, claim: Claim, applicant: &Applicant, reserved: &LidSet) -> Option<LidRange> {
        let from = |lids: Option<&LidRange>| LidRange::new(lids?.base(), applicant.lmc);
        let found = LidRange::new(applicant.found, applicant.lmc);
        match claim {
            Claim::Held => from(self.held.get(&applicant.guid)),
            Claim::FileFirst | Claim::Remembered => from(self.remembered.get(&applicant.guid)),
            Claim::FoundAndRemembered => found.filter(|_| found == from(self.remembered.get(&applicant.guid))),
            Claim::FoundInUse => found.filter(|_| applicant.in_use),
            Claim::FoundUnreserved => found.filter(|&lids| !reserved.overlaps(lids)),
        }
    }

    fn remember(&mut self, taken: &LidSet) -> LidChanges {
        let displaced = |guid: &Guid, lids: &mut LidRange| taken.overlaps(*lids) && !self.held.contains_key(guid);
        self.remembered.retain(|guid, lids| !displaced(guid, lids));
        let mut changes: LidChanges = self.stored.extract_if(.., displaced).map(|(guid, _)| (guid, None)).collect();
        for (&guid, &lids) in &self.held {
            if self.stored.insert(guid, lids) != Some(lids) {
                self.remembered.insert(guid, lids);
                changes.insert(guid, Some(lids));
            }
        }
        changes
    }
}
