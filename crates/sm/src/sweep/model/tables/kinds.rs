//! Describes each kind of table. Reading, diffing, writing, refusal, retry and audit need nothing else.

use std::ops::Range;
use std::sync::Arc;

use weft_fabric::PortRef;
use weft_mad::{
    Attribute, BlockNum, ExtendedPortInfo, GuidBlock, LftBlock, MftBlock, MftCell, PKey, PKeyBlock, Payload, PortNum,
    SlToVlTable, VPortPKeyBlock, VlArbitrationBlock,
};

use super::{BlockIndex, BlockRef, SubnetModel};

/// A kind of table, implemented by the attribute that carries one block of it.
pub(crate) trait Table: Attribute + Copy + PartialEq {
    /// The table's name in the log.
    const NAME: &str;
    const LIFETIME: Lifetime;
    /// Whether a table that was refused is offered again after a while, and not only when it changes.
    const IS_RETRIED: bool = true;

    /// The attribute modifier of a Set.
    fn modifier(model: &SubnetModel, at: BlockRef) -> u32;

    /// The attribute modifier of a Get.
    fn get_modifier(model: &SubnetModel, at: BlockRef) -> u32 {
        Self::modifier(model, at)
    }

    /// Whether a block that was read back has what was written. Entries that have no effect may read as anything.
    fn reads_as(self, written: Self, _: &SubnetModel, _: BlockRef) -> bool {
        self == written
    }

    /// Returns what the model keeps of the block. A table that the SA reads is stored where snapshots share it.
    fn store(self, _: &mut SubnetModel, _: BlockRef) -> Payload {
        self.payload()
    }

    /// The reverse of [`Self::store`].
    fn load(_: &SubnetModel, _: BlockRef, kept: Payload) -> Self {
        Self::from_payload(kept)
    }
}

/// For how long a node can be trusted to keep a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    UntilLinkDown,
    UntilReboot,
}

/// Runs `$body` once for each kind of table, with `$T` as its type.
macro_rules! for_table {
    ($T:ident => $body:expr) => {
        for_table!($T => $body; LftBlock, MftBlock, PKeyBlock, SlToVlTable, VlArbitrationBlock, GuidBlock, ExtendedPortInfo, VPortPKeyBlock)
    };
    ($T:ident => $body:expr; $($kind:ident),*) => {$({
        type $T = weft_mad::$kind;
        $body
    })*};
}
pub(crate) use for_table;

impl Table for LftBlock {
    const NAME: &str = "LFT";
    const LIFETIME: Lifetime = Lifetime::UntilReboot;

    fn modifier(_: &SubnetModel, at: BlockRef) -> u32 {
        at.index.0.into()
    }

    fn reads_as(self, written: Self, model: &SubnetModel, at: BlockRef) -> bool {
        let mut in_force = BlockNum(at.index.0).lids().filter(|&lid| lid.is_unicast() && lid <= model.lfts.top());
        in_force.all(|lid| self.port(lid) == written.port(lid))
    }

    fn store(self, model: &mut SubnetModel, at: BlockRef) -> Payload {
        if let Some(switch) = model.lfts.find(model.topology.node(at.port.node).guid()) {
            model.lfts.set_cell(BlockNum(at.index.0), switch, self);
        }
        [0; _]
    }

    fn load(model: &SubnetModel, at: BlockRef, _: Payload) -> Self {
        let switch = model.lfts.find(model.topology.node(at.port.node).guid());
        switch.map_or(Self::EMPTY, |switch| model.lfts.row(BlockNum(at.index.0))[switch.index()])
    }
}

impl Table for MftBlock {
    const NAME: &str = "MFT";
    const LIFETIME: Lifetime = Lifetime::UntilReboot;

    fn modifier(model: &SubnetModel, at: BlockRef) -> u32 {
        model.mft_cell(at).modifier()
    }
}

impl SubnetModel {
    /// How many cells one block of the switch's MFT has. Cells are indexed block by block.
    pub(crate) fn mft_positions(&self, switch: PortRef) -> u16 {
        u16::from(self.topology.node(switch.node).info.port_count() / MftCell::PORTS) + 1
    }

    pub(crate) fn mft_cell(&self, at: BlockRef) -> MftCell {
        let positions = self.mft_positions(at.port);
        MftCell { block: at.index.0 / positions, position: (at.index.0 % positions) as u8 }
    }

