//! Suggests the known name that is closest to a misspelt one.

/// The name that is the fewest edits from `word`, if there is one within `max_edits`. Case does not count.
pub(crate) fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>, max_edits: usize) -> Option<&'a str> {
    let word = word.to_lowercase();
    names
        .filter(|name| name.len().abs_diff(word.len()) <= max_edits)
        .map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name))
        .filter(|&(edits, _)| edits <= max_edits)
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, name)| name)
}

/// A "did you mean" to append to a message about the unknown `word`, or nothing if no name is close.
pub(crate) fn suggestion(word: &str, names: &[&str]) -> String {
    let nearest = nearest(word, names.iter().copied(), (word.len() / 2).min(3));
    nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}
