//! Cuts the text into keywords and their values.
//!
//! As in OpenSM, several statements can share a line, and a list can continue on the next line.

use super::super::values::{Ulp, Value};
use super::grammar;
use crate::Source;

#[derive(Debug)]
pub(super) struct Statement<'a> {
    pub line: usize,
    pub word: &'a str,
    /// The text after the colon, or from the comma after a ULP. Line breaks are kept and comments are removed.
    pub value: Option<String>,
}

pub(super) fn statements(source: Source<'_>) -> Vec<Statement<'_>> {
    let mut statements: Vec<Statement<'_>> = Vec::new();
    let mut last_line = 0;
    for (line, text) in source.lines() {
        let mut rest = split_at_first(text, '#').0.trim();
        if rest.is_empty() {
            continue;
        }
        if let Some(Statement { word, value: Some(value), .. }) = statements.last_mut()
            && continues_value(word, value, rest)
        {
            let (more, after) = cut_value(word, rest);
            value.extend(["\n".repeat(line - last_line).as_str(), more]);
            rest = after;
        }
        while !rest.is_empty() {
            let (word, after) = cut_word(rest);
            let value = after.strip_prefix(':').or(after.starts_with(',').then_some(after));
            let (value, after) = match value.map(|value| cut_value(word, value)) {
                Some((value, after)) => (Some(value), after),
                None => (None, after),
            };
            statements.push(Statement { line, word, value: value.map(str::to_owned) });
            rest = after;
        }
        last_line = line;
    }
    statements
}

/// The entries between the commas of a value that starts on `line`, each with its own line.
pub(super) fn entries(mut line: usize, value: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = Some(value);
    std::iter::from_fn(move || {
        let entry;
        (entry, rest) = split_at_first(rest?, ',');
        let start = line + entry[..entry.len() - entry.trim_start().len()].matches('\n').count();
        line += entry.matches('\n').count();
        Some((start, entry.trim()))
    })
}

/// The characters outside double quotes, with their offsets. A quote that is not closed on its line is plain text.
pub(super) fn outside_quotes(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut resume = 0;
    text.char_indices().filter(move |&(offset, character)| {
        if offset >= resume && character == '"' {
            resume = quotation(&text[offset..]).map_or(0, |inside| offset + inside.len() + 2);
        }
        offset >= resume
    })
}

pub(super) fn without_quotes(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(offset) = text.find('"') {
        let (kept, skipped) = quotation(&text[offset..]).map_or(("\"", 1), |inside| (inside, inside.len() + 2));
        plain.extend([&text[..offset], kept]);
        text = &text[offset + skipped..];
    }
    (plain + text).trim().to_owned()
}

/// The text between the quote that starts `text` and the next quote on the same line.
fn quotation(text: &str) -> Option<&str> {
    let (inside, after) = text[1..].split_at(text[1..].find(['"', '\n'])?);
    after.starts_with('"').then_some(inside)
}

fn split_at_first(text: &str, separator: char) -> (&str, Option<&str>) {
    let found = outside_quotes(text).find(|&(_, character)| character == separator);
    found.map_or((text, None), |(offset, _)| (&text[..offset], Some(&text[offset + 1..])))
}

fn continues_value(word: &str, value: &str, next_line: &str) -> bool {
    const JOINTS: [char; 3] = [',', '-', ':'];
    let value = value.trim_end();
    let is_open =
        value.is_empty() || word != grammar::USE && (value.ends_with(JOINTS) || next_line.starts_with(JOINTS));
    is_open && !starts_statement(word, next_line)
}

/// Whether `text` starts with a keyword that ends the value of `word`.
fn starts_statement(word: &str, text: &str) -> bool {
    let (next, after) = cut_word(text);
    grammar::is_block_keyword(next)
        || after.starts_with(':') && grammar::is_field(next)
        || after.starts_with([':', ',']) && Ulp::parse(word).and(Ulp::parse(next)).is_some()
}

fn cut_word(text: &str) -> (&str, &str) {
    let (word, rest) =
        text.split_at(text.find(|c: char| c.is_whitespace() || c == ':' || c == ',').unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// A description runs to the end of its line, and any other value to the next keyword.
fn cut_value<'a>(word: &str, text: &'a str) -> (&'a str, &'a str) {
    let is_end = |&(offset, character): &(usize, char)| {
        let starts_word = !character.is_whitespace() && text[..offset].ends_with(char::is_whitespace);
        word != grammar::USE && starts_word && starts_statement(word, &text[offset..])
    };
    text.split_at(outside_quotes(text).find(is_end).map_or(text.len(), |(offset, _)| offset))
}
