//! The format of `weftsm-drains`: a line for each drain, with its port, the remote end if known, and the SM's GUID.
//!
//! ```text
//! 0x0002c90300f00d00:36 "leaf-1" 0x0002c90300f00e00:1 "spine\x202" 0x0002c90300a1b2c3
//! ```

use weft_fabric::PortKey;
use weft_mad::{NodeDescription, PortNum};
use weft_subnet::excluded::{Drain, Drains, NamedPort};

use crate::state_file::{self, guid, number};

/// The first line, with the version of the format.
pub const HEADING: &str = "weftsm-drains 1";
/// The first line of the file of disabled ports, whose other lines have the same form.
pub const DISABLED_HEADING: &str = "weftsm-disabled 1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected GUID:PORT and a name in quotes for one end or both, and then the SM's port GUID")]
pub struct DrainLineError;

/// Parses any run of whole lines after the heading.
pub fn parse(bytes: &[u8]) -> state_file::Parsed<PortKey, Drain, DrainLineError> {
    state_file::parse_entries(bytes, |line| drain(line).map(|drain| (drain.port.key, drain)).ok_or(DrainLineError))
}

pub fn format(drains: &Drains) -> String {
    let end = |NamedPort { key, name }| {
        let word = name.to_string().replace(' ', r"\x20").replace('#', r"\x23");
        format!("{}:{} \"{word}\" ", key.guid, key.number.0)
    };
    drains.values().map(|drain| format!("{}{}\n", String::from_iter(drain.ends().map(end)), drain.sm_guid)).collect()
}

fn drain(line: &str) -> Option<Drain> {
    let (port, remote, sm_guid) = match line.split_whitespace().take(6).collect::<Vec<_>>()[..] {
        [key, name, sm_guid] => (end(key, name)?, None, sm_guid),
        [key, name, remote_key, remote_name, sm_guid] => {
            (end(key, name)?, Some(end(remote_key, remote_name)?), sm_guid)
        }
        _ => return None,
    };
    let drain = Drain { port, remote, sm_guid: guid(sm_guid)?, is_disabled: false };
    let is_link = || drain.ends().all(|end| end.key.number != PortNum::MANAGEMENT);
    (remote.is_none() || is_link()).then_some(drain)
}

fn end(key: &str, name: &str) -> Option<NamedPort> {
    let (switch, port) = key.split_once(':')?;
    let key = PortKey { guid: guid(switch)?, number: PortNum(number(port)?.try_into().ok()?) };
    Some(NamedPort { key, name: unescape(name.strip_prefix('"')?.strip_suffix('"')?)? })
}

fn unescape(word: &str) -> Option<NodeDescription> {
    let mut runs = word.split(r"\x");
    let mut bytes = Vec::from(runs.next()?);
    for run in runs {
        let (digits, rest) = run.split_at_checked(2)?;
        let byte = u8::try_from(weft_text::parse_digits(digits, 16)?).ok()?;
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    if bytes.contains(&0) {
        return None;
    }
    let mut name = NodeDescription::default();
    name.0.get_mut(..bytes.len())?.copy_from_slice(&bytes);
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"0x0000000000000001:0 "" 0x0000000000000009
0x0000000000000002:7 "a\x20\x23\x22\x5cx41\x0a\xff節" 0x0000000000000003:1 "spine" 0x0000000000000009
"#;

    #[test]
    fn any_name_stays_one_word_and_comes_back_as_it_was() {
        let (drains, damaged) = parse(FILE.as_bytes());
        let name = drains.values().last().unwrap().port.name;
        assert_eq!((name.bytes(), damaged), (&[b"a #\"\\x41\n\xff", "節".as_bytes()].concat()[..], vec![]));
        assert_eq!(format(&drains), FILE);
        assert_eq!(parse(format!("# note\r\n{}", FILE.replace('\n', " # why\r\n")).as_bytes()).0, drains);
    }

    #[test]
    fn damage_costs_only_its_own_lines() {
        let long = format!("5:1 \"{}\" 9", "x".repeat(65));
        let lines = ["5:1 \"a\"", "5:256 \"a\" 9", "5:1 a 9", "5:1 \"\\x4\" 9", "5:1 \"a\" 6:0 \"b\" 9", &long];
        let (drains, damaged) = parse(format!("{}\n{FILE}", lines.join("\n")).as_bytes());
        assert_eq!((format(&drains).as_str(), damaged.len()), (FILE, lines.len()));
    }
}
