//! The daemon's entry point: takes the command line, runs the daemon and returns the exit status.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use crossbeam::channel;
use weft_api::VERSION;
use weft_config::{Invocation, Request};
use weft_state::configuration::LoadedConfiguration;
use weft_state::inputs;

use crate::log::Destination;
use crate::process::{Detached, Notifier, PidFile};
use crate::program_name::ProgramName;
use crate::{Daemon, Environment, Exit, StartError, process};

/// The most signals that wait for the main thread. With more, the forwarding thread blocks.
const SIGNAL_QUEUE: usize = 16;
/// The exit status after a stall. It differs from that of every failed start.
const STALLED_STATUS: u8 = 3;

pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let name = ProgramName::of_this_process();
    let mut detached = None;
    let outcome =
        weft_config::parse_args(arguments).map_err(|error| StartError::State(error.into())).and_then(|request| {
            match request {
                Request::Print(text) => {
                    let text = if text.trim_end() == VERSION { format!("{}\n", name.version()) } else { text };
                    _ = std::io::stdout().write_all(text.as_bytes());
                    Ok(Exit::Requested)
                }
                Request::Run(invocation) => serve(&invocation, &mut detached),
            }
        });
    let error = match outcome {
        Ok(Exit::Requested) => return ExitCode::SUCCESS,
        Ok(Exit::Stalled) => return ExitCode::from(STALLED_STATUS),
        Err(error) => error,
    };
    let message = format!("{}: {error}", name.program());
    match detached {
        Some(detached) => detached.failed(error.exit_status(), &message),
        None => _ = writeln!(std::io::stderr(), "{message}"),
    }
    ExitCode::from(error.exit_status())
}

/// `detached` is left set if the start fails in the background.
fn serve(invocation: &Invocation, detached: &mut Option<Detached>) -> Result<Exit, StartError> {
    let configured = LoadedConfiguration::load(invocation)?;
    let settings = &configured.configuration.settings;
    if let Some(path) = &invocation.create_config {
        configured.write(invocation, path)?;
        return Ok(Exit::Requested);
    }
    let inputs = inputs::of(invocation, settings, &configured.configuration.policy);
    let log_file = settings.log_file.as_ref().filter(|path| Destination::from_path(path).is_file());
    for output in log_file.into_iter().chain(&invocation.pidfile) {
        inputs::check_output(output, &inputs)?;
    }
    // A site's opensm.conf may say `daemon TRUE`, and must still serve a unit of Type=notify.
    if settings.daemon && !Notifier::is_awaited() {
        *detached = Some(process::detach()?);
    }
    process::abort_on_panic();
    process::return_large_blocks();
    let (sender, signals) = channel::bounded(SIGNAL_QUEUE);
    process::forward_signals(sender)?;
    if settings.single_thread {
        rayon::ThreadPoolBuilder::new().num_threads(1).build_global().map_err(std::io::Error::other)?;
    }
    let environment = match &invocation.simulate {
        Some(fabric) => Environment::simulated(fabric, settings.guid)?,
        None => Environment::real()?,
    };
    let _pid_file = invocation.pidfile.as_deref().map(PidFile::create).transpose()?;
    let daemon = Daemon::start(invocation, configured, environment)?;
    // Threads that libraries start, such as rayon's, log through the global default.
    _ = tracing::dispatcher::set_global_default(daemon.log().dispatch());
    if let Some(detached) = detached.take() {
        detached.started();
    }
    Ok(daemon.run(&signals))
}
