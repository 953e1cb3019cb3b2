//! Cuts the text into keywords and their values.
//!
//! As in OpenSM, several statements can share a line, and a list can go on in the next.

use super::super::values::{Ulp, Value};
use super::grammar;
use crate::Source;

#[derive(Debug)]
pub struct Statement<'a> {
    pub line: usize,
    pub word: &'a str,
    /// What follows the colon, or a ULP's comma together with that. It keeps its line breaks, but not its comments.
    pub value: Option<String>,
}

pub fn statements(source: Source<'_>) -> Vec<Statement<'_>> {
    let mut statements: Vec<Statement<'_>> = Vec::new();
    let mut last_line = 0;
    for (line, text) in source.lines() {
        let mut rest = split_at_first(text, '#').0.trim();
        if rest.is_empty() {
            continue;
        }
        if let Some(Statement { word, value: Some(value), .. }) = statements.last_mut()
            && goes_on(word, value, rest)
        {
            let (more, after) = cut_value(word, rest);
            value.extend(["\n".repeat(line - last_line).as_str(), more]);
            rest = after;
        }
        while !rest.is_empty() {
            let (word, after) = cut_word(rest);
            let value = after.strip_prefix(':').or(after.starts_with(',').then_some(after));
            let (value, after) = value.map(|value| cut_value(word, value)).map_or((None, after), |(v, a)| (Some(v), a));
            statements.push(Statement { line, word, value: value.map(str::to_owned) });
            rest = after;
        }
        last_line = line;
    }
    statements
}

/// The entries between the commas of a value that starts on `line`, each with its own line.
pub fn entries(mut line: usize, value: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = Some(value);
    std::iter::from_fn(move || {
        let entry;
        (entry, rest) = split_at_first(rest?, ',');
        let start = line + entry[..entry.len() - entry.trim_start().len()].matches('\n').count();
        line += entry.matches('\n').count();
        Some((start, entry.trim()))
    })
}

/// The characters outside pairs of double quotes, with their places. A quote that its line does not close is text.
pub fn outside_quotes(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut resume = 0;
    text.char_indices().filter(move |&(place, character)| {
        if place >= resume && character == '"' {
            resume = quotation(&text[place..]).map_or(0, |inside| place + inside.len() + 2);
        }
        place >= resume
    })
}

pub fn without_quotes(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(place) = text.find('"') {
        let (kept, skipped) = quotation(&text[place..]).map_or(("\"", 1), |inside| (inside, inside.len() + 2));
        plain.extend([&text[..place], kept]);
        text = &text[place + skipped..];
    }
    (plain + text).trim().to_owned()
}

/// What stands between the quote that starts `text` and the next on its line.
fn quotation(text: &str) -> Option<&str> {
    let (inside, after) = text[1..].split_at(text[1..].find(['"', '\n'])?);
    after.starts_with('"').then_some(inside)
}

fn split_at_first(text: &str, separator: char) -> (&str, Option<&str>) {
    let found = outside_quotes(text).find(|&(_, character)| character == separator);
    found.map_or((text, None), |(place, _)| (&text[..place], Some(&text[place + 1..])))
}

fn goes_on(word: &str, value: &str, next_line: &str) -> bool {
    const JOINTS: [char; 3] = [',', '-', ':'];
    let value = value.trim_end();
    let is_open =
        value.is_empty() || word != grammar::USE && (value.ends_with(JOINTS) || next_line.starts_with(JOINTS));
    is_open && !starts_statement(word, next_line)
}

/// Whether `text` starts with a keyword that ends the value of `word`.
fn starts_statement(word: &str, text: &str) -> bool {
    let (next, after) = cut_word(text);
    grammar::is_bracket(next)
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
    let is_end = |&(place, character): &(usize, char)| {
        let starts_word = !character.is_whitespace() && text[..place].ends_with(char::is_whitespace);
        word != grammar::USE && starts_word && starts_statement(word, &text[place..])
    };
    text.split_at(outside_quotes(text).find(is_end).map_or(text.len(), |(place, _)| place))
}
