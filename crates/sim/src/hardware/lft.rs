//! A switch's LFT, which holds junk wherever it was never written.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_mad::{BlockNum, LftBlock, Lid, PortNum};

/// The LFT grows in fixed steps, because doubling would waste a quarter of the memory on a full subnet.
const GROWTH_IN_BLOCKS: usize = 32;

#[derive(Default)]
pub(crate) struct Lft {
    /// The blocks up to the highest that was ever written.
    blocks: Vec<LftBlock>,
    junk_seed: u64,
    port_count: u8,
}

impl Lft {
    pub(crate) fn new(junk_seed: u64, port_count: u8) -> Self {
        Self { blocks: Vec::new(), junk_seed, port_count }
    }

    pub(crate) fn clear(&mut self) {
        self.blocks = Vec::new();
    }

    pub(crate) fn port(&self, lid: Lid) -> PortNum {
        let number = BlockNum::of(lid);
        self.blocks.get(number.index()).map_or_else(|| self.junk(number).port(lid), |block| block.port(lid))
    }

    pub(crate) fn block(&self, number: BlockNum) -> LftBlock {
        self.blocks.get(number.index()).copied().unwrap_or_else(|| self.junk(number))
    }

    pub(crate) fn set_block(&mut self, number: BlockNum, block: LftBlock) {
        if let Some(slot) = self.blocks.get_mut(number.index()) {
            *slot = block;
            return;
        }
        self.blocks.reserve_exact((number.index() + 1).next_multiple_of(GROWTH_IN_BLOCKS) - self.blocks.len());
        for skipped in self.blocks.len() as u16..number.0 {
            self.blocks.push(self.junk(BlockNum(skipped)));
        }
        self.blocks.push(block);
    }

    /// The junk names only ports that exist, so that it looks like real routes.
    fn junk(&self, number: BlockNum) -> LftBlock {
        let mut random = Pcg64Mcg::seed_from_u64(self.junk_seed ^ u64::from(number.0) << 48);
        let mut block = LftBlock::EMPTY;
        random.fill(&mut block.0);
        LftBlock(block.0.map(|byte| 1 + byte % self.port_count.max(1)))
    }
}
