//! The checks that the kernel makes on a MAD before sending it.

use weft_mad::{DirectedPath, Lid, MadHeader, PortNum, Smp};

use super::{KernelError, class, invalid, rmpp};
use crate::packet::lid_routed_ends;

/// `max_length` is the longest message that the agent may write.
pub(crate) fn length(written: &[u8], max_length: usize) -> Result<(), KernelError> {
    // The kernel reads the RMPP header whatever the class.
    let min_length =
        MadHeader::decode(written).map_or(0, |header| class::data_offset(header.class())).max(rmpp::HEADER.end);
    if (min_length..=max_length).contains(&written.len()) {
        Ok(())
    } else {
        invalid(format!("the MAD has {} bytes, not {min_length} to {max_length}", written.len()))
    }
}

pub(crate) fn directed_route(smp: &Smp, own_port: PortNum) -> Result<(), KernelError> {
    let header = smp.header();
    let hops = header.hop_count();
    if usize::from(hops) > DirectedPath::MAX_HOPS {
        return invalid(format!("the hop count of {hops} is beyond {}", DirectedPath::MAX_HOPS));
    }
    let (hop_pointer, first_egress) = if header.returning() {
        (hops + 1, smp.return_path().egress_ports().last().copied())
    } else {
        (0, smp.initial_path().egress_ports().first().copied())
    };
    if header.hop_pointer() != hop_pointer {
        return invalid(format!("the hop pointer is {}, not {hop_pointer}", header.hop_pointer()));
    }
    // A route may leave a switch by any port, whether the switch is this node or the end of a LID-routed part.
    let starts_at_hca = own_port != PortNum::MANAGEMENT && lid_routed_ends(smp).0 == Lid::PERMISSIVE;
    match first_egress {
        Some(egress) if starts_at_hca && egress != own_port => {
            invalid(format!("the route leaves by port {egress}, but this is port {own_port}"))
        }
        _ => Ok(()),
    }
}
