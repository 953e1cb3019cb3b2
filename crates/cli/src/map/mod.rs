//! `weft map`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use weft_api::commands::map::{MapData, MapRequest};
use weft_fabric::SwitchGraph;
use weft_reports::map;
use weft_routing::{Engine, MAX_VLS, Options, Problem, Rebalancing, plan};
use weft_state::inputs;
use weft_text::escape;

use super::connection::DaemonOptions;
use super::progress::Activity;
use super::route::addresses;
use super::{Failure, fabric, print};

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// The scripts share one scope, and the last one starts the page.
const SCRIPTS: [&str; 9] = [
    include_str!("page/fabric.js"),
    include_str!("page/search.js"),
    include_str!("page/layout.js"),
    include_str!("page/tiers.js"),
    include_str!("page/mesh.js"),
    include_str!("page/camera.js"),
    include_str!("page/painter.js"),
    include_str!("page/panel.js"),
    include_str!("page/main.js"),
];

/// Draw the fabric, with its faults and the load of its routes, as one HTML page
#[derive(clap::Args)]
pub(crate) struct MapArguments {
    #[arg(help = format!("{} [default: the daemon's subnet]", fabric::HELP), conflicts_with = "guid")]
    fabric: Option<PathBuf>,
    /// Write to this file [default: the standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Route FABRIC with this engine [default: auto]
    #[arg(short = 'R', long = "routing_engine", value_name = "ENGINE", requires = "fabric")]
    engine: Option<Engine>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(MapArguments { fabric, output, engine, connection }: MapArguments) -> Result<(), Failure> {
    if output.is_none() && !connection.json && io::stdout().is_terminal() {
        return Err(Failure::new("the map is a page for a browser; name a file for it, as in: weft map -o map.html"));
    }
    if let Some(output) = &output {
        inputs::check_output(output, fabric.as_slice())?;
    }
    let map_data = match fabric {
        Some(fabric) => offline(&fabric, engine)?,
        None => connection.ask(&MapRequest {})?,
    };
    let text = if connection.json { serde_json::to_string_pretty(&map_data)? + "\n" } else { page(&map_data)? };
    let Some(path) = output else { return print(&text) };
    std::fs::write(&path, text).map_err(|cause| Failure::new(format!("cannot write {}: {cause}", path.display())))
}

/// A fabric that cannot be routed is drawn without loads.
fn offline(argument: &Path, engine: Option<Engine>) -> Result<MapData, Failure> {
    let _activity = Activity::start("Routing");
    let topology = &fabric::load(argument)?;
    let graph = &SwitchGraph::new(topology);
    let destinations = addresses::destinations(topology, graph, None).map(|(found, _)| found).unwrap_or_default();
    let problem = Problem {
        graph,
        destinations: &destinations,
        top: destinations.iter().map(|destination| destination.lids.last()).max().unwrap_or_default(),
        vl_count: MAX_VLS,
        previous: &Default::default(),
        options: &Options { engines: engine.into_iter().collect(), ..Options::default() },
        rebalancing: Rebalancing::Allowed,
        progress: &Default::default(),
    };
    let attempts = if destinations.is_empty() { Vec::new() } else { plan(&problem) };
    let title = argument.file_name().filter(|_| argument.exists()).map_or(argument, Path::new).to_string_lossy();
    Ok(map::of_file(escape(&title), topology, &destinations, &attempts))
}

fn page(map_data: &MapData) -> Result<String, Failure> {
    // Only a `<` can end a script element, or make the parser read on past its end. JSON has it only within strings.
    let data = serde_json::to_string(map_data)?.replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a marker.
    Ok(PAGE.replace("/*STYLE*/", STYLE).replace("/*SCRIPT*/", &SCRIPTS.concat()).replace("/*DATA*/", &data))
}
