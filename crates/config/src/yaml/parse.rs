//! From the text to the tree, within the limits.
//!
//! serde_yaml gives a value as it was written only to a caller that knows it to be a single value. So a first pass
//! finds the shape of the tree, and a second one fills in the texts, whose addresses tell their lines.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use weft_text::{parse_integer, parse_unambiguous_integer};

use super::tree::{Fault, Node, Value};

const MAX_DEPTH: usize = 16;
/// With each alias counted as what it stands for.
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 32 << 20;

pub(super) fn parse(text: &str) -> Result<Node, Fault> {
    screen(text)?;
    let starts: Vec<_> = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect();
    let mut reader = Reader { text, starts: &starts, line: 1, values: 0, text_bytes: 0 };
    let fault = |error| library_fault(&error, text);
    let document = || serde_yaml::Deserializer::from_str(text);
    let mut root = Shape { reader: &mut reader, depth: 0 }.deserialize(document()).map_err(fault)?;
    reader.text_bytes = 0;
    Fill { reader: &mut reader, node: &mut root }.deserialize(document()).map_err(fault)?;
    root.refuse_repeated_keys()?;
    Ok(root)
}

fn too_deep() -> String {
    format!("nested more than {MAX_DEPTH} deep, the limit")
}

/// Finds what the library would take long over (brackets in brackets), get wrong (an anchor that is defined again),
/// or report in a way that hides the cause.
fn screen(text: &str) -> Result<(), Fault> {
    let mut depth = 0usize;
    let mut anchors = BTreeSet::new();
    for (line, text) in (1..).zip(text.lines()) {
        let fault = |problem: &str| Err(Fault { line: Some(line), problem: problem.into() });
        if text.contains(|c: char| c.is_control() && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}')) {
            return fault("found a control character; expected text");
        }
        let (mut quote, mut previous, mut starts_value) = (None, ' ', true);
        let mut chars = text.char_indices().peekable();
        while let Some((at, c)) = chars.next() {
            match (quote, c) {
                (Some('"'), '\\') => _ = chars.next(),
                (Some('\''), '\'') if chars.next_if(|&(_, next)| next == '\'').is_some() => {}
                (Some(_), _) => quote = quote.filter(|&quote| quote != c),
                (None, '#') if previous.is_whitespace() => break,
                (None, _) if c.is_whitespace() && !c.is_ascii() => {
                    return fault("found a no-break or other special space; use a plain one, or quote the text");
                }
                (None, '"' | '\'') if starts_value => quote = Some(c),
                (None, '[' | '{') if depth == MAX_DEPTH => return fault(&too_deep()),
                (None, '[' | '{') => depth += 1,
                (None, ']' | '}') => depth = depth.saturating_sub(1),
                (None, '&') if starts_value => {
                    let name = text[at + 1..].split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).next();
                    if !anchors.insert(name) {
                        return fault("this anchor is defined twice; give each a name of its own");
                    }
                }
                _ => {}
            }
            starts_value = "[{,:-?".contains(c) || starts_value && c.is_whitespace();
            previous = c;
        }
    }
    Ok(())
}

fn library_fault(error: &serde_yaml::Error, text: &str) -> Fault {
    let line = error.location().map(|location| location.line().min(text.lines().count()).max(1));
    let mut problem = error.to_string();
    // The library starts our own messages with the keys that lead there, and a mistyped one may hold a secret.
    if let Some((_, own)) = problem.rsplit_once(OWN) {
        problem = own.split(" at line ").next().unwrap_or_default().to_owned();
    } else if line.and_then(|line| text.lines().nth(line - 1)).is_some_and(is_indented_with_tab) {
        problem = "YAML is indented with spaces, not tabs".to_owned();
    } else if problem.contains("repetition limit") {
        problem = "the aliases stand for more than 100 times the size of the file, the limit".to_owned();
    } else {
        problem = format!("invalid YAML: {problem}");
    }
    Fault { line, problem }
}

fn is_indented_with_tab(line: &str) -> bool {
    line.trim_start_matches(' ').starts_with('\t')
}

