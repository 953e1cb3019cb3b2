//! Routing within an acyclic channel dependency graph, after the idea of Nue (Domke, Hoefler and Matsuoka, 2016).
//!
//! This needs no turn rule and only one VL. The graph always contains the turns of one spanning tree, the *escape
//! tree*. That tree carries multicast, and is the last resort for a switch that finds no other route.

mod budget;
mod dead_end;
mod escape;
mod eviction;
mod forecast;
pub(crate) mod fresh;
mod grow;
pub(crate) mod order;
mod paths;
pub(crate) mod repair;
mod sift;
mod turns;
