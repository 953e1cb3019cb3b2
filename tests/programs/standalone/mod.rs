//! The programs without another simulator: `weftsm --simulate`, and the commands of `weft` that need no fabric.

mod config_command;
mod console;
mod inputs;
mod log;
mod man_pages;
mod policy_files;
mod readme;
mod refusals;
mod reload;
mod route;
mod routing_files;
mod sa_dump;
mod service;
mod settings;
mod simulate;
mod slurm;
mod systemd_units;