/// Marks where our own message starts within the library's.
const OWN: char = '\0';

fn refuse<T, E: Error>(problem: impl fmt::Display) -> Result<T, E> {
    Err(E::custom(format_args!("{OWN}{problem}")))
}

struct Reader<'a> {
    text: &'a str,
    /// Of each line.
    starts: &'a [usize],
    /// Of the last text that was seen.
    line: usize,
    values: usize,
    text_bytes: usize,
}

impl Reader<'_> {
    fn count<E: Error>(&mut self, values: usize, text_bytes: usize) -> Result<(), E> {
        self.values += values;
        self.text_bytes += text_bytes;
        if self.values > MAX_VALUES || self.text_bytes > MAX_TEXT_BYTES {
            let limit = format!("{MAX_VALUES} values or {} MiB of text", MAX_TEXT_BYTES >> 20);
            return refuse(format_args!("more than {limit} with the aliases written out, the limit"));
        }
        Ok(())
    }
}

struct Shape<'r, 'a> {
    reader: &'r mut Reader<'a>,
    depth: usize,
}

impl<'a> Shape<'_, 'a> {
    fn inner(&mut self) -> Shape<'_, 'a> {
        Shape { reader: self.reader, depth: self.depth + 1 }
    }
}

impl<'de> DeserializeSeed<'de> for Shape<'_, '_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        if self.depth > MAX_DEPTH {
            return refuse(too_deep());
        }
        self.reader.count(1, 0)?;
        Ok(Node { line: 0, value: deserializer.deserialize_any(self)? })
    }
}

macro_rules! single_values {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: Error>(self, _: $type) -> Result<Value, E> {
            Ok(Value::Text(String::new()))
        }
    )*};
}

impl<'de> Visitor<'de> for Shape<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    single_values!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.reader.count(0, text.len()).map(|()| Value::Text(String::new()))
    }
    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        refuse("found a tag; a text that starts with `!` needs quotes")
    }
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self.inner()).transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }
    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key_seed(self.inner())? {
            if key.text().is_none() {
                return refuse("a key is missing or is not a word");
            }
            entries.push((key, map.next_value_seed(self.inner())?));
        }
        Ok(Value::Map(entries))
    }
}

struct Fill<'r, 'a> {
    reader: &'r mut Reader<'a>,
    node: &'r mut Node,
}

impl<'de> DeserializeSeed<'de> for Fill<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.node.line = self.reader.line;
        match self.node.value {
            Value::Null => deserializer.deserialize_any(IgnoredAny).map(drop),
            Value::Text(_) => deserializer.deserialize_str(self),
            Value::List(_) | Value::Map(_) => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Fill<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what the first pass found")
    }

    /// A text with escapes or line breaks is a copy, and keeps the line of the text before it.
    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        let Reader { text: file, starts, line, .. } = self.reader;
        let offset = text.as_ptr().addr().checked_sub(file.as_ptr().addr());
        if let Some(before) = offset.and_then(|offset| file.get(..offset)) {
            *line = starts.partition_point(|&start| start <= before.len());
            if !before.ends_with(['"', '\'']) && parse_integer(text) != parse_unambiguous_integer(text) {
                return refuse(
                    "a leading 0 is octal to some and decimal to others; drop it, or write 0x for hexadecimal",
                );
            }
        }
        *self.node = Node { line: *line, value: Value::Text(text.to_owned()) };
        self.reader.count(0, text.len())
    }
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if let Value::List(items) = &mut self.node.value {
            for node in items {
                list.next_element_seed(Fill { reader: self.reader, node })?;
            }
        }
        Ok(())
    }
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let Value::Map(entries) = &mut self.node.value {
            for (key, value) in entries.iter_mut() {
                map.next_key_seed(Fill { reader: self.reader, node: key })?;
                map.next_value_seed(Fill { reader: self.reader, node: value })?;
            }
            self.node.line = entries.first().map_or(self.node.line, |(key, _)| key.line);
        }
        Ok(())
    }
}
