//! The stages for virtual ports. They are read in rounds, a few HCAs at a time, and the next pass writes them.
//!
//! No failure here counts against the physical port, and no HCA can hold up the sweep for long.

mod checks;
mod read;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) use read::read_active_vports;
use weft_fabric::PortRef;
use weft_mad::Attribute;
use weft_subnet::VPortFault;

use crate::dispatch::Failure;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::SweepState;
use crate::sweep_triggers::ReadDepth;

/// How many HCA ports are sent SMPs together.
const PORTS_AT_ONCE: usize = 64;
/// Each port is sent this many SMPs before the failures and the time are looked at. A node takes no more at once.
const SMPS_PER_STEP: usize = 2;
/// One attribute of [`PORTS_AT_ONCE`] ports may take this long, and [`TIME_PER_SMP`] for each SMP to one port.
const BASE_TIME: Duration = Duration::from_secs(1);
const TIME_PER_SMP: Duration = Duration::from_millis(1);

/// Why an answer ends the work on its port.
struct Rejection(VPortFault, Vec<u8>);

impl Rejection {
    fn of(fault: VPortFault, answer: &impl Attribute) -> Self {
        Self(fault, answer.payload().into())
    }
}

/// Sends an SMP for each item of each port. A port whose SMP fails, or whose answer `on_reply` rejects, is sent no
/// more, and is read again later. Returns those ports.
///
/// `on_reply` gets `None` for a refusal.
async fn send_to_ports<I: Copy, A: Attribute>(
    io: &impl SweepIo,
    state: &mut SweepState,
    items: BTreeMap<PortRef, Vec<I>>,
    op: impl Fn(&SweepState, PortRef, I) -> SmpOp<A>,
    mut on_reply: impl FnMut(&mut SweepState, PortRef, I, Option<A>) -> Result<(), Rejection>,
) -> BTreeSet<PortRef> {
    let (failing, others): (Vec<_>, Vec<_>) =
        items.iter().partition(|&(&port, _)| state.virtualizations.has_failed(port));
    let mut failed = BTreeSet::new();
    let batches = others.chunks(PORTS_AT_ONCE).map(|batch| (batch, SMPS_PER_STEP));
    for (batch, step_size) in batches.chain(failing.chunks(1).map(|batch| (batch, 1))) {
        let mut deadline = state.now + BASE_TIME;
        for first in (0..).step_by(step_size) {
            let left = batch.iter().filter(|(port, items)| first < items.len() && !failed.contains(*port));
            let left = Vec::from_iter(left.copied());
            if left.is_empty() {
                break;
            }
            if state.now > deadline {
                for (&port, _) in left {
                    failed.insert(port);
                    state.note_vport_timeout(port, A::ID);
                }
                break;
            }
            deadline = deadline + TIME_PER_SMP * step_size as u32;
            // Neighboring SMPs go to different nodes.
            let of_rank = |rank: usize| left.iter().filter_map(move |&(&port, items)| Some((port, *items.get(rank)?)));
            let step = Vec::from_iter((first..first + step_size).flat_map(of_rank));
            io.send(
                state,
                step,
                |state, (port, item)| op(state, port, item),
                |state, (port, item), answer| {
                    if failed.contains(&port) {
                        return;
                    }
                    let verdict = match answer {
                        Ok(answer) => on_reply(state, port, item, Some(answer)),
                        Err(Failure::Refused(_)) => on_reply(state, port, item, None),
                        Err(Failure::NoAnswer | Failure::Busy) => {
                            failed.insert(port);
                            return state.note_vport_timeout(port, A::ID);
                        }
                        // The port has no path now. Discovery finds it again, or finds that it has gone.
                        Err(Failure::Withdrawn) => {
                            failed.insert(port);
                            return state.mark_stale(port, ReadDepth::Full);
                        }
                    };
                    if let Err(Rejection(fault, bytes)) = verdict {
                        failed.insert(port);
                        state.note_vport_fault(port, fault, &bytes);
                    }
                },
            )
            .await;
        }
    }
    failed
}

fn unanswered<A: Attribute>() -> Rejection {
    Rejection(VPortFault::Unanswered(A::ID), Vec::new())
}

/// Turns a refusal into a rejection.
fn required<A: Attribute>(answer: Option<A>) -> Result<A, Rejection> {
    answer.ok_or_else(unanswered::<A>)
}

/// One item for each port.
fn once_each(ports: impl IntoIterator<Item = PortRef>) -> BTreeMap<PortRef, Vec<()>> {
    ports.into_iter().map(|port| (port, vec![()])).collect()
}
