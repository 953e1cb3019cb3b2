//! `weft route`: routes a fabric offline, and compares the engines.

pub(crate) mod addresses;
mod report;
mod trial;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use trial::Trial;
use weft_config::{Loaded, Settings};
use weft_fabric::SwitchGraph;
use weft_mad::Lmc;
use weft_routing::{Engine, MAX_VLS, Options, Problem, Progress, Rebalancing, Routes};
use weft_state::routing_options::{RoutingFiles, routing_options};

use super::progress::Activity;
use super::{Failure, fabric};

/// Route a fabric offline, and compare the engines
#[derive(Args)]
pub(crate) struct RouteArguments {
    #[arg(help = fabric::HELP)]
    fabric: PathBuf,
    /// The engines to compare, with commas between them [default: those of -F, or else all]
    #[arg(short = 'R', long = "routing_engine", value_name = "ENGINES", value_delimiter = ',')]
    engines: Vec<String>,
    /// Give each HCA port 2^LMC LIDs [default: as in -F, or else in the topology file]
    #[arg(short, long, value_parser = value_parser!(u8).range(..=i64::from(Lmc::MAX.0)))]
    lmc: Option<u8>,
    /// How many data VLs the ISLs have
    #[arg(long, value_name = "N", default_value_t = MAX_VLS)]
    #[arg(value_parser = value_parser!(u8).range(1..=i64::from(MAX_VLS)))]
    lanes: u8,
    /// Take every routing option from this opensm.conf or YAML file
    #[arg(short = 'F', long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The root switches
    #[arg(short = 'a', long = "root_guid_file", value_name = "FILE")]
    roots: Option<PathBuf>,
    /// The compute nodes
    #[arg(short = 'u', long = "cn_guid_file", value_name = "FILE")]
    compute_nodes: Option<PathBuf>,
    /// The I/O nodes
    #[arg(short = 'G', long = "io_guid_file", value_name = "FILE")]
    io_nodes: Option<PathBuf>,
    /// Tables for the engine `file`, as in opensm-lfts.dump
    #[arg(short = 'U', long = "lfts_file", value_name = "FILE")]
    tables: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &RouteArguments) -> Result<(), Failure> {
    let Loaded { settings, mut notices, .. } = arguments.settings()?;
    let must_exist = &|path: &Path| arguments.files().iter().any(|flag| flag.as_deref() == Some(path));
    let options =
        routing_options(&settings, RoutingFiles { must_exist, found: &mut Vec::new(), notices: &mut notices })?;
    let topology = fabric::load(&arguments.fabric)?;
    let graph = SwitchGraph::new(&topology);
    let refusal = |cause| Failure::new(format!("{}: {cause}", arguments.fabric.display()));
    if graph.switch_count() == 0 {
        return Err(refusal("it has no switch, and so nothing to route".into()));
    }
    let lmc = arguments.lmc.map(Lmc).or(settings.lmc.filter(|lmc| lmc.0 > 0));
    let (destinations, lid_source) = addresses::destinations(&topology, &graph, lmc).map_err(refusal)?;
    for notice in &notices {
        _ = writeln!(io::stderr(), "weft: {notice}");
    }

    let problem = Problem {
        graph: &graph,
        destinations: &destinations,
        top: destinations.iter().map(|destination| destination.lids.last()).max().unwrap_or_default(),
        vl_count: arguments.lanes,
        previous: &Routes::default(),
        options: &options.with_roots_on(&topology),
        rebalancing: Rebalancing::Allowed,
        progress: &Progress::default(),
    };
    let engines = engines(&options);
    let trials = engines.iter().map(|&engine| {
        let _activity = Activity::start(&format!("Routing with {engine}"));
        Trial::run(engine, &problem)
    });
    let trials = if arguments.json { report::json(trials)? } else { report::table(&problem, lid_source, trials)? };
    if trials.iter().any(Trial::delivers) { Ok(()) } else { Err(refusal("no engine has routed it".into())) }
}

impl RouteArguments {
    fn files(&self) -> [&Option<PathBuf>; 4] {
        [&self.roots, &self.compute_nodes, &self.io_nodes, &self.tables]
    }

    fn settings(&self) -> Result<Loaded, Failure> {
        let mut loaded = self.config.as_deref().map(read_config).transpose()?.unwrap_or_default();
        let Settings { routing_engine, root_guid_file, cn_guid_file, io_guid_file, lfts_file, .. } =
            &mut loaded.settings;
        if !self.engines.is_empty() {
            routing_engine.clone_from(&self.engines);
        }
        for (setting, flag) in [root_guid_file, cn_guid_file, io_guid_file, lfts_file].into_iter().zip(self.files()) {
            *setting = flag.clone().or(setting.take());
        }
        Ok(loaded)
    }
}

/// Reads the settings as the daemon does.
fn read_config(path: &Path) -> Result<Loaded, Failure> {
    Ok(super::config::invocation(["-F".into(), path.into()])?.load_settings()?)
}

/// The engines to compare, each once. Unless it is named, `file` takes part only if it has something to load.
fn engines(options: &Options) -> Vec<Engine> {
    let named = &options.engines;
    if named.is_empty() {
        let has_file = options.tables_file.is_some() || options.lid_matrix.is_some();
        return Engine::ALL.into_iter().filter(|&engine| engine != Engine::File || has_file).collect();
    }
    named.iter().enumerate().filter(|&(at, engine)| !named[..at].contains(engine)).map(|(_, &engine)| engine).collect()
}
