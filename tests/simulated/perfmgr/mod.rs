//! The performance manager beside an SM, driven as the daemon drives it.

mod pmas;
mod rounds;
mod thresholds;
mod totals;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use tracing::Dispatch;
use tracing::dispatcher::with_default;
use weft_fabric::PortKey;
use weft_mad::pm::Counter;
use weft_mad::transport::Outgoing;
use weft_perfmgr::{CounterReport, CounterTotal, PerformanceManager};
use weft_sim::{Descriptor, PmaConfig, PmaFault};
use weft_sm::Configuration;

use crate::harness::{LogRecorder, SECOND, World, configuration};

/// The linked ports of [`World::small`]: both ends of 32 HCA links and of 32 ISLs.
const PORTS: usize = 128;
const PMAS: usize = 32 + 12;

struct PerfMgrWorld {
    world: World,
    perfmgr: PerformanceManager,
    descriptor: Descriptor,
    /// The performance manager's log, kept apart from the SM's.
    perfmgr_log: LogRecorder,
    sent: Vec<Outgoing>,
    most_outstanding: usize,
}

impl Deref for PerfMgrWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for PerfMgrWorld {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl PerfMgrWorld {
    /// Starts on [`World::small`], with these lines in opensm.conf. No time has passed yet.
    fn new(lines: &str) -> Self {
        Self::on(World::small(), "H0", configuration(lines))
    }

    fn on(mut world: World, host: &str, configuration: Configuration) -> Self {
        let perfmgr = PerformanceManager::new(&configuration.settings);
        world.start_with(host, configuration);
        let descriptor = world.fabric().open_performance(world.sms[0].runtime.port).unwrap();
        Self { world, perfmgr, descriptor, perfmgr_log: LogRecorder::default(), sent: Vec::new(), most_outstanding: 0 }
    }

    /// Runs until a round ends, and returns whether that happened within `limit`.
    fn run_until_round_ends(&mut self, limit: Duration) -> bool {
        let end = self.now() + limit;
        let before = self.perfmgr.report().round;
        let Self { world, perfmgr, descriptor, perfmgr_log, sent, most_outstanding } = self;
        let dispatch = Dispatch::new(perfmgr_log.clone());
        while world.now() < end && perfmgr.report().round == before {
            let deadline = perfmgr.next_deadline();
            world.run_until(deadline.min(end) - world.now(), |world| {
                let mut fabric = world.fabric();
                let published = &world.sms[0].runtime.published;
                let now = fabric.now();
                let outgoing = with_default(&dispatch, || {
                    while let Some(incoming) = fabric.receive(*descriptor).unwrap() {
                        perfmgr.receive(&incoming, now);
                    }
                    perfmgr.tick(now, || published.get())
                });
                for datagram in &outgoing {
                    fabric.send(*descriptor, datagram).unwrap();
                }
                sent.extend(outgoing);
                *most_outstanding = perfmgr.outstanding().unwrap_or(0).max(*most_outstanding);
                perfmgr.next_deadline() != deadline || perfmgr.report().round != before
            });
        }
        perfmgr.report().round != before
    }

    /// Runs one round now, without waiting for its interval.
    #[track_caller]
    fn run_round(&mut self) -> Arc<CounterReport> {
        self.sent.clear();
        self.perfmgr.request_round();
        assert!(self.run_until_round_ends(60 * SECOND), "no round has ended: {:#?}", self.perfmgr_log.lines());
        self.perfmgr.report()
    }

    fn key(&self, name: &str, number: u8) -> PortKey {
        let port = self.port(name, number);
        PortKey::of(self.fabric().topology(), port)
    }

    #[track_caller]
    fn tally(&self, name: &str, number: u8, counter: Counter) -> CounterTotal {
        self.perfmgr.report().ports[&self.key(name, number)].counters[counter]
    }

    fn add_events(&self, name: &str, number: u8, counter: Counter, events: u64) {
        self.with_port(name, number, |fabric, port| fabric.count(port, counter, events));
    }

    fn set_pma(&self, name: &str, pma: PmaConfig) {
        self.with_node(name, |fabric, node| fabric.set_pma_config(node, pma));
    }

    fn set_fault(&self, name: &str, fault: Option<PmaFault>) {
        self.set_pma(name, PmaConfig { fault, ..PmaConfig::default() });
    }

    fn sent_to(&self, name: &str, number: u8) -> Vec<&Outgoing> {
        let lid = self.port_info(name, number).lid();
        self.sent.iter().filter(|datagram| datagram.to.lid == lid).collect()
    }
}
