//! The routing engines by name, and the algorithms that each one runs.

use std::fmt;
use std::str::FromStr;

use weft_fabric::{Lfts, SwitchId};

use crate::files::LidMatrix;
use crate::shortest::{self, Balance, TurnRule};
use crate::{DestinationKind, Problem, Routes, RoutingError, auto, files, layering, ranks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// [`Self::FatTree`] on a tree, and [`Self::Nue`] on any other fabric.
    Auto,
    /// Shortest paths, which may form credit loops.
    MinHop,
    /// Paths that never turn from down to up, and so form no credit loop.
    UpDown,
    /// Up/Down, where up is away from the hosts.
    DownUp,
    /// The optimal routes of a fat tree. Refuses any other fabric.
    FatTree,
    /// Shortest paths that finish one dimension before they begin the next.
    DimensionOrder,
    /// Shortest paths, balanced over the whole fabric.
    Sssp,
    /// [`Self::Sssp`], with each pair of LIDs on a VL where it closes no credit loop.
    Dfsssp,
    /// Shortest paths, with each pair of switches on such a VL. All LIDs of a switch are routed alike.
    Lash,
    /// Balanced paths of any length that form no credit loop on a single VL.
    Nue,
    /// The LFTs from a file, or balanced routes by the hop counts in a LID matrix file.
    File,
}

impl Engine {
    pub const ALL: [Self; 11] = [
        Self::Auto,
        Self::MinHop,
        Self::UpDown,
        Self::DownUp,
        Self::FatTree,
        Self::DimensionOrder,
        Self::Sssp,
        Self::Dfsssp,
        Self::Lash,
        Self::Nue,
        Self::File,
    ];

    /// The name that OpenSM's `-R` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::MinHop => "minhop",
            Self::UpDown => "updn",
            Self::DownUp => "dnup",
            Self::FatTree => "ftree",
            Self::DimensionOrder => "dor",
            Self::Sssp => "sssp",
            Self::Dfsssp => "dfsssp",
            Self::Lash => "lash",
            Self::Nue => "nue",
            Self::File => "file",
        }
    }

    /// Whether the engine chooses the SL of each path.
    pub fn assigns_sls(self) -> bool {
        matches!(self, Self::Dfsssp | Self::Lash)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown routing engine {0:?}; the engines are {names}", names = Engine::ALL.map(Engine::name).join(", "))]
pub struct UnknownEngine(String);

impl FromStr for Engine {
    type Err = UnknownEngine;

    fn from_str(name: &str) -> Result<Self, UnknownEngine> {
        Self::ALL.into_iter().find(|engine| engine.name() == name).ok_or_else(|| UnknownEngine(name.into()))
    }
}

/// Routes every destination from every switch, and keeps what it can of the previous routes. Nothing is verified.
pub fn route(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    problem.validate()?;
    let (options, ignored_keys) = problem.options.used_by(engine);
    // Another engine's routes are treated like routes that were found on the fabric.
    let Routes { tables, tree, engine: former, .. } = problem.previous;
    let found = Routes { tables: tables.clone(), tree: tree.clone(), ..Routes::default() };
    let previous = if *former == Some(engine) { problem.previous } else { &found };
    let mut routes = run(engine, &Problem { options: &options, previous, ..*problem })?;
    routes.remarks.extend(ignored_keys.iter().map(|key| format!("{key} has no effect with the engine {engine}")));
    routes.warnings.extend(options.unknown_guid_warnings(problem.graph, problem.destinations));
    Ok(Routes { engine: Some(engine), ..routes })
}

fn run(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    if problem.graph.switch_count() == 0 {
        return Ok(Routes { tables: Lfts::empty(problem.graph, problem.top), ..Routes::default() });
    }
    let minhop = |problem: &Problem| shortest::route(problem, &TurnRule::Any, Balance::Greedy, Vec::new());
    let sssp = |problem: &Problem| shortest::route(problem, &TurnRule::Any, Balance::Global, Vec::new());
    let ranked =
        |ranks: Vec<_>, remarks| shortest::route(problem, &TurnRule::UpThenDown(&ranks), Balance::Greedy, remarks);
    Ok(match engine {
        Engine::Auto => auto::auto(problem),
        Engine::MinHop => minhop(problem),
        Engine::UpDown => {
            let mut remarks = Vec::new();
            ranked(ranks::below_roots(problem, &mut remarks), remarks)
        }
        Engine::DownUp => ranked(ranks::above_hosts(problem), Vec::new()),
        Engine::FatTree => auto::fat_tree(problem)?,
        Engine::DimensionOrder => shortest::route(problem, &TurnRule::FirstDimension, Balance::Greedy, Vec::new()),
        Engine::Sssp => sssp(problem),
        Engine::Dfsssp => layering::by_lid(problem, sssp)?,
        Engine::Lash => layering::by_switch(problem, minhop)?,
        Engine::Nue => auto::nue(problem),
        Engine::File => match &problem.options.lid_matrix {
            Some(matrix) => by_matrix(problem, matrix),
            None => {
                let tree = problem.central_tree(&problem.previous.tree);
                Routes { tables: files::loaded_tables(problem)?, tree, ..Routes::default() }
            }
        },
    })
}

fn by_matrix(problem: &Problem, matrix: &LidMatrix) -> Routes {
    let mut own_ports = vec![None; problem.graph.switch_count()];
    for own in problem.destinations.iter().filter(|destination| destination.kind == DestinationKind::Switch) {
        own_ports[own.switch.index()] = Some(own);
    }
    let ports = |switch: SwitchId, target: SwitchId| {
        let guid = problem.graph.guids()[switch.index()];
        own_ports[target.index()].map(|target| matrix.best_ports(guid, target)).unwrap_or_default()
    };
    shortest::route(problem, &TurnRule::Listed(&ports), Balance::Greedy, Vec::new())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn engines_go_by_opensm_names() {
        let names = "auto, minhop, updn, dnup, ftree, dor, sssp, dfsssp, lash, nue, file";
        assert_eq!(Vec::from_iter(names.split(", ").map(str::parse)), Engine::ALL.map(Ok));
        assert_eq!(Engine::UpDown.to_string(), "updn");
        let refusal = "updown".parse::<Engine>().unwrap_err().to_string();
        assert_eq!(refusal, format!("unknown routing engine \"updown\"; the engines are {names}"));
    }
}
