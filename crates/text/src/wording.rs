//! Counts and lists for sentences.

use std::fmt::Display;

/// A count with its noun in the right number: `1 switch`, `2 switches`, `3 LFT entries`.
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    if count == N::from(1) {
        return format!("1 {noun}");
    }
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{count} {stem}ies"),
        _ if noun.ends_with("ch") || noun.ends_with(['s', 'x']) => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// Names the first `most` of `count` items and counts the rest: `H1, H2 and 7 more`.
pub fn first_of(items: impl IntoIterator<Item: Display>, count: usize, most: usize) -> String {
    let named = Vec::from_iter(items.into_iter().take(most).map(|item| item.to_string())).join(", ");
    if count > most { format!("{named} and {} more", count - most) } else { named }
}

/// As [`first_of`], for a whole list.
pub fn listed(items: &[impl Display], most: usize) -> String {
    first_of(items, items.len(), most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_is_singular() {
        assert_eq!([0, 1, 2].map(|count| counted(count, "tier")), ["0 tiers", "1 tier", "2 tiers"]);
        let nouns = ["switch", "entry", "key", "pass", "ISL"];
        assert_eq!(nouns.map(|noun| counted(2, noun)), ["2 switches", "2 entries", "2 keys", "2 passes", "2 ISLs"]);
    }
}
