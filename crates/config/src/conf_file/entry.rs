//! Splits a line of opensm.conf into its key and value, and joins them again.

use crate::files::BYTE_ORDER_MARK;

const QUOTES: [char; 2] = ['"', '\''];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry<'a> {
    pub(super) key: &'a str,
    pub(super) value: &'a str,
}

impl<'a> Entry<'a> {
    /// `None` for a comment or a blank line.
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim_start_matches(BYTE_ORDER_MARK).trim();
        let first = line.chars().next().filter(|&c| c != '#')?.len_utf8();
        // The key ends at a colon too, so that `key: value` is a bad value and not merely an unknown key.
        let end = line[first..].find(|c: char| c.is_whitespace() || "=:#".contains(c));
        let (key, rest) = line.split_at(end.map_or(line.len(), |end| first + end));
        let rest = rest.trim_start();
        Some(Self { key, value: value(rest.strip_prefix('=').unwrap_or(rest)) })
    }

    /// Whether OpenSM finds this entry in `line`. OpenSM accepts no `=`, no byte-order mark and no `#` between quotes.
    pub(super) fn is_same_for_opensm(self, line: &str) -> bool {
        let line = without_comment(line).trim_ascii();
        let (key, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let rest = rest.trim_ascii();
        let unquoted = QUOTES.iter().find_map(|&quote| rest.strip_prefix(quote)?.strip_suffix(quote));
        self == Entry { key, value: unquoted.unwrap_or(rest) }
    }
}

fn without_comment(text: &str) -> &str {
    text.split_once('#').map_or(text, |(before, _)| before)
}

/// What follows a key, without its quotes and its comment.
fn value(text: &str) -> &str {
    let text = text.trim();
    let between = |quote: char| {
        let inner = text.strip_prefix(quote)?;
        let is_last = |rest: &str| rest.trim_start().chars().next().is_none_or(|c| c == '#');
        inner.match_indices(quote).find(|&(end, _)| is_last(&inner[end + 1..])).map(|(end, _)| &inner[..end])
    };
    QUOTES.into_iter().find_map(between).unwrap_or_else(|| without_comment(text).trim_end())
}

/// The line that parses to this key and value, with quotes only if it needs them.
pub(super) fn line_for(key: &str, value: &str) -> String {
    let plain = format!("{key} {value}");
    let quoted = QUOTES.map(|quote| format!("{key} {quote}{value}{quote}"));
    let parses_back = |line: &&String| Entry::parse(line) == Some(Entry { key, value });
    [&plain].into_iter().chain(&quoted).find(parses_back).unwrap_or(&plain).clone()
}
