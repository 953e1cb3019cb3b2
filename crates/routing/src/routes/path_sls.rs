//! The SL of each pair of LIDs. SL n maps to VL n.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_fabric::SwitchId;
use weft_mad::{Guid, Lid, Sl};

/// The most VLs that routes use. Few switches support more VLs, or have more entries in their VL arbitration tables.
pub const MAX_VLS: u8 = 8;

/// The SL of each path. The default, for an engine that does not layer, is SL 0 for every pair. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathSls(pub(crate) Option<Arc<VlAssignment>>);

impl PathSls {
    /// Whether the engine has chosen each pair's SL, so that no other may be used.
    pub fn is_layered(&self) -> bool {
        self.0.is_some()
    }

    /// Whether deserialized SLs can be looked up. Even then, no engine can start from them.
    pub fn is_well_formed(&self) -> bool {
        self.0.as_deref().is_none_or(VlAssignment::is_well_formed)
    }

    /// Whether every pair has SL 0.
    pub fn is_sl0_only(&self) -> bool {
        self.vl_mask() == 1
    }

    /// The mask of the VLs that are in use.
    pub fn vl_mask(&self) -> u16 {
        self.0.as_ref().map_or(1, |assignment| assignment.used)
    }

    /// The SL that the engine chose, which is the same in both directions. `None` unless both LIDs were layered.
    pub fn chosen(&self, source: Lid, destination: Lid) -> Option<Sl> {
        self.0.as_ref()?.vl(source, destination).map(Sl)
    }

    /// As [`Self::chosen`], or else the lowest SL in use.
    pub fn sl(&self, source: Lid, destination: Lid) -> Sl {
        self.chosen(source, destination).unwrap_or(Sl(self.vl_mask().trailing_zeros() as u8))
    }

    /// Fills in, for each [`SwitchId`], the mask of the VLs on which the ports at that switch send to `lid`.
    pub fn vls_towards(&self, lid: Lid, vls: &mut [u16]) {
        let Some((assignment, target)) =
            self.0.as_ref().and_then(|assignment| Some((assignment, assignment.endpoint_id(lid)?)))
        else {
            return vls.fill(1 << self.vl_mask().trailing_zeros());
        };
        vls.fill(0);
        for (switch, (mask, endpoints)) in
            (0..=u16::MAX).map(SwitchId).zip(vls.iter_mut().zip(assignment.endpoints.iter()))
        {
            let is_mixed = assignment.cells[SwitchPair::new(switch, target.switch).index()] == MIXED;
            let indices = (0..=u16::MAX).take(if is_mixed { endpoints.len() } else { endpoints.len().min(1) });
            let used = indices
                .filter_map(|index_on_switch| assignment.between(EndpointId { switch, index_on_switch }, target));
            *mask = used.fold(0, |mask, vl| mask | 1 << vl);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PathKind {
    /// Balanced for each LID.
    PerLid,
    /// Balanced for each HCA LID. The switches' own LIDs, which take little traffic, go by the lowest port.
    PerHostLid,
    /// Balanced for each switch, whose LIDs are routed alike.
    PerSwitch,
    /// Each switch takes its lowest port on a shortest path. On a uniformly cabled torus, that is dimension order.
    LowestPort,
}

/// The kinds of paths that an engine tries, from the best balanced to those that need the fewest VLs.
pub(crate) type PathKinds = &'static [PathKind];

/// Two switches, the lower first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SwitchPair(pub SwitchId, pub SwitchId);

impl SwitchPair {
    pub(crate) fn new(one: SwitchId, other: SwitchId) -> Self {
        Self(one.min(other), one.max(other))
    }

    fn index(self) -> usize {
        triangle(self.1.index()) + self.0.index()
    }
}

fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

/// The VLs between two switches: a row for each endpoint of the first, and a column for each endpoint of the second.
pub(crate) type VlMatrix = Vec<Option<u8>>;

/// The endpoint whose routes and VLs a LID uses: a switch, and an index among that switch's endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EndpointId {
    pub switch: SwitchId,
    pub index_on_switch: u16,
}

pub(crate) struct Endpoints {
    by_switch: Vec<Vec<Lid>>,
    /// Indexed by LID.
    endpoint_ids: Vec<Option<EndpointId>>,
}

impl Endpoints {
    pub(crate) fn new(switch_count: usize, top: Lid) -> Self {
        Self { by_switch: vec![Vec::new(); switch_count], endpoint_ids: vec![None; top.index() + 1] }
    }

    pub(crate) fn add(&mut self, switch: SwitchId, lid: Lid) {
        self.route_as(lid, EndpointId { switch, index_on_switch: self.by_switch[switch.index()].len() as u16 });
        self.by_switch[switch.index()].push(lid);
    }

    pub(crate) fn route_as(&mut self, lid: Lid, end: EndpointId) {
        self.endpoint_ids[lid.index()] = Some(end);
    }
}

const MIXED: u8 = 0xe;
const UNSET: u8 = 0xf;

/// The VL of each pair of endpoints. It takes a byte for each pair of switches, and half a byte for each pair of
/// endpoints only where the endpoints of two switches use several VLs.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct VlAssignment {
    pub switches: Arc<[Guid]>,
    /// For each switch, the LIDs that have routes of their own.
    pub endpoints: Arc<[Vec<Lid>]>,
    endpoint_ids: Vec<Option<EndpointId>>,
    pub first: u8,
    /// The VLs were assigned for paths of the kind `path_kinds[kind_index]`.
    #[serde(skip)]
    pub path_kinds: PathKinds,
    #[serde(skip)]
    pub kind_index: usize,
    used: u16,
    cells: Vec<u8>,
    mixed: BTreeMap<usize, Box<[u8]>>,
}

impl VlAssignment {
    /// At first only the endpoints that share a switch have a VL, which is `first`.
    pub(crate) fn new(
        switches: Arc<[Guid]>,
        endpoints: Endpoints,
        first: u8,
        path_kinds: PathKinds,
        kind_index: usize,
    ) -> Self {
        let endpoint_ids = endpoints.endpoint_ids;
        let endpoints = endpoints.by_switch.into();
        let cells = vec![UNSET; triangle(switches.len())];
        Self {
            switches,
            endpoints,
            endpoint_ids,
            first,
            path_kinds,
            kind_index,
            used: 1 << first,
            cells,
            mixed: BTreeMap::new(),
        }
    }

