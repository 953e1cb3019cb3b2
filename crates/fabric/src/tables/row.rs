//! One block of every switch's table, in tiles that copies share until they change.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use weft_mad::{ForwardingBlock, Lid, PortNum};

use crate::SwitchId;

/// The switches of a tile, which then fills a page. A lost trunk changes most rows, but each at few switches.
const TILE: usize = 64;

/// Indexed by [`SwitchId::index`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row(Vec<Arc<[ForwardingBlock]>>);

impl Row {
    pub fn iter(&self) -> impl Iterator<Item = &ForwardingBlock> {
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
                Arc::make_mut(tile).iter_mut().zip(ports).for_each(|(cell, &port)| cell.set_port(lid, port));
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

fn holds(tile: &[ForwardingBlock], lid: Lid, ports: &[PortNum]) -> bool {
    tile.iter().zip(ports).all(|(cell, &port)| cell.port(lid) == port)
}

impl From<&[ForwardingBlock]> for Row {
    fn from(cells: &[ForwardingBlock]) -> Self {
        Self(cells.chunks(TILE).map(Arc::from).collect())
    }
}

impl Index<usize> for Row {
    type Output = ForwardingBlock;

    #[inline]
    fn index(&self, switch: usize) -> &ForwardingBlock {
        &self.0[switch / TILE][switch % TILE]
    }
}

/// Copies the tile first if it is shared.
impl IndexMut<usize> for Row {
    fn index_mut(&mut self, switch: usize) -> &mut ForwardingBlock {
        &mut Arc::make_mut(&mut self.0[switch / TILE])[switch % TILE]
    }
}
