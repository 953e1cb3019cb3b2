//! The simulated node on which a program runs.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    pub node_guid: u64,
    /// Hides the node's other ports.
    pub only_port: Option<u8>,
}

impl Host {
    /// Reads what [`fmt::Display`] writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (guid, only_port) = match text.split_once(':') {
            Some((guid, port)) => (guid, Some(port.parse().ok()?)),
            None => (text, None),
        };
        Some(Self { node_guid: u64::from_str_radix(guid.strip_prefix("0x")?, 16).ok()?, only_port })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.node_guid)?;
        self.only_port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
