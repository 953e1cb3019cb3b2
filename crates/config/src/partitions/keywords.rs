//! Parses the keywords and values of partitions.conf. Errors are messages without a location.

use std::net::Ipv6Addr;
use std::ops::RangeInclusive;

use weft_mad::{Gid, Guid, PKey, QKey, Scope, Sl};
use weft_text::parse_unambiguous_integer;

use crate::error::quoted;
use crate::partitions::rule::{GroupFlags, Membership, Ports};
use crate::spelling::suggestion;
use crate::syntax::{Bool, MAX_U8, MAX_U16, MAX_U32, Syntax};
use crate::units;

/// `WORD` or `WORD=VALUE`.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) word: &'a str,
    pub(super) value: Option<&'a str>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let (word, value) = text.split_once('=').map_or((text, None), |(word, value)| (word, Some(value.trim())));
        Self { word: word.trim(), value }
    }

    pub(super) fn list(text: &'a str) -> impl Iterator<Item = Self> {
        text.split(',').filter(|text| !text.trim().is_empty()).map(Self::new)
    }
}

#[derive(Clone, Copy)]
pub(super) enum PartitionFlag {
    Ipoib,
    Indx0,
    Defmember,
    Group(GroupFlag),
}

#[derive(Clone, Copy)]
pub(crate) enum GroupFlag {
    Mtu,
    Rate,
    Sl,
    Scope,
    QKey,
    TrafficClass,
    FlowLabel,
}

const GROUP_FLAGS: [(&str, GroupFlag); 7] = [
    ("mtu", GroupFlag::Mtu),
    ("rate", GroupFlag::Rate),
    ("sl", GroupFlag::Sl),
    ("scope", GroupFlag::Scope),
    ("Q_Key", GroupFlag::QKey),
    ("TClass", GroupFlag::TrafficClass),
    ("FlowLabel", GroupFlag::FlowLabel),
];

/// The keyword that equals `word`, or else the only keyword that starts with `word`.
fn keyword<T: Copy>(word: &str, keywords: &[(&str, T)]) -> Option<T> {
    let mut started = keywords.iter().filter(|(keyword, _)| keyword.starts_with(word));
    let only = started.next().filter(|_| started.next().is_none());
    keywords.iter().find(|(keyword, _)| *keyword == word).or(only).map(|&(_, meaning)| meaning)
}

fn unknown<T>(kind: &str, word: &str, keywords: &[(&str, T)]) -> String {
    let names: Vec<_> = keywords.iter().map(|&(name, _)| name).collect();
    format!("unknown {kind} {}; expected {}{}", quoted(word), names.join(", "), suggestion(word, &names))
}

pub(super) fn partition_flag(Pair { word, value }: Pair) -> Result<PartitionFlag, String> {
    let mut flags = vec![("ipoib", PartitionFlag::Ipoib), ("defmember", PartitionFlag::Defmember)];
    flags.extend(GROUP_FLAGS.map(|(name, flag)| (name, PartitionFlag::Group(flag))));
    // OpenSM accepts no abbreviation of indx0.
    let flag = if word == "indx0" { Some(PartitionFlag::Indx0) } else { keyword(word, &flags) };
    flags.push(("indx0", PartitionFlag::Indx0));
    match (flag.ok_or_else(|| unknown("flag", word, &flags))?, value) {
        // OpenSM would turn the flag on whatever its value.
        (PartitionFlag::Ipoib | PartitionFlag::Indx0, Some(value)) if Bool.parse(value, &false) != Some(true) => {
            Err(format!("the flag {word} takes no value; to turn it off, leave it out"))
        }
        (flag, _) => Ok(flag),
    }
}

pub(super) fn group_flag(word: &str) -> Result<GroupFlag, String> {
    keyword(word, &GROUP_FLAGS)
        .ok_or_else(|| unknown("group flag", word, &GROUP_FLAGS) + "; after mgid, a line holds only that group's flags")
}

impl GroupFlag {
    /// `name` is the flag as the file spells it.
    pub(crate) fn set(self, flags: &mut GroupFlags, name: &str, text: &str) -> Result<(), String> {
        let code = parse_unambiguous_integer(text);
        let no_code = |codes| format!("invalid {name} {}; expected a code, {codes}", quoted(text));
        match self {
            Self::Mtu => flags.mtu = code.and_then(units::mtu_of_code).ok_or_else(|| no_code(units::mtu_codes()))?,
            Self::Rate => {
                flags.rate = code.and_then(units::rate_of_code).ok_or_else(|| no_code(units::rate_codes()))?
            }
            Self::Sl => flags.sl = Sl(number(name, text, 0..=15)? as u8),
            Self::Scope => {
                flags.scopes.insert(scope(name, text)?);
            }
            Self::QKey => flags.qkey = QKey(number(name, text, 0..=MAX_U32)? as u32),
            Self::TrafficClass => flags.traffic_class = number(name, text, 0..=MAX_U8)? as u8,
            Self::FlowLabel => flags.flow_label = number(name, text, 0..=GroupFlags::MAX_FLOW_LABEL)? as u32,
        }
        Ok(())
    }
}

fn number(name: &str, text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    parse_unambiguous_integer(text).filter(|number| range.contains(number)).ok_or_else(|| {
        let (min, max) = range.into_inner();
        let max = if max > MAX_U8 { format!("{max:#x}") } else { max.to_string() };
        let form = if text.starts_with('0') { ", in decimal without a leading 0 or after 0x" } else { "" };
        format!("invalid {name} {}; expected a number from {min} to {max}{form}", quoted(text))
    })
}

pub(crate) fn scope(name: &str, text: &str) -> Result<Scope, String> {
    let scope =
        number(name, text, 1..=15).map_err(|problem| problem + " (2 is link-local, 5 site-local, 14 global)")?;
    Ok(Scope(scope as u8))
}

/// Clears the top bit, which a definition may set but which gives no membership.
pub(crate) fn pkey(text: &str) -> Result<PKey, String> {
    Ok(PKey(PKey(number("P_Key", text, 0..=MAX_U16)? as u16).partition()))
}

pub(super) fn membership(word: &str) -> Result<Membership, String> {
    keyword(word, &Membership::KEYWORDS).ok_or_else(|| unknown("membership", word, &Membership::KEYWORDS))
}

/// `None` for NONE.
pub(super) fn ports(word: &str) -> Result<Option<Ports>, String> {
    if let Some(guid) = parse_unambiguous_integer(word).filter(|&guid| guid != 0) {
        return Ok(Some(Ports::One(Guid(guid))));
    }
    let mut keywords = Ports::KEYWORDS.map(|(name, ports)| (name, Some(ports))).to_vec();
    keywords.push(("NONE", None));
    // A prefix of ALL is also a prefix of ALL_CAS and the others, but means ALL.
    let word_in_full = if !word.is_empty() && "ALL".starts_with(word) { "ALL" } else { word };
    keyword(word_in_full, &keywords).ok_or_else(|| {
        let names: Vec<_> = keywords.iter().map(|&(name, _)| name).collect();
        let expected = format!("0x and up to 16 hexadecimal digits, or {}", names.join(", "));
        format!("bad PortGUID {}; expected {expected}, between commas{}", quoted(word), suggestion(word, &names))
    })
}

pub(crate) fn mgid(text: &str) -> Result<Gid, String> {
    let gid = text.parse::<Ipv6Addr>().ok().map(|address| Gid(address.octets()));
    gid.filter(|gid| gid.is_multicast())
        .ok_or_else(|| format!("invalid mgid {}; expected a multicast GID such as ff12:401b::1", quoted(text)))
}
