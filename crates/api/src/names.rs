//! Nodes, ports and GUIDs as they appear in JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use weft_mad::Guid;

/// A string in JSON, whose readers may round numbers of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct GuidText(pub Guid);

impl From<GuidText> for String {
    fn from(guid: GuidText) -> Self {
        guid.0.to_string()
    }
}

impl TryFrom<String> for GuidText {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_guid(&text).map(Self)
    }
}

impl fmt::Display for GuidText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// As the daemon's `-g` takes it.
pub fn parse_guid(text: &str) -> Result<Guid, &'static str> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).map(Guid).map_err(|_| "it must be a GUID, such as 0x0002c90300001235")
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeName {
    pub node: String,
    pub node_guid: GuidText,
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.node)
    }
}

/// It prints as `leaf-3:7`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortName {
    pub node: String,
    pub node_guid: GuidText,
    pub port: u8,
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.port)
    }
}
