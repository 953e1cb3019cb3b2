//! `weft sim`: a simulated fabric for unmodified programs.

mod fault;
mod fence;
mod preload;
mod run;
mod serve;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use weft_sim::serve::{Client, SocketPath};
use weft_sim_protocol::SOCKET_VARIABLE;

use super::{Failure, print};

/// Rehearse on a simulated fabric, with weftsm, OpenSM and the diagnostic tools
#[derive(Args)]
pub(crate) struct SimArguments {
    /// The simulator's socket [default: $WEFT_SIM_SOCKET, or else a private one for this user]
    #[arg(long, global = true, value_name = "PATH")]
    socket: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::ServeArguments),
    Run(run::RunArguments),
    /// Break or repair something in the running simulator
    #[command(subcommand)]
    Fault(fault::Command),
    /// List the ports, the attached programs and the counters
    Show,
    /// Succeeds only on a simulated host.
    #[command(name = preload::CHECK_COMMAND, hide = true)]
    CheckPreload,
}

pub(crate) fn run(arguments: SimArguments) -> Result<(), Failure> {
    let from_environment = || std::env::var_os(SOCKET_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let socket = match arguments.socket.or_else(from_environment) {
        Some(path) => SocketPath::new(&path)?,
        None => SocketPath::default_for_user()?,
    };
    match arguments.command {
        Command::Serve(arguments) => serve::run(&socket, &arguments),
        Command::Run(arguments) => Err(run::run(&socket, &arguments)),
        Command::Fault(command) => Ok(Client::connect(&socket)?.inject(command.into())?),
        Command::Show => print(&Client::connect(&socket)?.show()?),
        Command::CheckPreload => preload::check_from_inside(),
    }
}
