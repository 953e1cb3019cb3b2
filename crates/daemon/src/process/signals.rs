//! Signals, as messages on a channel.

use std::io;

use crossbeam::channel::Sender;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::iterator::Signals;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGHUP.
    Reload,
    /// SIGCONT: the fabric may have changed while the process was stopped.
    Sweep,
    /// SIGUSR1.
    ReopenLog,
    /// SIGTERM or SIGINT.
    Stop,
}

const MEANINGS: [(i32, Signal); 5] = [
    (SIGHUP, Signal::Reload),
    (SIGCONT, Signal::Sweep),
    (SIGUSR1, Signal::ReopenLog),
    (SIGTERM, Signal::Stop),
    (SIGINT, Signal::Stop),
];

/// Catches the signals from now on. Several of one kind in quick succession may arrive as one.
pub fn forward_signals(sender: Sender<Signal>) -> io::Result<()> {
    let mut signals = Signals::new(MEANINGS.map(|(number, _)| number))?;
    // Once this is caught, a write beyond `ulimit -f` fails as on a full disk instead of killing the process.
    signals.add_signal(SIGXFSZ)?;
    std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
        let meaning = |caught| MEANINGS.iter().find(|(number, _)| *number == caught).map(|&(_, signal)| signal);
        signals.forever().filter_map(meaning).try_for_each(|signal| sender.send(signal))
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::in_own_process;

    #[test]
    fn each_signal_arrives_with_its_meaning() {
        let output = in_own_process(|| {
            let (sender, receiver) = crossbeam::channel::bounded(1);
            forward_signals(sender).unwrap();
            signal_hook::low_level::raise(SIGXFSZ).unwrap();
            for number in [SIGHUP, SIGCONT, SIGUSR1, SIGTERM, SIGINT] {
                signal_hook::low_level::raise(number).unwrap();
                eprint!("{:?} ", receiver.recv_timeout(Duration::from_secs(60)).unwrap());
            }
        });
        assert_eq!(String::from_utf8_lossy(&output.stderr), "Reload Sweep ReopenLog Stop Stop ");
        assert!(output.status.success());
    }
}
