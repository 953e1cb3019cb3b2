//! Nodes, ports and GUIDs as they appear in JSON.

use std::fmt;

use serde::Serializer;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize};
use weft_fabric::PortKey;
use weft_mad::{Guid, PortNum};

/// A node's name as printed for people: `leaf01` for a managed switch's `MF0;leaf01:MQM9700/U1`. A GUID after the name
/// stays. JSON has the whole name.
pub fn short_name(name: &str) -> String {
    let (description, guid) = name.split_at(name.rfind(" (0x").unwrap_or(name.len()));
    weft_mad::managed_switch_name(description).map_or_else(|| name.to_owned(), |short| format!("{short}{guid}"))
}

/// A GUID is a string in JSON, because some readers round 64-bit numbers.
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

/// Parses a GUID as the daemon's `-g` does: hexadecimal, with or without `0x`.
pub fn parse_guid(text: &str) -> Result<Guid, &'static str> {
    let digits = weft_text::strip_hex_prefix(text).unwrap_or(text);
    weft_text::parse_digits(digits, 16).map(Guid).ok_or("it must be a GUID, such as 0x0002c90300001235")
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeName {
    pub node: String,
    pub node_guid: GuidText,
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&short_name(&self.node))
    }
}

/// A port by name, which prints as `leaf-3:7`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct PortName {
    pub node: String,
    pub node_guid: GuidText,
    pub port: u8,
    /// The index of a virtual port, which prints as `node7 mlx5_0:1/3`.
    #[serde(default)]
    pub virtual_port: Option<u16>,
}

/// JSON has `virtual_port` only for a virtual port. Replication's format has no field names, so it can omit nothing.
impl Serialize for PortName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_index = self.virtual_port.is_some() || !serializer.is_human_readable();
        let mut fields = serializer.serialize_struct("PortName", 3 + usize::from(has_index))?;
        fields.serialize_field("node", &self.node)?;
        fields.serialize_field("node_guid", &self.node_guid)?;
        fields.serialize_field("port", &self.port)?;
        if has_index {
            fields.serialize_field("virtual_port", &self.virtual_port)?;
        }
        fields.end()
    }
}

impl PortName {
    pub fn new(node: String, node_guid: GuidText, port: u8) -> Self {
        Self { node, node_guid, port, virtual_port: None }
    }

    pub fn key(&self) -> PortKey {
        PortKey { guid: self.node_guid.0, number: PortNum(self.port) }
    }

    pub fn node_name(&self) -> NodeName {
        NodeName { node: self.node.clone(), node_guid: self.node_guid }
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", short_name(&self.node), self.port)?;
        self.virtual_port.map_or(Ok(()), |index| write!(f, "/{index}"))
    }
}
