//! The engines that use one lane, judged by a checker of their own. Those that layer or load have other tests.

mod balance;
mod changes;
mod checker;
mod deferred;
mod dumps;
mod options;
mod progress;
mod properties;
mod roots;
mod subnet;
mod threads;
mod trees;

use weft_routing::Engine::{self, *};

const ONE_LANE: [Engine; 8] = [Auto, MinHop, UpDown, DownUp, FatTree, DimensionOrder, Sssp, Nue];
/// Those that use all of a fat tree.
const BALANCED: [Engine; 6] = [Auto, MinHop, UpDown, DownUp, FatTree, Sssp];
