//! What the kernel demands of a MAD before it sends it.

use weft_mad::{DirectedPath, Lid, MAD_SIZE, MadHeader, PortNum, Smp};

use super::{KernelError, class, invalid, rmpp};
use crate::packet::{Mad, lid_routed_ends};

/// `most` is the longest that the agent may write.
pub fn length(written: &[u8], most: usize) -> Result<(), KernelError> {
    // The kernel reads the RMPP header whatever the class.
    let least = MadHeader::decode(written).map_or(0, |header| class::data_offset(header.class())).max(rmpp::HEADER.end);
    if (least..=most).contains(&written.len()) {
        Ok(())
    } else {
        invalid(format!("the MAD has {} bytes, not {least} to {most}", written.len()))
    }
}

/// The first 256 bytes, with zeros where there are fewer.
pub fn padded(written: &[u8]) -> Mad {
    let mut mad = [0; MAD_SIZE];
    let length = written.len().min(MAD_SIZE);
    mad[..length].copy_from_slice(&written[..length]);
    mad
}

pub fn directed_route(smp: &Smp, own_port: PortNum) -> Result<(), KernelError> {
    let header = smp.header();
    let hops = header.hop_count();
    if usize::from(hops) > DirectedPath::MAX_HOPS {
        return invalid(format!("the hop count of {hops} is beyond {}", DirectedPath::MAX_HOPS));
    }
    let (hop_pointer, first_exit) = if header.returning() {
        (hops + 1, smp.return_path().egress_ports().last().copied())
    } else {
        (0, smp.initial_path().egress_ports().first().copied())
    };
    if header.hop_pointer() != hop_pointer {
        return invalid(format!("the hop pointer is {}, not {hop_pointer}", header.hop_pointer()));
    }
    // From a switch, whether it is this node or the end of a LID-routed part, a route may leave by any port.
    let starts_at_adapter = own_port != PortNum::MANAGEMENT && lid_routed_ends(smp).0 == Lid::PERMISSIVE;
    match first_exit.filter(|&exit| starts_at_adapter && exit != own_port) {
        Some(exit) => invalid(format!("the route leaves by port {exit}, but this is port {own_port}")),
        None => Ok(()),
    }
}
