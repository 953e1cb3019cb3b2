//! Reads a standby's own P_Key table, in which it needs the default key's index to reach the master's SA.

use weft_mad::{PKey, PKeyBlock};

use super::store;
use crate::Host;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Wire};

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
