//! More than one manager on a fabric.

mod stand_ins;

mod aside;
mod failover;
mod false_alarms;
mod fencing;
mod field_faults;
mod handover;
mod merges;
mod modes;
mod orders;
mod other_makes;
mod stalls;
mod start;
mod stored_lids;
mod strangers;

use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::{Guid, Priority, SmState};
use weft_sim::Simulator;
use weft_sm::Configuration;

use crate::recorder::Recorder;
use crate::world::{SECOND, World};

fn priority(level: u8) -> Settings {
    Settings { sm_priority: Priority(level), ..Settings::default() }
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// [`World::small`] at rest, with empty logs. The first manager is master, and the others stand by.
fn led_by(managers: &[(&str, u8)]) -> World {
    let mut world = World::small();
    for &(name, level) in managers {
        world.start(name, priority(level));
        world.run_for(2 * SECOND);
    }
    world.assert_sole_master(0);
    world.managers.iter().for_each(|manager| manager.log.clear());
    world
}

/// The master is on H0 with priority 9, and its standby on H30 with priority 5.
fn pair() -> World {
    led_by(&[("H0", 9), ("H30", 5)])
}

/// A ring of four switches. Two cables join the half with H0, H1, H6 and H7 to that with H2 to H5.
fn ring() -> World {
    World::new(shapes::torus(&[4], 2), 1)
}

impl World {
    fn split_ring(&self) {
        ["S0", "S2"].into_iter().for_each(|switch| self.with_port(switch, 3, Simulator::unplug));
    }

    fn join_ring(&self) {
        ["S0", "S2"].into_iter().for_each(|switch| self.with_port(switch, 3, Simulator::plug));
    }

    fn host_guid(&self, host: &str) -> Guid {
        let port = self.port(host, 1);
        self.fabric().topology().port(port).guid
    }

    /// Of the managers that run.
    fn roles(&self) -> Vec<SmState> {
        let running = self.managers.iter().filter(|manager| !manager.has_ended && !manager.is_frozen);
        running.map(|manager| manager.state()).collect()
    }

    fn master_count(&self) -> usize {
        self.roles().into_iter().filter(|&state| state == SmState::Master).count()
    }

    fn sets_so_far(&self) -> u64 {
        self.fabric().counters().sets
    }

    fn transcripts(&self) -> String {
        let lines = |(index, log): (usize, &Recorder)| format!("\n--- manager {index}\n{}", log.lines().join("\n"));
        self.managers.iter().map(|manager| &manager.log).enumerate().map(lines).collect()
    }

    fn reconfigure(&mut self, index: usize, settings: Settings) {
        self.managers[index].reload(Configuration { settings, ..Configuration::default() });
    }

    /// Runs until this manager says `SUBNET UP`, which must be true, and returns how long that took.
    #[track_caller]
    fn expect_up_under(&mut self, index: usize, limit: Duration) -> Duration {
        let (start, before) = (self.now(), self.managers[index].host.published.get());
        let said_so = self.run_until(limit, |world| world.managers[index].host.published.get() > before);
        assert!(said_so, "no SUBNET UP from manager {index} within {limit:?}{}", self.transcripts());
        self.assert_up_under(index);
        self.now() - start
    }

    #[track_caller]
    fn assert_up_under(&self, index: usize) {
        let verdict = self.fabric().check_up(self.managers[index].host.port, &[]);
        assert_eq!((self.managers[index].state(), verdict), (SmState::Master, Ok(())), "{}", self.transcripts());
    }

    #[track_caller]
    fn assert_sole_master(&self, index: usize) {
        assert_eq!(self.master_count(), 1, "{}", self.transcripts());
        self.assert_up_under(index);
    }

    /// Its log, without the node GUID in brackets that ends the name of each port.
    fn plain_lines(&self, index: usize) -> Vec<String> {
        let plain = |line: &String| {
            let mut parts = line.split(" (0x");
            let start = parts.next().unwrap_or_default().to_owned();
            parts.fold(start, |text, part| text + part.split_once(')').map_or(part, |(_, rest)| rest))
        };
        self.managers[index].log.lines().iter().map(plain).collect()
    }

    /// The manager's log has lines with these texts, in this order.
    #[track_caller]
    fn assert_story(&self, index: usize, story: &[&str]) {
        let mut lines = self.plain_lines(index).into_iter();
        for text in story {
            assert!(lines.any(|line| line.contains(text)), "manager {index} lacks {text:?}{}", self.transcripts());
        }
    }

    /// The line before each `Entering STATE state` has `reason`, and there is one at least.
    #[track_caller]
    fn assert_reason(&self, index: usize, state: &str, reason: &str) {
        let (lines, entry) = (self.plain_lines(index), format!("Entering {state} state"));
        let reasons: Vec<_> = lines.windows(2).filter(|pair| pair[1] == entry).map(|pair| &pair[0]).collect();
        let is_given = !reasons.is_empty() && reasons.iter().all(|line| line.contains(reason));
        assert!(is_given, "manager {index} does not give {reason:?} for {state}{}", self.transcripts());
    }

    #[track_caller]
    fn assert_count(&self, index: usize, text: &str, count: usize) {
        assert_eq!(self.managers[index].log.count(text), count, "{text:?} from manager {index}{}", self.transcripts());
    }
}
