//! A standby holds a replica of its master's state, and takes over from it. The master is on H0, the standby on H30.

mod excluded_links;
mod registry;
mod registry_file;
mod replay;
mod stream;
mod takeover;

use weft_mad::SmState;
use weft_sm::replica::ReplicaStatus;

use crate::harness::sa::SaWorld;
use crate::harness::{SECOND, World, with_priority};

const WARM_TAKEOVER: &str = "Taking over from the replica";

/// How a master's term ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    Kill,
    Stop,
    Handover,
}

const ENDINGS: [Ending; 3] = [Ending::Kill, Ending::Stop, Ending::Handover];

fn pair() -> SaWorld {
    let mut world = SaWorld::running_with(with_priority(9));
    world.add_standby("H30", 5);
    world
}

impl World {
    #[track_caller]
    fn add_standby(&mut self, host: &str, priority: u8) {
        self.start(host, with_priority(priority));
        self.run_for(2 * SECOND);
        assert!(self.is_warm(self.sms.len() - 1), "{}", self.all_logs());
    }

    fn replica_status(&self, index: usize) -> Option<ReplicaStatus> {
        self.sms[index].overview(self.now()).replica
    }

    fn is_warm(&self, index: usize) -> bool {
        self.replica_status(index).is_some_and(|replica| replica.is_warm)
    }

    fn end_term(&mut self, ending: Ending) {
        match ending {
            Ending::Kill => self.sms[0].kill(),
            Ending::Stop => self.sms[0].stop(),
            Ending::Handover => _ = self.sms[0].with_control(|control, now| control.step_aside(None, now)).unwrap(),
        }
    }

    /// Ends the first SM's term, and waits for the second's `SUBNET UP`. The two then swap their places in the list.
    #[track_caller]
    fn replace_master(&mut self, ending: Ending) {
        assert_eq!(self.sms[0].state(), SmState::Master);
        self.end_term(ending);
        self.expect_up_under(1, 10 * SECOND);
        self.sms.swap(0, 1);
    }
}
