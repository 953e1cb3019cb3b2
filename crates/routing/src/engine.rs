//! The engines by name, and the parts that each is made of.

use std::fmt;
use std::str::FromStr;

use crate::multicast::SpanningTree;
use crate::search::{self, TurnRule};
use crate::{Problem, Routes, RoutingError, files, lanes, updown};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Shortest paths, which may form credit loops.
    MinHop,
    /// Paths that never turn from down to up, and so form no credit loop.
    UpDown,
    /// Shortest paths, with each pair of LIDs on a lane where it closes no credit loop.
    Dfsssp,
    /// The same for pairs of switches, whose LIDs are all routed alike.
    Lash,
    /// The tables in a file.
    File,
}

impl Engine {
    pub const ALL: [Self; 5] = [Self::MinHop, Self::UpDown, Self::Dfsssp, Self::Lash, Self::File];

    /// As in OpenSM's `-R`.
    pub fn name(self) -> &'static str {
        match self {
            Self::MinHop => "minhop",
            Self::UpDown => "updn",
            Self::Dfsssp => "dfsssp",
            Self::Lash => "lash",
            Self::File => "file",
        }
    }

    /// Whether it chooses the service level of each path.
    pub fn layers(self) -> bool {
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

/// Routes every destination from every switch, and keeps what it can of the previous tables.
pub fn route(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    problem.validate()?;
    let mut remarks = Vec::new();
    let tables = match engine {
        Engine::MinHop => search::balanced_tables(problem, &TurnRule::Any),
        Engine::UpDown => {
            search::balanced_tables(problem, &TurnRule::UpThenDown(updown::rank_switches(problem, &mut remarks)))
        }
        Engine::Dfsssp => return lanes::by_lid(problem, |problem| search::balanced_tables(problem, &TurnRule::Any)),
        Engine::Lash => return lanes::by_switch(problem, |problem| search::balanced_tables(problem, &TurnRule::Any)),
        Engine::File => files::loaded_tables(problem)?,
    };
    let has_hosts = Vec::from_iter(problem.host_counts().into_iter().map(|hosts| hosts > 0));
    let tree = SpanningTree::new(problem.graph, |_, _| true, &has_hosts, &problem.previous.tree);
    Ok(Routes { tables, tree, remarks, ..Routes::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn engines_go_by_opensm_names() {
        assert_eq!(["minhop", "updn", "dfsssp", "lash", "file"].map(|name| name.parse()), Engine::ALL.map(Ok));
        assert_eq!(Engine::UpDown.to_string(), "updn");
        let refusal = "updown".parse::<Engine>().unwrap_err().to_string();
        assert_eq!(refusal, r#"unknown routing engine "updown"; the engines are minhop, updn, dfsssp, lash, file"#);
    }
}
