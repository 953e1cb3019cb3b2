//! Reads partitions.conf. Where OpenSM would guess or skip a word, the file is refused.

use weft_mad::PKey;

use super::keywords::{self, Pair, PartitionFlag};
use super::rule::{Membership, Rule};
use super::{Partitions, PartitionsBuilder};
use crate::error::quoted;
use crate::source::Notices;
use crate::{ConfigError, Source};

/// OpenSM cuts a longer line in two, even within a GUID.
const OPENSM_LINE_BYTES: usize = 4093;

/// A rule whose `;` is still to come.
struct OpenRule {
    line: usize,
    rule: Rule,
    defmember: Membership,
}

impl Partitions {
    /// Appends warnings for the log to `notices`. A file without any rule gives the default partition, as in OpenSM.
    pub fn parse(source: Source<'_>, notices: &mut Vec<String>) -> Result<Self, ConfigError> {
        let error = |line, problem| source.error(line, problem).with_parse_error_landmark();
        let mut warnings = Notices::new(source.path);
        let mut builder = PartitionsBuilder::new();
        let mut close = |OpenRule { line, rule, .. }, warnings: &mut Notices| {
            builder.add(rule, &mut |warning| warnings.on_line(line, warning)).map_err(|problem| error(line, problem))
        };

        let mut open = None;
        for (line, text) in source.lines() {
            if text.len() > OPENSM_LINE_BYTES {
                warnings
                    .on_line(line, format!("OpenSM would misread this line, of more than {OPENSM_LINE_BYTES} bytes"));
            }
            for piece in text.split('#').next().unwrap_or_default().split_inclusive(';') {
                if !piece.trim().is_empty() {
                    let rule = read(open.take(), line, piece.trim_end_matches(';')).map_err(|it| error(line, it))?;
                    if piece.ends_with(';') { close(rule, &mut warnings)? } else { open = Some(rule) }
                }
            }
        }
        if let Some(rule) = open {
            warnings.on_line(rule.line, "this definition has no `;` at its end: is the file complete?");
            close(rule, &mut warnings)?;
        }

        let partitions = builder.finish(&mut |warning| warnings.on_file(warning));
        if partitions.is_open() {
            warnings.on_file("defines no partition, so every port is a full member of the default partition");
        }
        notices.extend(warnings.into_notices());
        Ok(partitions)
    }
}

/// Continues the open rule, or starts a new one. `text` is the part of one line that belongs to that rule.
fn read(open: Option<OpenRule>, line: usize, text: &str) -> Result<OpenRule, String> {
    let (mut open, list) = match open {
        Some(open) => (open, text),
        None => {
            let (head, list) = text.split_once(':').filter(|(head, _)| !head.trim_start().starts_with("mgid=")).ok_or(
                "no partition definition found; expected NAME=PKEY, its flags and `:` on one line, then the members and `;`",
            )?;
            (read_head(line, head)?, list)
        }
    };
    match open.read_list(list) {
        Err(problem) if open.line < line && text.contains(':') && !text.contains("mgid") => {
            Err(format!("{problem}; does the definition on line {} lack its `;`?", open.line))
        }
        result => result.map(|()| open),
    }
}

/// `NAME=PKEY, FLAG, ...`
fn read_head(line: usize, head: &str) -> Result<OpenRule, String> {
    let (title, flags) = head.split_once(',').unwrap_or((head, ""));
    let (name, pkey) = match Pair::new(title) {
        Pair { word, value: None } if word.starts_with(|c: char| c.is_ascii_digit()) => ("", Some(word)),
        Pair { word, value } => (word, value),
    };
    let name = (!name.is_empty()).then(|| name.to_owned());
    let pkey = pkey.map_or(Ok(PKey(0)), keywords::pkey)?;
    let mut open = OpenRule { line, rule: Rule { name, pkey, ..Rule::default() }, defmember: Membership::Limited };
    for pair in Pair::list(flags) {
        match keywords::partition_flag(pair)? {
            PartitionFlag::Ipoib => open.rule.ipoib = true,
            PartitionFlag::Indx0 => open.rule.indx0 = true,
            PartitionFlag::Defmember => open.defmember = keywords::membership(pair.value.unwrap_or_default())?,
            PartitionFlag::Group(flag) => flag.set(&mut open.rule.flags, pair.word, pair.value.unwrap_or_default())?,
        }
    }
    Ok(open)
}

impl OpenRule {
    /// Reads members, and then at most one multicast group, whose flags take the rest of the line.
    fn read_list(&mut self, list: &str) -> Result<(), String> {
        let mut pairs = Pair::list(list);
        while let Some(pair) = pairs.next() {
            if pair.word == "mgid" {
                let mgid = keywords::mgid(pair.value.unwrap_or_default())?;
                let mut flags = self.rule.flags.inherited();
                for pair in pairs.by_ref() {
                    keywords::group_flag(pair.word)?.set(&mut flags, pair.word, pair.value.unwrap_or_default())?;
                }
                self.rule.groups.push((mgid, flags));
            } else {
                let ports = keywords::ports(pair.word)?;
                let membership = pair.value.map_or(Ok(self.defmember), keywords::membership);
                let membership = membership.map_err(|problem| format!("{}: {problem}", quoted(pair.word)))?;
                self.rule.members.extend(ports.map(|ports| (ports, membership)));
            }
        }
        Ok(())
    }
}
