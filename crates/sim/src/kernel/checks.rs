//! What the kernel demands of a MAD before it sends it.

use weft_mad::transport::PortError;
use weft_mad::{DirectedPath, MAD_SIZE, MadHeader, ManagementClass, PortNum, Smp};

use super::refused;

/// The common header and the RMPP header, which the kernel reads whatever the class.
const MIN_LENGTH: usize = 36;
const MIN_SA_LENGTH: usize = 56;

pub fn padded(written: &[u8]) -> Result<[u8; MAD_SIZE], PortError> {
    let is_sa = MadHeader::decode(written).is_ok_and(|header| header.class() == ManagementClass::SubnetAdministration);
    let least = if is_sa { MIN_SA_LENGTH } else { MIN_LENGTH };
    if !(least..=MAD_SIZE).contains(&written.len()) {
        return Err(refused(format!("the MAD has {} bytes, not {least} to {MAD_SIZE}", written.len())));
    }
    let mut mad = [0; MAD_SIZE];
    mad[..written.len()].copy_from_slice(written);
    Ok(mad)
}

pub fn directed_route(smp: &Smp, own_port: PortNum) -> Result<(), PortError> {
    let header = smp.header();
    let hops = header.hop_count();
    if usize::from(hops) > DirectedPath::MAX_HOPS {
        return Err(refused(format!("the hop count of {hops} is beyond {}", DirectedPath::MAX_HOPS)));
    }
    let (hop_pointer, first_exit) = if header.returning() {
        (hops + 1, smp.return_path().exits().last().copied())
    } else {
        (0, smp.initial_path().exits().first().copied())
    };
    if header.hop_pointer() != hop_pointer {
        return Err(refused(format!("the hop pointer is {}, not {hop_pointer}", header.hop_pointer())));
    }
    // From a switch's port 0, a route may leave by any port.
    match first_exit.filter(|&exit| own_port != PortNum::MANAGEMENT && exit != own_port) {
        Some(exit) => Err(refused(format!("the route leaves by port {exit}, but this is port {own_port}"))),
        None => Ok(()),
    }
}
