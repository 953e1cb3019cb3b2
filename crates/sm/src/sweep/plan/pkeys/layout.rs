//! Chooses the slot of each P_Key in a port's table. Queue pairs refer to keys by index, so a key keeps its slot.

use std::collections::BTreeSet;

use weft_config::PortPKeys;
use weft_mad::PKey;

use crate::sweep::model::in_use;

const EMPTY: PKey = PKey(0);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    /// The table up to the last slot in use.
    pub table: Vec<PKey>,
    /// The keys that the table has no room for.
    pub omitted: Vec<PKey>,
}

/// Lays out an end port's table of `slots` slots. `history` has the last key that each slot has held.
///
/// A key keeps its slot, except in slot 0: IPoIB's parent interface uses that slot, so the policy decides its key.
pub(crate) fn end_port_layout(wanted: &PortPKeys, history: &[PKey], slots: usize) -> Layout {
    let default = [PKey::DEFAULT_FULL, PKey::DEFAULT_LIMITED].into_iter().find(|key| wanted.keys.contains(key));
    // OpenSM leaves the first slot empty for some limited members, and there is nothing to gain from filling it.
    let is_left_empty = history.first() == Some(&EMPTY) && default.is_some_and(|key| history.contains(&key));
    let first = if is_left_empty { wanted.first } else { wanted.first.or(default) };

    let mut by_need = wanted.keys.clone();
    let was_held = |key: PKey| history.iter().any(|held| held.partition() == key.partition());
    // The default key comes first: without it, the port could not reach the SA.
    by_need.sort_by_cached_key(|&key| (Some(key) != default, Some(key) != first, !was_held(key)));
    let omitted = by_need.split_off(slots.min(by_need.len()));
    let mut unplaced: Vec<PKey> = wanted.keys.iter().copied().filter(|key| by_need.contains(key)).collect();

    let mut table = vec![EMPTY; slots];
    let mut place = |slot_for: &dyn Fn(&[PKey], PKey) -> Option<usize>| {
        unplaced.retain(|&key| {
            let Some(slot) = slot_for(&table, key) else { return true };
            table[slot] = key;
            false
        });
    };
    let former_slot = |table: &[PKey], is_match: &dyn Fn(PKey) -> bool| {
        table.iter().zip(history).position(|(&now, &before)| now == EMPTY && is_match(before))
    };
    place(&|_, key| (Some(key) == first).then_some(0));
    place(&|table, key| former_slot(table, &|before| before == key));
    place(&|table, key| former_slot(table, &|before| before.partition() == key.partition()));
    // A slot that another partition has had comes last, since a queue pair may still point to it.
    place(&|table, _| (in_use(history).len()..slots).find(|&slot| table[slot] == EMPTY));
    place(&|table, _| table.iter().position(|&now| now == EMPTY));
    Layout { table: in_use(&table).into(), omitted }
}

/// The table of the switch port that faces an end port with these keys. No queue pair refers to its indexes.
pub(crate) fn switch_port_table(keys: &[PKey]) -> Vec<PKey> {
    let is_needed = |key: &PKey| key.partition() != 0 && (key.is_full() || !keys.contains(&key.as_full()));
    let mut listed = BTreeSet::new();
    keys.iter().copied().filter(is_needed).filter(|&key| listed.insert(key)).collect()
}

/// Returns `history` updated for a port that was found with `table`, or has been given it.
pub(crate) fn updated_history(history: &[PKey], table: &[PKey]) -> Vec<PKey> {
    let at = |keys: &[PKey], slot: usize| keys.get(slot).copied().filter(|key| key.partition() != 0);
    // A key that has moved loses its claim to its former slot, or the next layout would move it back.
    let is_gone = |former: &PKey| table.iter().all(|key| key.partition() != former.partition());
    let slots = 0..history.len().max(table.len());
    slots
        .map(|slot| {
            at(table, slot).or(at(history, slot).map(|it| if is_gone(&it) { it } else { USED })).unwrap_or(EMPTY)
        })
        .collect()
}

/// Marks a slot in a history that has been used, but that no key has a claim to. The value is not a valid P_Key.
const USED: PKey = PKey(0x8000);

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(values: &[u16]) -> Vec<PKey> {
        values.iter().copied().map(PKey).collect()
    }

    #[track_caller]
    fn assert_layout(history: &[u16], wanted: &[u16], first: Option<u16>, slots: usize, table: &[u16]) {
        let wanted = PortPKeys { keys: keys(wanted), first: first.map(PKey) };
        let layout = end_port_layout(&wanted, &keys(history), slots);
        assert_eq!(layout.table, keys(table));
        assert!(wanted.keys.iter().all(|key| layout.table.contains(key) != layout.omitted.contains(key)));
    }

    #[test]
    fn a_key_keeps_its_slot_when_its_membership_changes() {
        assert_layout(&[0xffff, 0, 0x8005, 0x0006], &[0x0005, 0x8006, 0x7fff], None, 8, &[0x7fff, 0, 0x0005, 0x8006]);
    }

    #[test]
    fn a_limited_key_keeps_its_slot_when_the_full_one_joins_it() {
        assert_layout(&[0xffff, 0x0005], &[0x8005, 0x0005, 0xffff], None, 8, &[0xffff, 0x0005, 0x8005]);
    }

    #[test]
    fn a_freed_slot_is_used_only_when_no_fresh_one_is_left() {
        assert_layout(&[0xffff, 0x8005, 0x8006], &[0x8007, 0xffff], None, 8, &[0xffff, 0, 0, 0x8007]);
        assert_layout(&[0xffff, 0x8005, 0x8006], &[0x8006, 0x8007, 0xffff], None, 3, &[0xffff, 0x8007, 0x8006]);
    }

    #[test]
    fn the_first_slot_follows_the_policy() {
        assert_layout(&[0xffff, 0x8005], &[0x8005, 0xffff], Some(0x8005), 8, &[0x8005, 0, 0xffff]);
        assert_layout(&[0x8005, 0xffff], &[0x8005, 0xffff], None, 8, &[0xffff, 0, 0x8005]);
    }

    #[test]
    fn the_default_key_does_not_move_to_a_first_slot_that_was_left_empty() {
        assert_layout(&[0, 0x0005, 0x7fff], &[0x7fff, 0x0005], None, 8, &[0, 0x0005, 0x7fff]);
    }

    #[test]
    fn a_small_table_keeps_the_default_key_and_then_those_in_use() {
        assert_layout(&[0xffff, 0x8006], &[0x8005, 0x8006, 0x7fff], None, 2, &[0x7fff, 0x8006]);
        assert_layout(&[0xffff], &[0x8005, 0x7fff], Some(0x8005), 1, &[0x7fff]);
        assert_layout(&[], &[0xffff], None, 0, &[]);
    }

    #[test]
    fn a_key_that_has_moved_has_no_claim_to_its_old_slot() {
        let history = updated_history(&keys(&[0xffff, 0x8005, 0x8006]), &keys(&[0xffff, 0, 0, 0x8005]));
        let wanted = PortPKeys { keys: keys(&[0x8005, 0x8006, 0x8007, 0xffff]), first: None };
        assert_eq!(end_port_layout(&wanted, &history, 8).table, keys(&[0xffff, 0, 0x8006, 0x8005, 0x8007]));
    }

    #[test]
    fn a_switch_port_needs_no_gaps_and_no_limited_key_beside_the_full_one() {
        assert_eq!(switch_port_table(&keys(&[0x7fff, 0, 0x0005, 0x8005])), keys(&[0x7fff, 0x8005]));
    }
}
