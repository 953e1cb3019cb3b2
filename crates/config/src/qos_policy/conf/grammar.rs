//! The blocks and fields that qos-policy.conf allows at each level, and the parser that builds their tree.

use super::super::values::Ulp;
use super::statements::Statement;
use crate::error::quoted;
use crate::spelling::nearest;
use crate::{ConfigError, Source};

pub(super) const USE: &str = "use";
pub(super) const ULPS: &str = "qos-ulps";
const FILE: &str = "";
/// This prefix and a block's name close the block.
const END: &str = "end-";

/// Each block, with the blocks and the fields that it can hold.
const BLOCKS: [(&str, &[&str], &[&str]); 13] = [
    (FILE, &["port-groups", "qos-setup", "qos-levels", "qos-match-rules", ULPS], &[]),
    ("port-groups", &["port-group"], &[]),
    ("port-group", &[], &["name", USE, "port-guid", "port-name", "partition", "pkey", "node-type"]),
    ("qos-setup", &["vlarb-tables", "sl2vl-tables"], &[]),
    ("vlarb-tables", &["vlarb-scope"], &[]),
    ("vlarb-scope", &[], &["group", "across", "vlarb-high", "vlarb-low", "vl-high-limit"]),
    ("sl2vl-tables", &["sl2vl-scope"], &[]),
    ("sl2vl-scope", &[], &["group", "across", "across-from", "across-to", "from", "to", "sl2vl-table"]),
    ("qos-levels", &["qos-level"], &[]),
    ("qos-level", &[], &["name", USE, "sl", "mtu-limit", "rate-limit", "packet-life", "pkey", "path-bits"]),
    ("qos-match-rules", &["qos-match-rule"], &[]),
    ("qos-match-rule", &[], &[USE, "source", "destination", "qos-class", "service-id", "pkey", "qos-level-name"]),
    (ULPS, &[], Ulp::WORDS),
];

#[derive(Debug, Default)]
pub(super) struct Block {
    pub name: &'static str,
    pub line: usize,
    pub blocks: Vec<Block>,
    pub fields: Vec<BlockField>,
}

#[derive(Debug)]
pub(super) struct BlockField {
    pub key: &'static str,
    pub line: usize,
    pub value: String,
}

impl Block {
    /// The blocks with this name at any depth, in file order.
    pub(super) fn find_all(&self, name: &str) -> Vec<&Self> {
        if self.name == name { vec![self] } else { self.blocks.iter().flat_map(|block| block.find_all(name)).collect() }
    }

    pub(super) fn fields_named(&self, key: &str) -> impl Iterator<Item = &BlockField> {
        self.fields.iter().filter(move |field| field.key == key)
    }
}

/// Whether the word opens or closes a block.
pub(super) fn is_block_keyword(word: &str) -> bool {
    let name = word.strip_prefix(END).unwrap_or(word);
    BLOCKS[1..].iter().any(|&(block, ..)| block == name)
}

pub(super) fn is_field(word: &str) -> bool {
    BLOCKS.iter().any(|&(block, _, fields)| block != ULPS && fields.contains(&word))
}

pub(super) fn tree(source: Source<'_>, statements: Vec<Statement<'_>>) -> Result<Block, ConfigError> {
    fill(source, Block::default(), &mut statements.into_iter())
}

fn fill<'a>(
    source: Source<'_>,
    mut block: Block,
    statements: &mut impl Iterator<Item = Statement<'a>>,
) -> Result<Block, ConfigError> {
    let (blocks, fields) = contents(block.name);
    let end = format!("{END}{}", block.name);
    while let Some(Statement { line, word, value }) = statements.next() {
        let inner = blocks.iter().find(|&&name| name == word);
        let key = fields.iter().find(|&&key| key == word || block.name == ULPS && key.eq_ignore_ascii_case(word));
        match (inner, key, value) {
            (Some(name), _, None) => {
                block.blocks.push(fill(source, Block { name, line, ..Block::default() }, statements)?)
            }
            (_, Some(key), Some(value)) if block.name == ULPS || !value.starts_with(',') => {
                block.fields.push(BlockField { key, line, value });
            }
            (_, Some(key), _) => return Err(source.error(line, format!("expected a colon and a value after {key}"))),
            (.., None) if word == end && block.name != FILE => return Ok(block),
            (.., Some(_)) if inner.is_some() || word == end => {
                return Err(source.error(line, format!("{word} takes no colon or value")));
            }
            _ => return Err(source.error(line, misplaced(word, &block, &end))),
        }
    }
    if block.name == FILE { Ok(block) } else { Err(source.error(block.line, format!("the file ends before {end}"))) }
}

fn contents(name: &str) -> (&'static [&'static str], &'static [&'static str]) {
    BLOCKS.iter().find(|&&(block, ..)| block == name).map(|&(_, blocks, fields)| (blocks, fields)).unwrap_or_default()
}

fn misplaced(word: &str, block: &Block, end: &str) -> String {
    let (blocks, fields) = contents(block.name);
    let valid: Vec<&str> = blocks.iter().chain(fields).copied().chain((block.name != FILE).then_some(end)).collect();
    let expected = format!("expected one of {}", valid.join(", "));
    if is_block_keyword(word) || is_field(word) {
        return match block.name {
            FILE => format!("{word} cannot stand outside a section; {expected}"),
            name => format!("{word} cannot stand in the {name} that starts on line {}; {expected}", block.line),
        };
    }
    let advice = nearest(word, valid.into_iter(), 2).map_or(expected, |guess| format!("did you mean {guess}?"));
    format!("unknown keyword {}; {advice}", quoted(word))
}