    /// `None` if the switch has no port in the cell.
    pub(crate) fn mft_block_ref(&self, switch: PortRef, cell: MftCell) -> Option<BlockRef> {
        let positions = self.mft_positions(switch);
        let position = Some(u16::from(cell.position)).filter(|&position| position < positions)?;
        Some(BlockRef { index: BlockIndex(cell.block * positions + position), port: switch })
    }

    pub(crate) fn pkey_block_count(&self, port: PortRef) -> u16 {
        self.pkey_slots(port).div_ceil(PKeyBlock::SLOTS) as u16
    }

    /// The port number in an attribute modifier. An HCA's port is the one that receives the SMP.
    fn addressed(&self, port: PortRef) -> PortNum {
        if self.is_switch(port) { port.number } else { PortNum(0) }
    }
}

impl Table for PKeyBlock {
    const NAME: &str = "P_Key table";
    const LIFETIME: Lifetime = Lifetime::UntilReboot;

    fn modifier(model: &SubnetModel, at: BlockRef) -> u32 {
        Self::modifier(model.addressed(at.port), at.index.0)
    }

    fn reads_as(self, written: Self, model: &SubnetModel, at: BlockRef) -> bool {
        PKeySlots::of_port(model, at).are_equal(self, written)
    }

    fn store(self, model: &mut SubnetModel, at: BlockRef) -> Payload {
        if let Some(keys) = PKeySlots::of_port(model, at).changed_table(self) {
            model.topology.set_pkeys(at.port.into(), keys);
        }
        [0; _]
    }

    fn load(model: &SubnetModel, at: BlockRef, _: Payload) -> Self {
        PKeySlots::of_port(model, at).held()
    }
}

/// The tables of all of a port's virtual ports. See [`BlockRef::of_vport`].
impl Table for VPortPKeyBlock {
    const NAME: &str = "P_Key table of a virtual port";
    const LIFETIME: Lifetime = Lifetime::UntilLinkDown;

    fn modifier(_: &SubnetModel, at: BlockRef) -> u32 {
        let (vport, block) = at.vport();
        vport.index.modifier(block)
    }

    fn reads_as(self, written: Self, model: &SubnetModel, at: BlockRef) -> bool {
        PKeySlots::of_vport(model, at).are_equal(self.into(), written.into())
    }

    fn store(self, model: &mut SubnetModel, at: BlockRef) -> Payload {
        if let Some(keys) = PKeySlots::of_vport(model, at).changed_table(self.into()) {
            model.topology.set_pkeys(at.vport().0, keys);
        }
        [0; _]
    }

    fn load(model: &SubnetModel, at: BlockRef, _: Payload) -> Self {
        Self(PKeySlots::of_vport(model, at).held().0)
    }
}

/// One block of an endpoint's or a switch port's P_Key table, which may end within the block.
struct PKeySlots<'a> {
    table: &'a [PKey],
    capacity: usize,
    block: usize,
}

impl<'a> PKeySlots<'a> {
    fn of_port(model: &'a SubnetModel, at: BlockRef) -> Self {
        Self {
            table: &model.topology.port(at.port).pkeys,
            capacity: model.pkey_slots(at.port),
            block: at.index.0.into(),
        }
    }

    fn of_vport(model: &'a SubnetModel, at: BlockRef) -> Self {
        let (vport, block) = at.vport();
        let (table, capacity) = model.vport(vport).map_or((&[][..], 0), |vport| (&vport.pkeys, vport.pkey_slots()));
        Self { table, capacity, block: block.into() }
    }

    fn range(&self) -> Range<usize> {
        let slot = |block: usize| self.capacity.min(block * PKeyBlock::SLOTS);
        slot(self.block)..slot(self.block + 1)
    }

    fn held(&self) -> PKeyBlock {
        PKeyBlock::of_table(self.table, self.block)
    }

    fn are_equal(&self, one: PKeyBlock, other: PKeyBlock) -> bool {
        one.keys()[..self.range().len()] == other.keys()[..self.range().len()]
    }

    /// The table with these contents of the block, unless it has them.
    fn changed_table(&self, contents: PKeyBlock) -> Option<Arc<[PKey]>> {
        (!self.are_equal(contents, self.held())).then(|| {
            let mut keys = self.table.to_vec();
            keys.resize(self.capacity, PKey(0));
            keys[self.range()].copy_from_slice(&contents.keys()[..self.range().len()]);
            in_use(&keys).into()
        })
    }
}

