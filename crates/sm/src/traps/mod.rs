//! What a trap asks of the sweep, and its line in the log. Only the logging is ever limited.

mod babblers;
mod rejections;
mod violation;

use std::time::Duration;

pub use babblers::Babblers;
pub use rejections::Rejections;
use tracing::{info, warn};
use weft_fabric::Topology;
use weft_mad::{Lid, Moment, Notice, TransactionId, TrapNumber};

use crate::agenda::Look;

const LOG_PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u32 = 20;

/// How closely to look at the trap's source, if at all.
pub fn look_for(notice: &Notice) -> Option<Look> {
    match notice.trap_number() {
        _ if !notice.is_generic() => None,
        TrapNumber::LinkStateChange => Some(Look::Ports),
        TrapNumber::LocalChange | TrapNumber::SystemImageGuidChange => Some(Look::Full),
        _ => None,
    }
}

fn tells_of_link_errors(notice: &Notice) -> bool {
    use TrapNumber::{BufferOverrun, FlowControlWatchdog, LinkIntegrity};
    notice.is_generic() && matches!(notice.trap_number(), LinkIntegrity | BufferOverrun | FlowControlWatchdog)
}

#[derive(Debug, Default)]
pub struct TrapLog {
    period_end: Moment,
    received: u32,
}

impl TrapLog {
    pub fn record(
        &mut self,
        notice: &Notice,
        source: Lid,
        transaction: TransactionId,
        topology: &Topology,
        now: Moment,
    ) {
        self.tick(now);
        if self.received == 0 {
            self.period_end = now + LOG_PERIOD;
        }
        self.received = self.received.saturating_add(1);
        if self.received > LINES_PER_PERIOD {
            return;
        }
        let (kind, number, producer) = (notice.notice_type().code(), notice.trap_number(), notice.producer());
        let origin = format!("from LID:{source} TID:{transaction}");
        if !notice.is_generic() {
            return info!(
                "Received Vendor Notice type:{kind} vend:{:#08x} dev:{} {origin}",
                producer.code(),
                number.code()
            );
        }
        let line = format!(
            "Received Generic Notice type:{kind} num:{} ({}) Producer:{} ({producer}) {origin}",
            number.code(),
            number.meaning(),
            producer.code(),
        );
        match number {
            _ if tells_of_link_errors(notice) => warn!("{line} Port:{}", notice.port_number()),
            TrapNumber::BadMKey => warn!("{line}: {}", violation::describe(notice, source, topology)),
            _ if look_for(notice).is_some() => info!("{line}"),
            _ => warn!("{line}"),
        }
    }

    pub fn tick(&mut self, now: Moment) {
        if now < self.period_end {
            return;
        }
        let unlogged = std::mem::take(&mut self.received).saturating_sub(LINES_PER_PERIOD);
        if unlogged > 0 {
            info!("{unlogged} more traps in {} s were handled but not logged", LOG_PERIOD.as_secs());
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        (self.received > LINES_PER_PERIOD).then_some(self.period_end)
    }
}
