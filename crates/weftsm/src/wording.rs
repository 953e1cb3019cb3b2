//! Counts and lists for sentences.

use std::fmt::Display;

/// `1 switch`, `2 switches`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// `H1, H2 and 7 more`. The `items` are the first of `count`, and at least `most` of those.
pub fn first_of(items: impl IntoIterator<Item: Display>, count: usize, most: usize) -> String {
    let named = Vec::from_iter(items.into_iter().take(most).map(|item| item.to_string())).join(", ");
    if count > most { format!("{named} and {} more", count - most) } else { named }
}

/// Those after the first `most` are only counted.
pub fn listed(items: &[impl Display], most: usize) -> String {
    first_of(items, items.len(), most)
}
