//! `weft`, the operator's program. Each command has a file.

mod api;
mod check;
mod config;
mod connection;
mod counters;
mod drain;
mod events;
mod fabric;
mod forget;
mod groups;
mod handover;
mod job;
mod links;
mod log_level;
mod manual;
mod map;
mod metrics;
mod nodes;
mod partition;
mod partitions;
mod path;
mod plan;
mod port;
mod priority;
mod progress;
mod reload;
mod route;
mod sim;
mod standbys;
mod status;
mod sweep;
mod table;
mod times;
mod topology;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tools for the operator of an InfiniBand fabric
#[derive(Parser)]
#[command(name = "weft", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Api(api::ApiArguments),
    Check(check::CheckArguments),
    Config(config::ConfigArguments),
    Counters(counters::CountersArguments),
    Drain(drain::DrainArguments),
    Events(events::EventsArguments),
    Forget(forget::ForgetArguments),
    Groups(groups::GroupsArguments),
    Handover(handover::HandoverArguments),
    Job(job::JobArguments),
    Links(links::LinksArguments),
    LogLevel(log_level::LogLevelArguments),
    Manual(manual::ManualArguments),
    Map(map::MapArguments),
    Metrics(metrics::MetricsArguments),
    Nodes(nodes::NodesArguments),
    Partition(partition::PartitionArguments),
    Partitions(partitions::PartitionsArguments),
    Path(path::PathArguments),
    Plan(plan::PlanArguments),
    Port(port::PortArguments),
    Priority(priority::PriorityArguments),
    Reload(reload::ReloadArguments),
    Route(route::RouteArguments),
    Sim(sim::SimArguments),
    Status(status::StatusArguments),
    Sweep(sweep::SweepArguments),
    Topology(topology::TopologyArguments),
    Undrain(drain::UndrainArguments),
}

/// Why a command failed, in one line.
struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// A failure without a message, for a command whose output already explains it.
    fn silent(status: u8) -> Self {
        Self { message: String::new(), status }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// The FABRIC argument of `weft`'s commands, for the benchmark.
pub fn load_fabric(argument: &std::path::Path) -> Result<weft_fabric::Topology, String> {
    fabric::load(argument).map_err(|failure| failure.message)
}

pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments = Vec::from_iter(arguments);
    let command_line = match CommandLine::try_parse_from(&arguments) {
        Ok(command_line) => command_line,
        // The usual status of a mistyped command would tell Nagios that the fabric is critical.
        Err(mistake) if mistake.use_stderr() && arguments.get(1).is_some_and(|command| command == "check") => {
            _ = mistake.print();
            return check::UNKNOWN.into();
        }
        Err(mistake) => mistake.exit(),
    };
    let outcome = match command_line.command {
        Command::Api(arguments) => api::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Config(arguments) => config::run(arguments),
        Command::Counters(arguments) => counters::run(arguments),
        Command::Drain(arguments) => drain::drain(arguments),
        Command::Events(arguments) => events::run(arguments),
        Command::Forget(arguments) => forget::run(arguments),
        Command::Groups(arguments) => groups::run(arguments),
        Command::Handover(arguments) => handover::run(arguments),
        Command::Job(arguments) => job::run(&arguments),
        Command::Links(arguments) => links::run(arguments),
        Command::LogLevel(arguments) => log_level::run(arguments),
        Command::Manual(arguments) => manual::run(&arguments),
        Command::Map(arguments) => map::run(arguments),
        Command::Metrics(arguments) => metrics::run(&arguments),
        Command::Nodes(arguments) => nodes::run(arguments),
        Command::Partition(arguments) => partition::run(arguments),
        Command::Partitions(arguments) => partitions::run(arguments),
        Command::Path(arguments) => path::run(arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Port(arguments) => port::run(arguments),
        Command::Priority(arguments) => priority::run(arguments),
        Command::Reload(arguments) => reload::run(&arguments),
        Command::Route(arguments) => route::run(&arguments),
        Command::Sim(arguments) => sim::run(arguments),
        Command::Status(arguments) => status::run(&arguments),
        Command::Sweep(arguments) => sweep::run(arguments),
        Command::Topology(arguments) => topology::run(&arguments),
        Command::Undrain(arguments) => drain::undrain(arguments),
    };
    let Err(Failure { message, status }) = outcome else { return ExitCode::SUCCESS };
    if !message.is_empty() {
        _ = writeln!(io::stderr(), "weft: {message}");
    }
    status.into()
}

fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout();
    check_written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// A broken pipe, as from `head`, is no failure.
fn check_written(outcome: io::Result<()>) -> Result<(), Failure> {
    match outcome {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Parses a percentage into a fraction from 0 to 1.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|number| (0.0..=100.0).contains(number));
    percent.map(|percent: f64| percent / 100.0).ok_or("it must be a number from 0 to 100")
}
