//! The multicast forwarding tables (MFTs) of all switches.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::BitOr;
use std::sync::Arc;

use weft_mad::{Guid, Lid, MftBlock, MftCell, PortNum};

const POSITIONS: u8 = 16;

/// Ports of one switch, held as the masks that SMPs carry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PortSet([u16; POSITIONS as usize]);

impl PortSet {
    pub fn insert(&mut self, port: PortNum) {
        self.0[usize::from(port.0 / MftCell::PORTS)] |= 1 << (port.0 % MftCell::PORTS);
    }

    pub fn contains(&self, port: PortNum) -> bool {
        self.mask(port.0 / MftCell::PORTS) & 1 << (port.0 % MftCell::PORTS) != 0
    }

    /// The ports in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = PortNum> + use<> {
        let set = *self;
        (0..=u8::MAX).map(PortNum).filter(move |&port| set.contains(port))
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] & other.0[at]))
    }

    /// The 16 ports of one [`MftCell::position`].
    pub fn mask(&self, position: u8) -> u16 {
        self.0.get(usize::from(position)).copied().unwrap_or(0)
    }
}

impl BitOr for PortSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl FromIterator<PortNum> for PortSet {
    fn from_iter<I: IntoIterator<Item = PortNum>>(ports: I) -> Self {
        let mut set = Self::default();
        for port in ports {
            set.insert(port);
        }
        set
    }
}

impl fmt::Debug for PortSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|port| port.0)).finish()
    }
}

/// The egress ports of one MLID on each switch that it uses, by node GUID. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MulticastTree(Arc<[(Guid, PortSet)]>);

impl MulticastTree {
    pub fn ports(&self, switch: Guid) -> PortSet {
        self.0.binary_search_by_key(&switch, |&(guid, _)| guid).map_or(PortSet::default(), |at| self.0[at].1)
    }

    /// Each switch with its ports, sorted by GUID. No set of ports is empty.
    pub fn iter(&self) -> impl Iterator<Item = (Guid, PortSet)> {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().map(|(switch, ports)| (switch, ports.intersection(&other.ports(switch)))).collect()
    }
}

/// Drops empty sets, and joins the sets of a switch that is named more than once.
impl FromIterator<(Guid, PortSet)> for MulticastTree {
    fn from_iter<I: IntoIterator<Item = (Guid, PortSet)>>(entries: I) -> Self {
        let mut switches = BTreeMap::<Guid, PortSet>::new();
        for (switch, ports) in entries.into_iter().filter(|(_, ports)| !ports.is_empty()) {
            switches.entry(switch).and_modify(|known| *known = *known | ports).or_insert(ports);
        }
        Self(switches.into_iter().collect())
    }
}

/// The trees of the MLIDs in use within one block.
type MftRow = BTreeMap<Lid, MulticastTree>;

/// The MFTs, stored by MLID because a group touches few switches. A clone shares everything, and the first change after
/// cloning copies the list of rows and one row.
#[derive(Clone, Debug, Default)]
pub struct Mfts {
    rows: Arc<BTreeMap<u16, Arc<MftRow>>>,
}

impl Mfts {
    /// Empty if the MLID is unused.
    pub fn tree(&self, mlid: Lid) -> MulticastTree {
        self.rows.get(&MftBlock::number_of(mlid)).and_then(|row| row.get(&mlid)).cloned().unwrap_or_default()
    }

    /// The MLIDs in use, in ascending order.
    pub fn trees(&self) -> impl Iterator<Item = (Lid, &MulticastTree)> {
        self.rows.values().flat_map(|row| row.iter()).map(|(&mlid, tree)| (mlid, tree))
    }

    /// The tree that uses the most switches. A tie goes to the lowest MLID.
    pub fn largest_tree(&self) -> Option<&MulticastTree> {
        self.trees().map(|(_, tree)| tree).min_by_key(|tree| std::cmp::Reverse(tree.0.len()))
    }

    /// Sets an MLID's tree, and returns the sorted MFT cells that this changes. An empty tree frees the MLID. A LID
    /// outside the multicast range changes nothing.
    pub fn replace(&mut self, mlid: Lid, tree: MulticastTree) -> Vec<(Guid, MftCell)> {
        let old = self.tree(mlid);
        if old == tree || !mlid.is_multicast() {
            return Vec::new();
        }
        let block = MftBlock::number_of(mlid);
        let mut changed = Vec::new();
        let added = tree.iter().filter(|&(switch, _)| old.ports(switch).is_empty());
        for (switch, _) in old.iter().chain(added) {
            let before = old.ports(switch);
            let after = tree.ports(switch);
            let positions = (0..POSITIONS).filter(|&position| before.mask(position) != after.mask(position));
            changed.extend(positions.map(|position| (switch, MftCell { block, position })));
        }
        changed.sort_unstable();

        let row = Arc::make_mut(Arc::make_mut(&mut self.rows).entry(block).or_default());
        if tree.is_empty() {
            row.remove(&mlid);
        } else {
            row.insert(mlid, tree);
        }
        changed
    }

    pub fn block(&self, switch: Guid, cell: MftCell) -> MftBlock {
        let mut block = MftBlock::EMPTY;
        for (&mlid, tree) in self.rows.get(&cell.block).into_iter().flat_map(|row| row.iter()) {
            block.set_mask(mlid, tree.ports(switch).mask(cell.position));
        }
        block
    }
}
