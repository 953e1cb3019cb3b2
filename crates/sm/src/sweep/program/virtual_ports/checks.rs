//! The read-only checks that an HCA takes our attribute modifiers as we mean them. The modifiers are inferred, and a
//! wrong one must lead to a refusal, not to a wrong write.

use weft_mad::{Guid, PortState, VPortIndex, VPortInfo, VirtualizationInfo};
use weft_subnet::VPortFault;

use super::{Rejection, unanswered};

/// Whether VPortState lists a virtual port that a host has started.
pub(super) fn is_up(state: PortState) -> bool {
    state > PortState::Down
}

/// The indexes whose VPortInfo is read. Index 1 is always among them, since only an index above 0 shows where the HCA
/// looks for it in the modifier.
pub(super) fn indexes_to_read(info: &VirtualizationInfo, states: &[PortState]) -> Vec<VPortIndex> {
    let is_read =
        |index: u16| index <= 1.min(info.vport_cap()) || states.get(usize::from(index)).is_some_and(|&it| is_up(it));
    (0..states.len().max(2) as u16).filter(|&index| is_read(index)).map(VPortIndex).collect()
}

/// `listed` is the index's state in VPortState, and `answer` is `None` for a refusal.
pub(super) fn check_vport_info(
    physical_guid: Guid,
    is_enabled: bool,
    (index, listed): (VPortIndex, PortState),
    answer: Option<VPortInfo>,
) -> Result<(), Rejection> {
    let is_physical = index == VPortIndex::PHYSICAL;
    let Some(answer) = answer else {
        // An HCA need not describe a port that does not exist, nor any while virtualization is off.
        let must_answer = is_up(listed) || is_physical && is_enabled;
        return if must_answer { Err(unanswered::<VPortInfo>()) } else { Ok(()) };
    };
    let is_blank = answer.port_guid() == Guid(0) && !is_enabled;
    if (answer.port_guid() == physical_guid) != is_physical && !is_blank {
        Err(Rejection::of(VPortFault::WrongGuid(index), &answer))
    } else if !is_physical && answer.state() != listed && (is_up(listed) || is_up(answer.state())) {
        Err(Rejection::of(VPortFault::WrongState(index), &answer))
    } else {
        Ok(())
    }
}
