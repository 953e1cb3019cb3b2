//! The node name map, which names nodes by GUID: `0xGUID "name"` on each line, as ibnetdiscover reads it too.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_mad::Guid;
use weft_text::parse_unambiguous_integer;

use crate::error::quoted;
use crate::source::Notices;
use crate::{ConfigError, Source};

const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeNames(pub BTreeMap<Guid, Arc<str>>);

impl NodeNames {
    /// Appends warnings for the log to `notices`.
    pub fn parse(source: Source<'_>, notices: &mut Vec<String>) -> Result<Self, ConfigError> {
        let mut names = BTreeMap::new();
        let mut warnings = Notices::new(source.path);
        for (line, text) in source.lines() {
            let text = text.trim();
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            let (guid, rest) = text.split_at(text.find(|c: char| c.is_whitespace() || c == '#').unwrap_or(text.len()));
            let Some(guid) = parse_unambiguous_integer(guid).map(Guid) else {
                let expected = "0x and up to 16 hexadecimal digits, a space and the name between double quotes";
                return Err(source.error(line, format!("invalid node GUID {}; expected {expected}", quoted(guid))));
            };
            let name = name(rest.trim_start()).replace('\t', " ");
            if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
                let problem = format!("invalid name; expected up to {MAX_NAME_BYTES} bytes without control characters");
                return Err(source.error(line, problem));
            }
            if name.trim().is_empty() {
                warnings.on_line(line, "ignored a GUID without a name");
            } else {
                let first_name = names.entry(guid).or_insert_with(|| Arc::<str>::from(&*name));
                if **first_name != name {
                    warnings.on_line(line, "ignored a second name for this GUID");
                } else if name.contains('#') {
                    warnings.on_line(line, "OpenSM would end this name at its `#`");
                }
            }
        }
        notices.extend(warnings.into_notices());
        Ok(Self(names))
    }
}

fn name(text: &str) -> &str {
    match text.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
        Some((name, _)) => name,
        None => text.trim_start_matches('"').split(['"', '#']).next().unwrap_or_default().trim_end(),
    }
}