    pub(crate) fn vl(&self, one: Lid, other: Lid) -> Option<u8> {
        self.between(self.endpoint_id(one)?, self.endpoint_id(other)?)
    }

    pub(crate) fn is_complete(&self, pair: SwitchPair) -> bool {
        match self.cells[pair.index()] {
            MIXED => (0..self.size(pair)).all(nibbles(&self.mixed[&pair.index()], |code| code != UNSET)),
            code => code != UNSET,
        }
    }

    pub(crate) fn load(&self, pair: SwitchPair, matrix: &mut VlMatrix) {
        matrix.clear();
        match self.cells[pair.index()] {
            MIXED => matrix.extend((0..self.size(pair)).map(nibbles(&self.mixed[&pair.index()], decode))),
            code => matrix.resize(self.size(pair), decode(code)),
        }
    }

    /// Loads into `matrix` the VLs that the endpoints of a pair of switches have in `previous`.
    pub(crate) fn load_previous(&self, previous: &Self, SwitchPair(one, other): SwitchPair, matrix: &mut VlMatrix) {
        let former = |switch: SwitchId| {
            let former = previous.switches.binary_search(&self.switches[switch.index()]).ok()?;
            (previous.endpoints[former] == self.endpoints[switch.index()]).then_some(SwitchId(former as u16))
        };
        if let (Some(one), Some(other)) = (former(one), former(other)) {
            return previous.load(SwitchPair(one, other), matrix);
        }
        let rows = &self.endpoints[one.index()];
        let columns = &self.endpoints[other.index()];
        matrix.clear();
        matrix.extend(rows.iter().flat_map(|&row| columns.iter().map(move |&column| previous.vl(row, column))));
    }

    /// `matrix` must not be empty, and must keep the VLs that were stored before.
    pub(crate) fn store(&mut self, pair: SwitchPair, matrix: &VlMatrix) {
        let code = |vl: &Option<u8>| vl.unwrap_or(UNSET);
        if matrix.iter().all(|vl| *vl == matrix[0]) {
            self.used |= matrix[0].map_or(0, |vl| 1 << vl);
            self.cells[pair.index()] = code(&matrix[0]);
            self.mixed.remove(&pair.index());
        } else {
            for vl in matrix.iter().flatten() {
                self.used |= 1 << vl;
            }
            self.cells[pair.index()] = MIXED;
            let packed = matrix.chunks(2).map(|two| code(&two[0]) | two.get(1).map_or(0, code) << 4);
            self.mixed.insert(pair.index(), packed.collect());
        }
    }

    fn is_well_formed(&self) -> bool {
        let count = self.endpoints.len();
        let is_endpoint = |id: &EndpointId| {
            self.endpoints.get(id.switch.index()).is_some_and(|lids| usize::from(id.index_on_switch) < lids.len())
        };
        let mut pairs =
            (0..count as u16).flat_map(|high| (0..=high).map(move |low| SwitchPair(SwitchId(low), SwitchId(high))));
        let has_vls = |pair: SwitchPair| match self.cells[pair.index()] {
            MIXED => self.mixed.get(&pair.index()).is_some_and(|packed| 2 * packed.len() >= self.size(pair)),
            code => code <= UNSET,
        };
        count == self.switches.len()
            && count <= Lid::MAX_UNICAST.index()
            && self.cells.len() == triangle(count)
            && self.first < MAX_VLS
            && self.used != 0
            && self.endpoint_ids.iter().flatten().all(is_endpoint)
            && pairs.all(has_vls)
    }

    fn size(&self, SwitchPair(one, other): SwitchPair) -> usize {
        self.endpoints[one.index()].len() * self.endpoints[other.index()].len()
    }

    fn endpoint_id(&self, lid: Lid) -> Option<EndpointId> {
        *self.endpoint_ids.get(lid.index())?
    }

    fn between(&self, one: EndpointId, other: EndpointId) -> Option<u8> {
        let (row, column) = if one.switch < other.switch { (one, other) } else { (other, one) };
        let index = SwitchPair(row.switch, column.switch).index();
        match self.cells[index] {
            _ if row.switch == column.switch => Some(self.first),
            MIXED => {
                let width = self.endpoints[column.switch.index()].len();
                nibbles(&self.mixed[&index], decode)(
                    usize::from(row.index_on_switch) * width + usize::from(column.index_on_switch),
                )
            }
            code => decode(code),
        }
    }
}

impl fmt::Debug for VlAssignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VlAssignment")
            .field("used", &self.used)
            .field("mixed", &self.mixed.len())
            .finish_non_exhaustive()
    }
}

fn decode(code: u8) -> Option<u8> {
    (code != UNSET).then_some(code)
}

fn nibbles<T>(packed: &[u8], read: impl Fn(u8) -> T) -> impl Fn(usize) -> T {
    move |at| read(packed[at / 2] >> (at % 2 * 4) & 0xf)
}