/// A P_Key table up to the last slot in use.
pub(crate) fn in_use(keys: &[PKey]) -> &[PKey] {
    &keys[..keys.iter().rposition(|&key| key != PKey(0)).map_or(0, |last| last + 1)]
}

/// The SL2VL block that stands for every input port, on a switch that takes them in one Set.
pub(crate) const ALL_INPUTS: BlockIndex = BlockIndex(256);

/// A port's table is for the packets that leave by it, and has a block for each input port.
impl Table for SlToVlTable {
    const NAME: &str = "SL2VL table";
    const LIFETIME: Lifetime = Lifetime::UntilLinkDown;
    const IS_RETRIED: bool = false;

    fn modifier(model: &SubnetModel, at: BlockRef) -> u32 {
        match at.index {
            ALL_INPUTS => Self::modifier_for_all_inputs(at.port.number),
            _ => Self::get_modifier(model, at),
        }
    }

    fn get_modifier(model: &SubnetModel, at: BlockRef) -> u32 {
        Self::modifier(PortNum(at.index.0.try_into().unwrap_or(1)), model.addressed(at.port))
    }

    fn store(self, model: &mut SubnetModel, at: BlockRef) -> Payload {
        // The two forms of Set overwrite each other.
        let other_form = BlockRef { index: if at.index == ALL_INPUTS { BlockIndex(0) } else { ALL_INPUTS }, ..at };
        if model.held::<Self>(other_form).is_some() {
            model.forget_table::<Self>(at.port);
        }
        self.payload()
    }

    fn reads_as(self, written: Self, _: &SubnetModel, _: BlockRef) -> bool {
        // Sixteen SLs take half a byte each.
        self.0[..8] == written.0[..8]
    }
}

/// Indexes 0 and 1 are the low-priority table, and 2 and 3 the high-priority one.
impl Table for VlArbitrationBlock {
    const NAME: &str = "VL arbitration table";
    const LIFETIME: Lifetime = Lifetime::UntilLinkDown;
    const IS_RETRIED: bool = false;

    fn modifier(model: &SubnetModel, at: BlockRef) -> u32 {
        Self::modifier(model.addressed(at.port), at.index.0 as u8 + 1)
    }

    fn reads_as(self, written: Self, model: &SubnetModel, at: BlockRef) -> bool {
        let bytes = 2 * usize::from(model.vl_arbitration_entries(at));
        self.0[..bytes] == written.0[..bytes]
    }
}

impl SubnetModel {
    /// How many entries of this VL arbitration block the port has.
    pub(crate) fn vl_arbitration_entries(&self, at: BlockRef) -> u8 {
        let info = self.info(at.port);
        let cap = if at.index.0 < 2 { info.vl_arbitration_low_cap() } else { info.vl_arbitration_high_cap() };
        cap.saturating_sub((at.index.0 % 2) as u8 * VlArbitrationBlock::ENTRIES).min(VlArbitrationBlock::ENTRIES)
    }
}

impl Table for GuidBlock {
    const NAME: &str = "GUID table";
    const LIFETIME: Lifetime = Lifetime::UntilLinkDown;
    const IS_RETRIED: bool = false;

    fn modifier(_: &SubnetModel, at: BlockRef) -> u32 {
        at.index.0.into()
    }

    fn reads_as(self, written: Self, model: &SubnetModel, at: BlockRef) -> bool {
        let slots = usize::from(model.info(at.port).guid_cap()).saturating_sub(usize::from(at.index.0) * Self::SLOTS);
        let bytes = size_of::<u64>() * slots.min(Self::SLOTS);
        self.0[..bytes] == written.0[..bytes]
    }
}

/// A table of one block, which holds the setting for FDR10.
impl Table for ExtendedPortInfo {
    const NAME: &str = "ExtendedPortInfo";
    const LIFETIME: Lifetime = Lifetime::UntilLinkDown;
    const IS_RETRIED: bool = false;

    fn modifier(_: &SubnetModel, at: BlockRef) -> u32 {
        at.port.number.0.into()
    }

    fn reads_as(self, written: Self, _: &SubnetModel, _: BlockRef) -> bool {
        self.enables_fdr10() == written.enables_fdr10()
    }
}
