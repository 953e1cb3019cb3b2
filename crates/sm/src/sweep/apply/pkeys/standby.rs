//! What a standby reads of the P_Key tables.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{PKey, PKeyBlock};

use super::layout::in_use;
use super::{keys_of, store};
use crate::Host;
use crate::sweep::known::Known;
use crate::sweep::wire::{Query, Wire};

/// As far as the default partition's key.
pub async fn read_own_pkeys(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let (root, mut keys) = (known.root, Vec::new());
    while keys.len() < known.pkey_slots(root) && !keys.iter().any(|key: &PKey| key.as_full() == PKey::DEFAULT_FULL) {
        let read = |known: &Known| Query::get(root, known.pkey_modifier(root, keys.len() / PKeyBlock::SLOTS));
        let Some(block) = wire.read::<PKeyBlock>(known, read).await else { return };
        keys.extend(block.keys());
    }
    store(known, root, &keys[..keys.len().min(known.pkey_slots(root))]);
}

/// Warns if a takeover would change the first block of any port's table, while there is still time to mend the file.
/// Returns whether it did.
pub async fn foresee_changes(wire: &Wire<'_, impl Host>, known: &mut Known, ports: &[PortRef]) -> bool {
    let mut first = None;
    let read = |known: &Known, port| Query::get(port, known.pkey_modifier(port, 0));
    wire.sample(known, ports, read, |known, port, answer: Result<PKeyBlock, _>| {
        let Ok(block) = answer.map(|block| block.keys()) else { return };
        let (block, wanted) = (
            &block[..PKeyBlock::SLOTS.min(known.pkey_slots(port))],
            keys_of(&wire.configuration, known.candidate(port)).keys,
        );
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
