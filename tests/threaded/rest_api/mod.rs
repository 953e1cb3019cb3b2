//! `weft api serve`, as a process of its own beside a daemon.

mod bad_input;
mod clients;
mod daemons;
mod endpoints;
mod gateway;
mod limits;
mod start;
