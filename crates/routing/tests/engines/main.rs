//! Tests the engines that use one VL, with an independent checker. The layering engines and `file` have other tests.

mod balance;
mod cancel;
mod changes;
mod checker;
mod damage;
mod deferred;
mod dumps;
mod general;
mod kept;
mod options;
mod progress;
mod properties;
mod roots;
mod subnet;
mod threads;
mod trees;

use weft_routing::Engine::{self, *};

const SINGLE_VL: [Engine; 8] = [Auto, MinHop, UpDown, DownUp, FatTree, DimensionOrder, Sssp, Nue];
/// The engines that use all ISLs of a fat tree.
const BALANCED: [Engine; 6] = [Auto, MinHop, UpDown, DownUp, FatTree, Sssp];
