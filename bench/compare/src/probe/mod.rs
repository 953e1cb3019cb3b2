//! This program again, attached to a host of the simulated fabric. The probe uses libibumad, as an SM does.

mod paths;
mod switches;
mod window;

use std::error::Error;
use std::path::Path;

use clap::Subcommand;
pub(crate) use paths::READY;
pub(crate) use switches::TABLES_FILE;
use weft_fabric::{NodeId, Topology, ibnetdiscover};
use window::Port;

/// A topology file in the probe's working folder, with the links that the probe may use.
const MAP_FILE: &str = "map";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Subcommand)]
pub(crate) enum Task {
    /// Prints how many SMPs are answered in a second
    #[command(hide = true)]
    Rate { window: usize },
    /// Saves the switches' LFTs
    #[command(hide = true)]
    Tables,
    /// Asks for paths to every HCA port in turn
    #[command(hide = true)]
    Paths { window: usize, count: usize },
    /// Asks for a path until a line comes on standard input, and prints the longest wait in seconds
    #[command(hide = true)]
    Silence,
    /// Answers every SA request with its own bytes
    #[command(hide = true)]
    Echo,
}

impl Task {
    pub(crate) fn run(&self) -> Outcome {
        let port = Port::open()?;
        let map = ibnetdiscover::parse(&std::fs::read(MAP_FILE)?)?.topology;
        match *self {
            Self::Rate { window } => println!("{}", switches::rate(&port, &map, window)?),
            Self::Tables => switches::save_tables(&port, &map)?,
            Self::Paths { window, count } => paths::ask_all(&port, &map, window, count)?,
            Self::Echo => paths::echo(&port)?,
            Self::Silence => println!("{}", paths::longest_silence(&port)?.as_secs_f64()),
        }
        Ok(())
    }
}

/// Prepares a host's folder for probes, and returns the program to start there.
pub(crate) fn install(folder: &Path, map: &Topology) -> String {
    std::fs::write(folder.join(MAP_FILE), ibnetdiscover::write(map)).unwrap();
    std::env::current_exe().unwrap().display().to_string()
}

/// The number on the last line of a probe's output.
pub(crate) fn figure(output: &str) -> f64 {
    output.lines().last().and_then(|line| line.parse().ok()).unwrap_or_else(|| panic!("no figure in {output:?}"))
}

pub(crate) fn find(topology: &Topology, description: &str) -> Option<NodeId> {
    topology.nodes().find(|(_, node)| node.description.bytes() == description.as_bytes()).map(|(id, _)| id)
}
