//! The performance manager, beside a subnet manager and fed as the daemon feeds it.

mod agents;
mod rounds;
mod totals;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use tracing::Dispatch;
use tracing::dispatcher::with_default;
use weft_fabric::PortKey;
use weft_mad::pm::Counter;
use weft_mad::transport::Outgoing;
use weft_perfmgr::{PerformanceManager, Report, Tally};
use weft_sim::{AgentFault, Descriptor, PerformanceAgent};
use weft_sm::Configuration;

use crate::policy::configuration;
use crate::recorder::Recorder;
use crate::world::{SECOND, World};

/// In [`World::small`]: both ends of 32 hosts' cables and of 32 trunks.
const PORTS: usize = 128;
const AGENTS: usize = 32 + 12;

struct Bench {
    world: World,
    reader: PerformanceManager,
    descriptor: Descriptor,
    /// The performance manager's alone.
    told: Recorder,
    sent: Vec<Outgoing>,
    most_outstanding: usize,
}

impl Deref for Bench {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Bench {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Bench {
    /// [`World::small`], with these lines in opensm.conf. No time has passed yet.
    fn new(lines: &str) -> Self {
        Self::on(World::small(), "H0", configuration(lines))
    }

    fn on(mut world: World, host: &str, configuration: Configuration) -> Self {
        let reader = PerformanceManager::new(&configuration.settings);
        world.start_with(host, configuration);
        let descriptor = world.fabric().open_performance(world.managers[0].host.port).unwrap();
        Self { world, reader, descriptor, told: Recorder::default(), sent: Vec::new(), most_outstanding: 0 }
    }

    /// Returns whether a round has ended within `limit`.
    fn run(&mut self, limit: Duration) -> bool {
        let (end, before) = (self.now() + limit, self.reader.report().round);
        let Self { world, reader, descriptor, told, sent, most_outstanding } = self;
        let dispatch = Dispatch::new(told.clone());
        while world.now() < end && reader.report().round == before {
            let deadline = reader.next_deadline();
            world.run_until(deadline.min(end) - world.now(), |world| {
                let (mut fabric, administrator) = (world.fabric(), &world.managers[0].host.administrator);
                let now = fabric.now();
                let outgoing = with_default(&dispatch, || {
                    std::iter::from_fn(|| fabric.receive(*descriptor).unwrap()).for_each(|it| reader.receive(&it, now));
                    reader.tick(now, || administrator.snapshot())
                });
                outgoing.iter().for_each(|datagram| fabric.send(*descriptor, datagram).unwrap());
                sent.extend(outgoing);
                *most_outstanding = reader.outstanding().unwrap_or(0).max(*most_outstanding);
                reader.next_deadline() != deadline || reader.report().round != before
            });
        }
        reader.report().round != before
    }

    /// One round, without waiting for its time.
    #[track_caller]
    fn read(&mut self) -> Arc<Report> {
        self.sent.clear();
        self.reader.hasten();
        assert!(self.run(60 * SECOND), "no round has ended: {:#?}", self.told.lines());
        self.reader.report()
    }

    fn key(&self, name: &str, number: u8) -> PortKey {
        let port = self.port(name, number);
        PortKey::of(self.fabric().topology(), port)
    }

    #[track_caller]
    fn tally(&self, name: &str, number: u8, counter: Counter) -> Tally {
        self.reader.report().ports[&self.key(name, number)].tallies[counter]
    }

    fn count(&self, name: &str, number: u8, counter: Counter, events: u64) {
        self.with_port(name, number, |fabric, port| fabric.count(port, counter, events));
    }

    fn set_agent(&self, name: &str, agent: PerformanceAgent) {
        self.with_node(name, |fabric, node| fabric.set_performance_agent(node, agent));
    }

    fn set_fault(&self, name: &str, fault: Option<AgentFault>) {
        self.set_agent(name, PerformanceAgent { fault, ..PerformanceAgent::default() });
    }

    fn sent_to(&self, name: &str, number: u8) -> Vec<&Outgoing> {
        let lid = self.info(name, number).lid();
        self.sent.iter().filter(|datagram| datagram.to.lid == lid).collect()
    }
}
