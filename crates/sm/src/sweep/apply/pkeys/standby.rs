//! A standby's warning that its partitions are not the master's, while there is still time to mend the file.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{PKey, PKeyBlock};

use super::keys_of_port;
use super::layout::in_use;
use crate::Host;
use crate::sweep::known::Known;
use crate::sweep::wire::{Query, Wire};

/// Reads the first block of each port's table. Returns whether any differs from what a takeover would give it.
pub async fn foresee_changes(wire: &Wire<'_, impl Host>, known: &mut Known, ports: &[PortRef]) -> bool {
    let mut first = None;
    let read = |known: &Known, port| Query::get(port, known.pkey_modifier(port, 0));
    wire.sample(known, ports, read, |known, port, answer: Result<PKeyBlock, _>| {
        let Ok(block) = answer.map(|block| block.keys()) else { return };
        let (block, wanted) =
            (&block[..PKeyBlock::SLOTS.min(known.pkey_slots(port))], keys_of_port(wire, known, port).keys);
        let held: Vec<PKey> = block.iter().copied().filter(|key| key.partition() != 0).collect();
        let is_whole = in_use(block).len() < block.len();
        if held.iter().any(|key| !wanted.contains(key)) || is_whole && held.len() < wanted.len() {
            first.get_or_insert((port, held, wanted));
        }
    })
    .await;
    let Some((port, held, wanted)) = first else { return false };
    let list = |keys: &[PKey]| Vec::from_iter(keys.iter().take(PKeyBlock::SLOTS).map(PKey::to_string)).join(" ");
    warn!(
        "A takeover would change the partitions: {} has the P_Keys {}, and this manager would give it {}",
        known.topology.name(port),
        list(&held),
        list(&wanted),
    );
    true
}
