//! One block of every switch's LFT. A row is split into tiles, which clones share until they change.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use weft_mad::{LftBlock, Lid, PortNum};

use crate::SwitchId;

/// The number of switches in a tile, which then fills a memory page. A lost ISL changes most rows, but each row at only
/// a few switches.
const TILE: usize = 64;

/// Indexed by [`SwitchId::index`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LftRow(Vec<Arc<[LftBlock]>>);

impl LftRow {
    pub fn iter(&self) -> impl Iterator<Item = &LftBlock> {
        self.0.iter().flat_map(|tile| tile.iter())
    }

    /// Each switch's entry for a LID of this block.
    #[inline]
    pub fn column<T>(&self, lid: Lid, mut read: impl FnMut(SwitchId, PortNum) -> T) -> Vec<T> {
        let mut column = Vec::with_capacity(self.0.len() * TILE);
        for (first, tile) in (0..).step_by(TILE).zip(&self.0) {
            column.extend(tile.iter().enumerate().map(|(at, cell)| read(id(first + at), cell.port(lid))));
        }
        column
    }

    pub(super) fn has_column(&self, lid: Lid, ports: &[PortNum]) -> bool {
        self.0.iter().zip(ports.chunks(TILE)).all(|(tile, ports)| holds(tile, lid, ports))
    }

    pub fn set_column(&mut self, lid: Lid, ports: &[PortNum]) {
        for (tile, ports) in self.0.iter_mut().zip(ports.chunks(TILE)) {
            if !holds(tile, lid, ports) {
                for (cell, &port) in Arc::make_mut(tile).iter_mut().zip(ports) {
                    cell.set_port(lid, port);
                }
            }
        }
    }

    pub(super) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = SwitchId> + 'a {
        let tiles = (0..).step_by(TILE).zip(self.0.iter().zip(&other.0));
        tiles.filter(|(_, (ours, theirs))| !Arc::ptr_eq(ours, theirs)).flat_map(|(first, (ours, theirs))| {
            (0..ours.len()).filter(|&at| ours[at] != theirs[at]).map(move |at| id(first + at))
        })
    }
}

#[inline]
fn id(index: usize) -> SwitchId {
    SwitchId(index as u16)
}

fn holds(tile: &[LftBlock], lid: Lid, ports: &[PortNum]) -> bool {
    tile.iter().zip(ports).all(|(cell, &port)| cell.port(lid) == port)
}

impl From<&[LftBlock]> for LftRow {
    fn from(cells: &[LftBlock]) -> Self {
        Self(cells.chunks(TILE).map(Arc::from).collect())
    }
}

impl Index<usize> for LftRow {
    type Output = LftBlock;

    #[inline]
    fn index(&self, switch: usize) -> &LftBlock {
        &self.0[switch / TILE][switch % TILE]
    }
}

/// Copies the tile first if it is shared.
impl IndexMut<usize> for LftRow {
    fn index_mut(&mut self, switch: usize) -> &mut LftBlock {
        &mut Arc::make_mut(&mut self.0[switch / TILE])[switch % TILE]
    }
}
