//! Queries and assertions for a [`World`] with several SMs. An `index` is a position in [`World::sms`].

use std::time::Duration;

use weft_config::Settings;
use weft_mad::SmState;
use weft_sm::Configuration;

use super::World;

impl World {
    /// The states of the SMs that have not exited and are not paused.
    pub(crate) fn sm_states(&self) -> Vec<SmState> {
        self.sms.iter().filter(|sm| sm.is_running()).map(|sm| sm.state()).collect()
    }

    pub(crate) fn master_count(&self) -> usize {
        self.sm_states().into_iter().filter(|&state| state == SmState::Master).count()
    }

    /// The logs of all SMs, for the message of a failed assertion.
    pub(crate) fn all_logs(&self) -> String {
        let mut text = String::new();
        for (index, sm) in self.sms.iter().enumerate() {
            text += &format!("\n--- SM {index}\n{}", sm.log.lines().join("\n"));
        }
        text
    }

    pub(crate) fn reconfigure(&mut self, index: usize, settings: Settings) {
        self.sms[index].reload(Configuration { settings, ..Configuration::default() });
    }

    /// Runs until this SM reports `SUBNET UP`, which must be true, and returns how long that took.
    #[track_caller]
    pub(crate) fn expect_up_under(&mut self, index: usize, limit: Duration) -> Duration {
        let start = self.now();
        let before = self.sms[index].runtime.subnet_up_count.get();
        let said_so = self.run_until(limit, |world| world.sms[index].runtime.subnet_up_count.get() > before);
        assert!(said_so, "no SUBNET UP from SM {index} within {limit:?}{}", self.all_logs());
        self.assert_up_under(index);
        self.now() - start
    }

    /// Asserts that this SM is master of a subnet that is up.
    #[track_caller]
    pub(crate) fn assert_up_under(&self, index: usize) {
        let verdict = self.fabric().check_subnet_up(self.sms[index].runtime.port, &[]);
        assert_eq!((self.sms[index].state(), verdict), (SmState::Master, Ok(())), "{}", self.all_logs());
    }

    #[track_caller]
    pub(crate) fn assert_sole_master(&self, index: usize) {
        assert_eq!(self.master_count(), 1, "{}", self.all_logs());
        self.assert_up_under(index);
    }

    /// The SM's log, without the node GUID in brackets that ends the name of each port.
    fn lines_without_guids(&self, index: usize) -> Vec<String> {
        let strip_guids = |line: &String| {
            let mut parts = line.split(" (0x");
            let mut text = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                text += part.split_once(')').map_or(part, |(_, rest)| rest);
            }
            text
        };
        self.sms[index].log.lines().iter().map(strip_guids).collect()
    }

    /// Asserts that the SM's log has lines that contain these texts, in this order.
    #[track_caller]
    pub(crate) fn assert_logged_in_order(&self, index: usize, texts: &[&str]) {
        let mut lines = self.lines_without_guids(index).into_iter();
        for text in texts {
            assert!(lines.any(|line| line.contains(text)), "SM {index} lacks {text:?}{}", self.all_logs());
        }
    }

    /// Asserts that the SM has logged `Entering STATE state`, and each time after a line that contains `reason`.
    #[track_caller]
    pub(crate) fn assert_state_reason(&self, index: usize, state: &str, reason: &str) {
        let lines = self.lines_without_guids(index);
        let entering = format!("Entering {state} state");
        let reasons: Vec<_> = lines.windows(2).filter(|pair| pair[1] == entering).map(|pair| &pair[0]).collect();
        let is_given = !reasons.is_empty() && reasons.iter().all(|line| line.contains(reason));
        assert!(is_given, "SM {index} does not give {reason:?} for {state}{}", self.all_logs());
    }

    #[track_caller]
    pub(crate) fn assert_log_count(&self, index: usize, text: &str, count: usize) {
        assert_eq!(self.sms[index].log.count(text), count, "{text:?} from SM {index}{}", self.all_logs());
    }
}
