//! Routing within an acyclic channel dependency graph, after the idea of Nue (Domke, Hoefler and Matsuoka, 2016).
//!
//! This needs no turn rule and only one VL. The graph always contains the turns of one spanning tree, the *escape
//! tree*. That tree carries multicast, and is the last resort for a switch that finds no other route.

mod dead_end;
mod escape;
pub(crate) mod fresh;
pub(crate) mod order;
mod paths;
pub(crate) mod repair;
mod schedule;
mod turns;
