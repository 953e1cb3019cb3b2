//! The routing engines and their names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Shortest paths, with each pair of switches on a VL where it closes no credit loop. All LIDs of a switch are
    /// routed alike.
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
