//! Counts the traffic on each channel, LID by LID.

use weft_mad::Lid;

use super::Sign;
use crate::Problem;
use crate::change::LidSet;
use crate::channels::PerChannel;
use crate::parallel::in_chunks;
use crate::routes::load_counts::Inputs;

/// Returns the LIDs whose routes are broken, each with the number of switches that do not reach it.
pub(super) fn count(
    problem: &Problem,
    inputs: &Inputs,
    lids: &LidSet,
    sign: Sign,
    loads: &mut PerChannel<[u64; 3]>,
) -> Vec<(Lid, u16)> {
    let channels = &inputs.channels;
    let chunks = in_chunks(&Vec::from_iter(lids.iter()), channels.switch_count(), |lids| {
        let mut loads = channels.each([0; 3]);
        let mut broken = Vec::new();
        for &lid in problem.progress.until_cancelled(lids) {
            problem.progress.advance();
            let (Some(column), Some((_, class))) = (inputs.column(lid), inputs.target(lid)) else { continue };
            let mut passing = inputs.senders.clone();
            let weights = class.weights();
            for (switch, egress) in column.routes().rev() {
                let traffic = passing[switch.index()];
                passing[channels.to[egress].index()] += traffic;
                add(&mut loads[egress], traffic.by_kind(weights), Sign::Plus);
            }
            let goes_on = channels.at_port(column.target, inputs.tables.port(column.target, lid)).is_some();
            let unreached = channels.switch_count() - column.arriving.len() - usize::from(!goes_on);
            if unreached > 0 {
                broken.push((lid, unreached as u16));
            }
        }
        (loads, broken)
    });
    for (chunk, _) in &chunks {
        for channel in channels.all() {
            add(&mut loads[channel], chunk[channel], sign);
        }
    }
    chunks.into_iter().flat_map(|(_, broken)| broken).collect()
}

#[inline]
pub(super) fn add(loads: &mut [u64; 3], traffic: [u64; 3], sign: Sign) {
    for (load, traffic) in loads.iter_mut().zip(traffic) {
        sign.apply(load, traffic);
    }
}
