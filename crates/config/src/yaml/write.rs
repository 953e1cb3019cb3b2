//! Lays out YAML for people. serde_yaml cannot write a comment, a hexadecimal number or a list on one line.

use std::fmt::{Display, Write};

use weft_text::strip_hex_prefix;

/// A list of single values that is no longer than this stays on one line.
const MAX_INLINE_CHARS: usize = 90;

pub(super) enum Item {
    /// A scalar, already quoted if it needs quotes.
    Single(String),
    List(Vec<Item>),
    Map(Vec<(String, Item)>),
}

impl Item {
    pub(super) fn plain(value: impl Display) -> Self {
        Self::Single(value.to_string())
    }

    pub(super) fn text(text: &str) -> Self {
        Self::Single(spell(text))
    }

    /// A name in a list, where a hexadecimal number needs quotes to keep its spelling.
    pub(super) fn name(text: &str) -> Self {
        if is_hex(text) { Self::Single(format!("\"{text}\"")) } else { Self::text(text) }
    }

    fn inline(&self) -> Option<String> {
        match self {
            Self::Single(text) => Some(text.clone()),
            Self::List(items) => {
                let single = |item: &Item| matches!(item, Self::Single(_)).then(|| item.inline())?;
                let line = format!("[{}]", items.iter().map(single).collect::<Option<Vec<_>>>()?.join(", "));
                (line.len() <= MAX_INLINE_CHARS).then_some(line)
            }
            Self::Map(entries) => entries.is_empty().then(|| "{}".to_owned()),
        }
    }

    /// The lines that give this item as the value of `key`.
    pub(super) fn lines_under(&self, key: &str) -> Vec<String> {
        match self.inline() {
            Some(line) => vec![format!("{key}: {line}")],
            None => [format!("{key}:")].into_iter().chain(indented(self.lines())).collect(),
        }
    }

    fn lines(&self) -> Vec<String> {
        match self {
            Self::Single(text) => vec![text.clone()],
            Self::Map(entries) => entries.iter().flat_map(|(key, value)| value.lines_under(key)).collect(),
            Self::List(items) => {
                let bullet = |(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' });
                let lines = |item: &Item| item.inline().map_or_else(|| item.lines(), |line| vec![line]);
                items.iter().flat_map(|item| lines(item).into_iter().enumerate().map(bullet)).collect()
            }
        }
    }
}

pub(super) fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

fn is_hex(text: &str) -> bool {
    strip_hex_prefix(text).is_some_and(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()))
}

/// Quotes `text`, unless every YAML reader takes it as this text or as the hexadecimal number that it spells.
pub(super) fn spell(text: &str) -> String {
    const OTHER_MEANINGS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !OTHER_MEANINGS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_word || is_hex(text) {
        return text.to_owned();
    }
    let mut spelled = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => spelled.extend(['\\', c]),
            _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
                _ = write!(spelled, "\\u{:04x}", u32::from(c));
            }
            _ => spelled.push(c),
        }
    }
    spelled + "\""
}
