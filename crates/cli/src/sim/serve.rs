//! `weft sim serve`.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use weft_sim::serve::{Server, SocketPath};
use weft_sim::{Faults, Simulator};

use crate::{Failure, fabric, parse_percent, print};

/// Simulate a fabric until SIGINT or SIGTERM
#[derive(Args)]
pub(super) struct ServeArguments {
    #[arg(help = fabric::HELP)]
    fabric: PathBuf,
    /// Decides which MADs are lost, and the junk in tables that were never written
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Lose this share of MADs, in each direction
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = parse_percent)]
    loss: f64,
    /// Give an HCA to the test suite's driver in a real kernel, through that driver's device file
    #[arg(long, value_name = "NODE=DEVICE", value_parser = parse_raw)]
    raw: Vec<(String, PathBuf)>,
}

fn parse_raw(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.rsplit_once('=').map(|(name, path)| (name.into(), path.into())).ok_or("expected NODE=DEVICE")
}

pub(super) fn run(socket: &SocketPath, arguments: &ServeArguments) -> Result<(), Failure> {
    let topology = fabric::load(&arguments.fabric)?;
    let switches = topology.switches().count();
    let hosts = topology.node_count() - switches;
    let cables = topology.links().count() / 2;
    let mut simulator = Simulator::new(topology, arguments.seed);
    simulator.always_show_extended_speeds();
    simulator.set_faults(Faults { loss: arguments.loss, ..Faults::default() });

    let (stop, sweep_waker) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, sweep_waker.try_clone()?)?;
    }
    let mut server = Server::bind(simulator, socket)?;
    for (name, device) in &arguments.raw {
        server.attach_raw(name, device)?;
    }
    let fabric = arguments.fabric.display();
    let path = socket.path().display();
    print(&format!("Serving {fabric} (switches: {switches}, HCAs: {hosts}, cables: {cables}) at {path}\n"))?;
    Ok(server.run(stop)?)
}
