//! The LID manager. A changed LID breaks a port's connections, so every rule here is about not changing one.

mod cache;
mod space;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::BTreeMap;

pub use cache::{Damage, LidCache, LidChanges};
use space::FreeLids;
pub(crate) use space::LidSet;
use weft_mad::{Guid, Lid, LidRange, Lmc};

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

impl Claim {
    fn lids(
        self,
        applicant: &Applicant,
        held: Option<LidRange>,
        remembered: Option<LidRange>,
        is_reserved: impl Fn(LidRange) -> bool,
    ) -> Option<LidRange> {
        let from = |lids: Option<LidRange>| LidRange::new(lids?.base(), applicant.lmc);
        let found = LidRange::new(applicant.found, applicant.lmc);
        match self {
            Self::Held => from(held),
            Self::FileFirst | Self::Remembered => from(remembered),
            Self::FoundAndRemembered => found.filter(|_| found == from(remembered)),
            Self::FoundInUse => found.filter(|_| applicant.in_use),
            Self::FoundUnreserved => found.filter(|&lids| !is_reserved(lids)),
        }
    }
}

#[derive(Debug)]
pub(crate) struct LidManager {
    precedence: Precedence,
    /// Every port's last LIDs, absent ports included.
    remembered: BTreeMap<Guid, LidRange>,
    held: BTreeMap<Guid, LidRange>,
    /// The LIDs in `held`.
    taken: LidSet,
    /// What we have stored ourselves. Other entries of the file may be another subnet's, and are never removed.
    stored: BTreeMap<Guid, LidRange>,
    grants: u64,
}

impl LidManager {
    pub fn new(file: LidCache, precedence: Precedence) -> Self {
        let remembered = if precedence == Precedence::Neither { BTreeMap::new() } else { file.0 };
        Self {
            precedence,
            remembered,
            held: BTreeMap::new(),
            taken: LidSet::default(),
            stored: BTreeMap::new(),
            grants: 0,
        }
    }

    /// The LIDs of a port in the last assignment.
    pub fn lids_of(&self, port: Guid) -> Option<LidRange> {
        self.held.get(&port).copied()
    }

    pub fn highest_held(&self) -> Lid {
        self.taken.highest().unwrap_or_default()
    }

    /// How often a port has got other LIDs than it had last time.
    pub fn grants(&self) -> u64 {
        self.grants
    }

    /// Gives out LIDs up to `limit`; an applicant gets none only if no room is left. Earlier applicants win ties. A port
    /// that neither applies nor has `departed` keeps its LIDs. Returns what to store.
    pub fn assign(&mut self, applicants: &[Applicant], departed: &[Guid], limit: Lid) -> LidChanges {
        let former: Vec<_> = applicants.iter().map(|applicant| self.release(applicant.guid)).collect();
        departed.iter().for_each(|&port| _ = self.release(port));
        let (claims, remembered, taken) = (self.claims(), &self.remembered, &mut self.taken);
        // A port that comes back does not need it.
        let reserved = LazyCell::new(|| remembered.values().copied().collect::<LidSet>());
        let mut granted: Vec<Option<LidRange>> = vec![None; applicants.len()];
        for &claim in claims {
            for (at, applicant) in applicants.iter().enumerate() {
                granted[at] = granted[at].or_else(|| {
                    let last = remembered.get(&applicant.guid).copied();
                    let claimed = claim.lids(applicant, former[at], last, |lids| reserved.overlaps(lids));
                    claimed.filter(|&lids| lids.last() <= limit && taken.claim(lids))
                });
            }
        }
        // The LIDs of absent ports are used only when there are no others.
        for avoids_reserved in [true, false] {
            let mut free = FreeLids::up_to(limit);
            for (applicant, grant) in applicants.iter().zip(&mut granted).filter(|(_, grant)| grant.is_none()) {
                *grant = free
                    .first(applicant.lmc, |lids| !(avoids_reserved && reserved.overlaps(lids)) && taken.claim(lids));
            }
        }
        if self.precedence == Precedence::Neither {
            self.precedence = Precedence::Fabric;
        }
        let mut granted: Vec<_> =
            applicants.iter().zip(granted).filter_map(|(it, lids)| Some((it.guid, lids?))).collect();
        self.held.extend(granted.iter().copied());
        granted.retain(|(port, lids)| self.stored.get(port) != Some(lids));
        if granted.is_empty() { LidChanges::new() } else { self.remember(&granted) }
    }

    /// Takes the LIDs that another master has given as our own assignment. Returns what to store.
    pub fn witness(&mut self, found: impl Iterator<Item = (Guid, LidRange)>) -> LidChanges {
        self.held = found.collect();
        self.taken = self.held.values().copied().collect();
        self.remember(&Vec::from_iter(self.held.iter().map(|(&port, &lids)| (port, lids))))
    }

    fn release(&mut self, port: Guid) -> Option<LidRange> {
        self.held.remove(&port).inspect(|&lids| self.taken.remove(lids))
    }

    fn claims(&self) -> &'static [Claim] {
        use Claim::*;
        match self.precedence {
            Precedence::Fabric => &[Held, FoundAndRemembered, FoundInUse, FoundUnreserved, Remembered],
            Precedence::File => &[Held, FoundAndRemembered, FileFirst, FoundInUse, FoundUnreserved],
            Precedence::Neither => &[],
        }
    }

    fn remember(&mut self, granted: &[(Guid, LidRange)]) -> LidChanges {
        let taken: LidSet = granted.iter().map(|&(_, lids)| lids).collect();
        let displaced = |guid: &Guid, lids: &mut LidRange| taken.overlaps(*lids) && !self.held.contains_key(guid);
        self.remembered.retain(|guid, lids| !displaced(guid, lids));
        let mut changes: LidChanges = self.stored.extract_if(.., displaced).map(|(guid, _)| (guid, None)).collect();
        for &(guid, lids) in granted {
            if self.stored.insert(guid, lids) != Some(lids) {
                self.remembered.insert(guid, lids);
                self.grants += 1;
                changes.insert(guid, Some(lids));
            }
        }
        changes
    }
}
