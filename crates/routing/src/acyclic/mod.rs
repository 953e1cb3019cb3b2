//! The search within an acyclic channel dependency graph, after the idea of Nue (Domke, Hoefler and Matsuoka, 2016).
//!
//! It needs no turn rule and one virtual lane. The turns of one spanning tree are always among the dependencies. That
//! tree carries multicast, and is the way of escape for a switch that finds no other.

mod escape;
pub mod fresh;
mod impasse;
pub mod mend;
pub mod order;
mod paths;
mod schedule;
mod turns;
