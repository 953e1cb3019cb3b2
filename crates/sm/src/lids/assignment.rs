//! Assigns LIDs to end ports. A changed LID breaks a port's connections, so every rule here is about not changing one.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use weft_mad::{Guid, Lid, LidRange, Lmc};

use super::lid_set::{FreeLids, LidSet};
use super::{LidCache, LidChanges};

/// An end port that needs LIDs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LidRequest {
    pub guid: Guid,
    pub lmc: Lmc,
    /// The base LID in the port's PortInfo, which may be any value.
    pub found: Lid,
    /// Whether traffic may depend on `found`.
    pub in_use: bool,
}

/// Which source wins where the fabric and `guid2lid` differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precedence {
    Fabric,
    /// With `-x`, the file wins.
    File,
    /// With `-r`, the first assignment ignores both.
    Neither,
}

/// The reasons for which a port can ask for a particular LID, strongest first.
#[derive(Clone, Copy, Debug)]
enum Claim {
    /// This SM assigned the LID, and the port has not left since.
    Assigned,
    FileFirst,
    FoundAndRemembered,
    FoundInUse,
    /// An idle port's LID may be a leftover from another subnet, so it yields to another port's reservation.
    FoundUnreserved,
    Remembered,
}

impl Claim {
    fn lids(
        self,
        request: &LidRequest,
        assigned: Option<LidRange>,
        remembered: Option<LidRange>,
        is_reserved: impl Fn(LidRange) -> bool,
    ) -> Option<LidRange> {
        let from = |lids: Option<LidRange>| LidRange::new(lids?.base(), request.lmc);
        let found = LidRange::new(request.found, request.lmc);
        match self {
            Self::Assigned => from(assigned),
            Self::FileFirst | Self::Remembered => from(remembered),
            Self::FoundAndRemembered if found == from(remembered) => found,
            Self::FoundInUse if request.in_use => found,
            Self::FoundAndRemembered | Self::FoundInUse => None,
            Self::FoundUnreserved => found.filter(|&lids| !is_reserved(lids)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LidManager {
    precedence: Precedence,
    /// Every port's last LIDs, absent ports included.
    remembered: Arc<LidCache>,
    pub(super) assigned: BTreeMap<Guid, LidRange>,
    /// The LIDs in `assigned`.
    taken: LidSet,
    /// The entries that this SM has stored. Other entries of the file may be another subnet's, and are never removed.
    stored: BTreeMap<Guid, LidRange>,
    /// Endpoints that we do not know of may be using LIDs up to this one.
    pub(crate) reserved_top: Lid,
}

impl LidManager {
    pub(crate) fn new(file: LidCache, precedence: Precedence) -> Self {
        let remembered = if precedence == Precedence::Neither { Arc::default() } else { Arc::new(file) };
        Self {
            precedence,
            remembered,
            assigned: BTreeMap::new(),
            taken: LidSet::default(),
            stored: BTreeMap::new(),
            reserved_top: Lid::default(),
        }
    }

    /// The LIDs of a port in the last assignment.
    pub(crate) fn lids_of(&self, port: Guid) -> Option<LidRange> {
        self.assigned.get(&port).copied()
    }

    pub(crate) fn remembered(&self) -> &Arc<LidCache> {
        &self.remembered
    }

    pub(crate) fn highest_assigned(&self) -> Lid {
        self.taken.highest().unwrap_or_default()
    }

    /// Frees the LIDs that are remembered for a port, unless it has them now. Returns the change for `guid2lid`.
    pub(crate) fn forget(&mut self, port: Guid) -> Option<(Guid, Option<LidRange>)> {
        if self.assigned.contains_key(&port) {
            return None;
        }
        Arc::make_mut(&mut self.remembered).0.remove(&port);
        self.stored.remove(&port).map(|_| (port, None))
    }

    /// Assigns LIDs up to `limit`. A request gets none only if no room is left, and earlier requests win ties. A port
    /// that is in neither `requests` nor `departed` keeps its LIDs. Returns the changes to store in `guid2lid`.
    pub(crate) fn assign(&mut self, requests: &[LidRequest], departed: &[Guid], limit: Lid) -> LidChanges {
        let former: Vec<_> = requests.iter().map(|request| self.release(request.guid)).collect();
        for &port in departed {
            self.release(port);
        }
        let claims = self.claims();
        let remembered = &self.remembered.0;
        let taken = &mut self.taken;
        // Built lazily, because a port that only returns to its former LID does not need the set.
        let reserved = LazyCell::new(|| remembered.values().copied().collect::<LidSet>());
        let mut granted: Vec<Option<LidRange>> = vec![None; requests.len()];
        for &claim in claims {
            for (at, request) in requests.iter().enumerate() {
                if granted[at].is_some() {
                    continue;
                }
                let last = remembered.get(&request.guid).copied();
                let claimed = claim.lids(request, former[at], last, |lids| reserved.overlaps(lids));
                if let Some(lids) = claimed
                    && lids.last() <= limit
                    && !taken.overlaps(lids)
                {
                    taken.insert(lids);
                    granted[at] = Some(lids);
                }
            }
        }
        // The LIDs of absent ports are used only when there are no others.
        for avoids_reserved in [true, false] {
            let mut free = FreeLids::up_to(limit);
            for (request, grant) in requests.iter().zip(&mut granted).filter(|(_, grant)| grant.is_none()) {
                let is_reserved = |lids: LidRange| lids.base() <= self.reserved_top || reserved.overlaps(lids);
                let is_taken = |lids| avoids_reserved && is_reserved(lids) || taken.overlaps(lids);
                *grant = free.first(request.lmc, |lids| !is_taken(lids));
                if let Some(lids) = *grant {
                    taken.insert(lids);
                }
            }
        }
        if self.precedence == Precedence::Neither {
            self.precedence = Precedence::Fabric;
        }
        let mut granted: Vec<_> =
            requests.iter().zip(granted).filter_map(|(it, lids)| Some((it.guid, lids?))).collect();
        self.assigned.extend(granted.iter().copied());
        granted.retain(|(port, lids)| self.stored.get(port) != Some(lids));
        if granted.is_empty() { LidChanges::new() } else { self.remember(&granted) }
    }

    /// Adopts the LIDs that another master has assigned. Returns the changes to store in `guid2lid`.
    pub(crate) fn adopt(&mut self, found: impl Iterator<Item = (Guid, LidRange)>) -> LidChanges {
        self.assigned = found.collect();
        self.taken = self.assigned.values().copied().collect();
        self.remember(&Vec::from_iter(self.assigned.iter().map(|(&port, &lids)| (port, lids))))
    }

    fn release(&mut self, port: Guid) -> Option<LidRange> {
        let lids = self.assigned.remove(&port)?;
        self.taken.remove(lids);
        Some(lids)
    }

    fn claims(&self) -> &'static [Claim] {
        use Claim::*;
        match self.precedence {
            Precedence::Fabric => &[Assigned, FoundAndRemembered, FoundInUse, FoundUnreserved, Remembered],
            Precedence::File => &[Assigned, FoundAndRemembered, FileFirst, FoundInUse, FoundUnreserved],
            Precedence::Neither => &[],
        }
    }

    fn remember(&mut self, granted: &[(Guid, LidRange)]) -> LidChanges {
        let taken: LidSet = granted.iter().map(|&(_, lids)| lids).collect();
        let displaced = |guid: &Guid, lids: &mut LidRange| taken.overlaps(*lids) && !self.assigned.contains_key(guid);
        let remembered = &mut Arc::make_mut(&mut self.remembered).0;
        remembered.retain(|guid, lids| !displaced(guid, lids));
        let mut changes: LidChanges = self.stored.extract_if(.., displaced).map(|(guid, _)| (guid, None)).collect();
        for &(guid, lids) in granted {
            let previous = self.stored.insert(guid, lids);
            if previous != Some(lids) {
                remembered.insert(guid, lids);
                changes.insert(guid, Some(lids));
            }
        }
        changes
    }
}
