//! Limits the rate at which table replies are handed to the kernel.
//!
//! The kernel keeps each table until the requester acknowledges it or about 8 s pass, and never says which happened. So
//! only a rate limit can bound the memory that it holds.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::{Lid, MAD_SIZE, Moment, RateLimit};

use crate::limits::{TABLE_BURST, TABLE_BYTES_PER_SECOND, TABLE_BYTES_PER_SECOND_PER_PORT};

#[derive(Debug, Default)]
pub(crate) struct TableRateLimit {
    by_port: BTreeMap<Lid, RateLimit>,
    total: RateLimit,
}

impl TableRateLimit {
    /// Returns whether the table may be sent, and charges for it if so. A table of one MAD counts only against its
    /// port, so that other ports' long tables cannot crowd it out.
    pub(crate) fn admits(&mut self, port_lid: Lid, bytes: usize, now: Moment) -> bool {
        let port = self.by_port.entry(port_lid).or_default();
        let is_long = bytes > MAD_SIZE;
        if !port.allows(TABLE_BURST, now) || is_long && !self.total.allows(TABLE_BURST, now) {
            return false;
        }
        let time_at = |rate: usize| Duration::from_secs_f64(bytes.max(MAD_SIZE) as f64 / rate as f64);
        port.charge(time_at(TABLE_BYTES_PER_SECOND_PER_PORT), now);
        if is_long {
            self.total.charge(time_at(TABLE_BYTES_PER_SECOND), now);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn each_port_and_all_ports_together_are_limited_to_a_burst_and_then_a_rate() {
        let mut table_rate_limit = TableRateLimit::default();
        let mut granted =
            |port_lid, now| (0..1000).filter(|_| table_rate_limit.admits(Lid(port_lid), MIB, now)).count();
        assert_eq!(granted(1, Moment::START), 65);
        assert_eq!(granted(1, Moment::START + Duration::from_secs(1)), 16);
        let later = Moment::START + Duration::from_secs(60);
        assert_eq!((1..100).map(|port_lid| granted(port_lid, later)).sum::<usize>(), 257);
        assert!(table_rate_limit.admits(Lid(99), MAD_SIZE, later));
    }
}
