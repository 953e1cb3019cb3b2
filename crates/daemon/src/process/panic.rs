//! A panic on any thread ends the process: an SM with a dead thread must not look alive to its standbys.

use std::time::Duration;
use std::{panic, process, thread};

/// How long writing the panic report may take, first to the log and then again to standard error.
const REPORT_WAIT: Duration = Duration::from_secs(2);

/// From now on a panic is reported in the log and on standard error, and then aborts the process.
pub fn abort_on_panic() {
    let print_to_stderr = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // Abort from another thread if reporting hangs, as it does when standard error is a blocked pipe.
        let _ = thread::Builder::new().spawn(|| {
            thread::sleep(2 * REPORT_WAIT);
            process::abort();
        });
        let thread = thread::current();
        let name = thread.name().unwrap_or("unnamed");
        let place = panic.location().map(|location| format!(" at {location}")).unwrap_or_default();
        let message = panic.payload_as_str().unwrap_or("no message");
        tracing::error!(target: "system", code = "FFFF", "Aborting: thread '{name}' panicked{place}: {message}");
        crate::log::flush_current(REPORT_WAIT);
        print_to_stderr(panic);
        process::abort();
    }));
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use weft_config::LogMask;

    use super::*;
    use crate::log::{Destination, Log, LogOptions};
    use crate::testing::in_own_process;

    #[test]
    fn a_panic_on_any_thread_is_logged_and_aborts() {
        let output = in_own_process(|| {
            let log = Log::start(LogOptions {
                destination: Destination::Stdout,
                mask: LogMask::empty(),
                erase: false,
                max_size: None,
                prefix: None,
                echo_system: false,
                syslog: false,
            });
            tracing::dispatcher::set_global_default(log.unwrap().dispatch()).unwrap();
            abort_on_panic();
            let _ = thread::Builder::new().name("sweep".to_owned()).spawn(|| panic!("broken")).unwrap().join();
        });
        let log = String::from_utf8_lossy(&output.stdout);
        assert!(log.contains("0x80 -> ERR FFFF: Aborting: thread 'sweep' panicked at "), "{log}");
        assert!(log.ends_with(": broken\n"), "{log}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("broken"));
        assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    }

    #[test]
    fn a_blocked_standard_error_does_not_keep_the_process_alive() {
        let output = in_own_process(|| {
            let (_idle_reader, writer) = std::io::pipe().unwrap();
            rustix::stdio::dup2_stderr(&writer).unwrap();
            abort_on_panic();
            panic!("{}", "more than a pipe holds ".repeat(100_000));
        });
        assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    }
}
