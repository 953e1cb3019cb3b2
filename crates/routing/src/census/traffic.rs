//! Counts the traffic on each channel, LID by LID.

use weft_mad::Lid;

use super::{Sign, Subject};
use crate::Problem;
use crate::change::Columns;
use crate::channels::PerChannel;
use crate::parallel::in_shares;

/// Returns the LIDs that are broken, each with the number of switches that go astray.
pub fn count(
    problem: &Problem,
    subject: &Subject,
    lids: &Columns,
    sign: Sign,
    loads: &mut PerChannel<[u64; 3]>,
) -> Vec<(Lid, u16)> {
    let channels = &subject.channels;
    let shares = in_shares(&Vec::from_iter(lids.iter()), channels.switch_count(), |lids| {
        let (mut loads, mut broken) = (channels.each([0; 3]), Vec::new());
        for &lid in lids {
            problem.progress.advance();
            let (Some(column), Some((_, class))) = (subject.column(lid), subject.target(lid)) else { continue };
            let (mut passing, weights) = (subject.senders.clone(), class.weights());
            for (switch, exit) in column.routes().rev() {
                let traffic = passing[switch.index()];
                passing[channels.to[exit].index()] += traffic;
                add(&mut loads[exit], traffic.by_account(weights), Sign::Plus);
            }
            let goes_on = channels.at_port(column.target, subject.tables.port(column.target, lid)).is_some();
            let astray = channels.switch_count() - column.arriving.len() - usize::from(!goes_on);
            broken.extend((astray > 0).then_some((lid, astray as u16)));
        }
        (loads, broken)
    });
    for (share, _) in &shares {
        channels.all().for_each(|channel| add(&mut loads[channel], share[channel], sign));
    }
    shares.into_iter().flat_map(|(_, broken)| broken).collect()
}

#[inline]
pub fn add(loads: &mut [u64; 3], traffic: [u64; 3], sign: Sign) {
    loads.iter_mut().zip(traffic).for_each(|(load, traffic)| sign.apply(load, traffic));
}
