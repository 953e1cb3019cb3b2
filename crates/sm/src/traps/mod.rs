//! What each trap makes the sweep read, and its line in the log. Only the logging is rate-limited.

mod bad_m_key;
mod link_errors;
mod repress_limit;

use std::time::Duration;

pub(crate) use link_errors::LinkErrorTraps;
pub(crate) use repress_limit::RepressLimit;
use tracing::{info, warn};
use weft_fabric::Topology;
use weft_mad::{Lid, Moment, Notice, TransactionId, TrapNumber};

use crate::sweep_triggers::ReadDepth;

const LOG_PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u32 = 20;

/// How much the sweep must read of the trap's source, if anything.
pub(crate) fn read_depth_for(notice: &Notice) -> Option<ReadDepth> {
    match notice.trap_number() {
        _ if !notice.is_generic() => match notice.vendor_trap_number() {
            TrapNumber::VPortStateChange => Some(ReadDepth::Ports),
            TrapNumber::VPortLocalChange => Some(ReadDepth::Full),
            _ => None,
        },
        TrapNumber::LinkStateChange => Some(ReadDepth::Ports),
        TrapNumber::LocalChange | TrapNumber::SystemImageGuidChange => Some(ReadDepth::Full),
        _ => None,
    }
}

fn reports_link_errors(notice: &Notice) -> bool {
    use TrapNumber::{BufferOverrun, FlowControlWatchdog, LinkIntegrity};
    notice.is_generic() && matches!(notice.trap_number(), LinkIntegrity | BufferOverrun | FlowControlWatchdog)
}

#[derive(Debug, Default)]
pub(crate) struct TrapLog {
    period_end: Moment,
    received: u32,
}

impl TrapLog {
    pub(crate) fn record(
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
        let kind = notice.notice_type().code();
        let number = notice.trap_number();
        let producer = notice.producer();
        let origin = format!("from LID:{source} TID:{transaction}");
        if !notice.is_generic() {
            let meaning = match notice.vendor_trap_number() {
                TrapNumber::Other(_) => String::new(),
                known => format!(": trap {} ({})", known.code(), known.meaning()),
            };
            return info!(
                "Received Vendor Notice type:{kind} vend:{:#08x} dev:{} {origin}{meaning}",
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
            _ if reports_link_errors(notice) => warn!("{line} Port:{}", notice.port_number()),
            TrapNumber::BadMKey => warn!("{line}: {}", bad_m_key::describe(notice, source, topology)),
            _ if read_depth_for(notice).is_some() => info!("{line}"),
            _ => warn!("{line}"),
        }
    }

    pub(crate) fn tick(&mut self, now: Moment) {
        if now < self.period_end {
            return;
        }
        let unlogged = std::mem::take(&mut self.received).saturating_sub(LINES_PER_PERIOD);
        if unlogged > 0 {
            let verb = if unlogged == 1 { "was" } else { "were" };
            let traps = weft_text::counted(unlogged, "more trap");
            info!("{traps} in {} s {verb} handled but not logged", LOG_PERIOD.as_secs());
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        (self.received > LINES_PER_PERIOD).then_some(self.period_end)
    }
}
