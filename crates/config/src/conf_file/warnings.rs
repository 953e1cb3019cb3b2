//! The warnings about unknown keys and misread lines, summarised when there are many.

use std::path::Path;

use crate::error::quoted;
use crate::settings::{ROWS, Row};
use crate::spelling::nearest;

/// Beyond this many warnings of one kind, a summary takes their place.
const MAX_LISTED: usize = 5;
/// How many unknown keys are searched for typos.
const MAX_SEARCHED: usize = 500;

#[derive(Default)]
pub(crate) struct Warnings {
    /// The keys, with their line numbers if the file is an opensm.conf.
    pub(crate) unknown: Vec<(Option<usize>, String)>,
    /// Line numbers, and what OpenSM would need there.
    pub(super) misread_by_opensm: Vec<(usize, String)>,
}

impl Warnings {
    pub(crate) fn into_notices(self, path: &Path) -> Vec<String> {
        let path = path.display();
        let mut notices = Vec::new();
        if self.unknown.len() > MAX_LISTED {
            notices.push(format!("{path}: {}", self.unknown_summary()));
        } else {
            notices.extend(self.unknown.iter().map(|(line, key)| {
                let guess = nearest_key(key, key.len() * 2 / 5).map(|known| format!("; the nearest key is {known}"));
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                format!("{path}{line}: ignored the unknown key {}{}", quoted(key), guess.unwrap_or_default())
            }));
        }

        let misread = &self.misread_by_opensm;
        notices.extend(misread.iter().take(MAX_LISTED).map(|(line, advice)| {
            format!("{path}:{line}: OpenSM would read this line differently; it needs {advice}")
        }));
        if misread.len() > MAX_LISTED {
            notices.push(format!("{path}: OpenSM would read {} lines differently in all", misread.len()));
        }
        notices
    }

    /// Lists likely typos first, so that they do not hide among the hundreds of keys that only NVIDIA's OpenSM has.
    fn unknown_summary(&self) -> String {
        let searched = self.unknown.iter().take(MAX_SEARCHED);
        let mut examples: Vec<_> = searched.map(|(line, key)| (line, key, nearest_key(key, 1))).collect();
        examples.sort_by_key(|(.., guess)| guess.is_none());
        let examples = examples.iter().take(MAX_LISTED).map(|(line, key, guess)| {
            let guess = guess.map(|known| format!(" (close to {known})")).unwrap_or_default();
            let line = line.map(|line| format!(" on line {line}")).unwrap_or_default();
            format!("{}{line}{guess}", quoted(key))
        });
        format!("ignored {} unknown keys, among them {}", self.unknown.len(), examples.collect::<Vec<_>>().join(", "))
    }
}

fn nearest_key(key: &str, max_edits: usize) -> Option<&'static str> {
    nearest(key, ROWS.iter().flat_map(Row::keys), max_edits)
}
