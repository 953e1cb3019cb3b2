//! Limits the bytes of tables that are handed to the kernel.
//!
//! It keeps each until the requester has acknowledged it or some 8 s have passed, and never says which. So only the
//! rate can bound what it holds.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::{Lid, MAD_SIZE, Moment};

use crate::limits::{TABLE_BURST, TABLE_BYTES_PER_SECOND, TABLE_BYTES_PER_SECOND_PER_PORT};

/// When each budget will have made up for what it has given.
#[derive(Debug, Default)]
pub struct Pace {
    by_lane: BTreeMap<Lid, Moment>,
    in_all: Moment,
}

impl Pace {
    /// A table of one MAD counts only against its port, so that others' long tables cannot crowd it out.
    pub fn admits(&mut self, lane: Lid, bytes: usize, now: Moment) -> bool {
        let (of_lane, is_long) = (self.by_lane.entry(lane).or_default(), bytes > MAD_SIZE);
        if *of_lane - now > TABLE_BURST || is_long && self.in_all - now > TABLE_BURST {
            return false;
        }
        let time_at = |rate: usize| Duration::from_secs_f64(bytes.max(MAD_SIZE) as f64 / rate as f64);
        *of_lane = now.max(*of_lane) + time_at(TABLE_BYTES_PER_SECOND_PER_PORT);
        if is_long {
            self.in_all = now.max(self.in_all) + time_at(TABLE_BYTES_PER_SECOND);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn a_port_gets_its_burst_and_then_its_rate_and_all_ports_together_get_theirs() {
        let mut pace = Pace::default();
        let mut granted = |lane, now| (0..1000).filter(|_| pace.admits(Lid(lane), MIB, now)).count();
        assert_eq!(granted(1, Moment::START), 65);
        assert_eq!(granted(1, Moment::START + Duration::from_secs(1)), 16);
        let later = Moment::START + Duration::from_secs(60);
        assert_eq!((1..100).map(|lane| granted(lane, later)).sum::<usize>(), 257);
        assert!(pace.admits(Lid(99), MAD_SIZE, later));
    }
}
