//! Topology files as `ibnetdiscover` prints them, and the short form that ibsim also takes.
//!
//! ```text
//! switchguid=0x2c90300000100(2c90300000100)
//! Switch  36 "S-0002c90300000100"    # "leaf-1" enhanced port 0 lid 4 lmc 0
//! [1]     "H-0002c90300000200"[1](2c90300000201)    # "node-1 mlx5_0" lid 9 4xHDR
//!
//! Hca 1 "H0"
//! [1] "S0"[3]
//! ```

mod assemble;
mod error;
mod lines;
#[cfg(test)]
mod tests;
mod write;

use assemble::Records;
use error::Cause;
pub use error::ParseError;
use weft_mad::Lid;
pub use write::write;

use crate::{PortRef, Topology};

/// A full subnet with long descriptions takes less than half of this.
pub const MAX_FILE_SIZE: usize = 128 << 20;
/// Each node needs a LID.
pub const MAX_NODES: usize = Lid::MAX_UNICAST.0 as usize;
/// The limit on the ports of all nodes together, with or without links.
pub const MAX_PORTS: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct Parsed {
    pub topology: Topology,
    /// The end port in the "Initiated from" comment.
    pub origin: Option<PortRef>,
}

/// Fills in what the file omits: GUIDs, descriptions from the nodes' names, and a rate of 4xSDR. A link need be listed
/// at only one end. Text before the first node is skipped, and so are `ibnetdiscover`'s own warnings.
pub fn parse(bytes: &[u8]) -> Result<Parsed, ParseError> {
    if bytes.len() > MAX_FILE_SIZE {
        return Err(Cause::TooLarge.in_file());
    }
    let text = weft_text::decode(bytes);
    let mut records = Records::default();
    for (number, line) in (1..).zip(weft_text::lines(&text)) {
        lines::parse(line.as_bytes()).and_then(|line| records.add(number, line)).map_err(|cause| cause.at(number))?;
    }
    records.assemble()
}
