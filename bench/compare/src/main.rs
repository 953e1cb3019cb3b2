//! The benchmark behind `bench/run`. It starts the `weftsm`, `weft` and `opensm` that it finds in `PATH`.
//!
//! ```text
//! sections       the scenarios that an SM is put through, and their figures
//! probe          this program again, on a host of the simulated fabric
//! meter          what the kernel has counted for another process
//! report         medians and tables
//! ibsim, served  the test suites' private simulators
//! ```

#[allow(dead_code, reason = "the tests use the rest")]
mod common;
#[path = "../../../tests/programs/ibsim/fabric.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod ibsim;
#[path = "../../../tests/programs/served/fabric.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod served;

mod meter;
mod probe;
mod report;
mod sections;
mod subnet;

use std::num::NonZero;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use sections::{commands, lifecycle, sa, scale, tenants, upheaval, wire};
use weft_fabric::Topology;

const DEFAULT_FABRIC: &str = "tree3:24";
const FULL_SUBNET: &str = "tree3:56";
const LARGE_CLUSTER: &str = "tree3:36/1,1";
const SR_IOV_CLUSTER: &str = "tree3:20";
const IMPERFECT_FABRICS: [&str; 2] = ["dragonfly:12,6+6/1,1", LARGE_CLUSTER];

/// Measures weftsm beside OpenSM on simulated fabrics
#[derive(Parser)]
#[command(bin_name = "bench/run", args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct CommandLine {
    /// As `weft sim serve` takes it [default: tree3:24; for `subnet` tree3:56; for `commands` tree3:36/1,1; for
    /// `vports` tree3:20; for `upheaval` that and a damaged dragonfly]
    fabric: Option<String>,
    /// What to measure
    #[arg(long, value_name = "SECTION", value_delimiter = ',', default_value = "upheaval,lifecycle,wire")]
    only: Vec<Section>,
    /// Each figure is the median of this many runs
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZero<usize>,
    /// For `paths`: the queries at each window
    #[arg(long, value_name = "N", default_value = "50000")]
    queries: NonZero<usize>,
    /// For `idle`: how long to watch
    #[arg(long, value_name = "N", default_value = "30")]
    seconds: NonZero<u64>,
    /// For `routing`: the fabrics, of which the first is the base for the growth
    #[arg(long, value_name = "FABRIC", num_args = 1.., default_values = [
        DEFAULT_FABRIC, "tree3:36", FULL_SUBNET, "tree3:36/1,1", "tree3:56/1,1", "dragonfly:12,6+6/1,1",
    ])]
    series: Vec<String>,
    #[command(subcommand)]
    probe: Option<probe::Task>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    /// On ibsim, beside a tuned OpenSM: a cold start with a cable out, that cable, a lost switch and a restart
    Upheaval,
    /// On ibsim: a cold start, a host's reboot, a lost ISL and a restart
    Lifecycle,
    /// On ibsim: a cold start with a window of 64, and the rate of a bare MAD loop
    Wire,
    /// On `weft sim`: CPU time for each PathRecord query
    Paths,
    /// On `weft sim`: an idle master's share of a core
    Idle,
    /// weftsm alone: the time and memory to bring up a subnet
    Subnet,
    /// weftsm alone: how routing and verification time grow
    Routing,
    /// weftsm alone: how long each command of `weft` takes
    Commands,
    /// On ibsim: a host is added to one of 1,000 tenants
    Tenants,
    /// weftsm alone: 16 virtual ports on each host, and one more
    Vports,
}

fn main() -> ExitCode {
    let arguments = CommandLine::parse();
    let outcome = match &arguments.probe {
        Some(task) => task.run().map_err(|cause| cause.to_string()),
        None => arguments.only.iter().try_for_each(|&section| arguments.measure(section)),
    };
    outcome.inspect_err(|cause| eprintln!("weft-bench: {cause}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl CommandLine {
    fn measure(&self, section: Section) -> Result<(), String> {
        let runs = self.runs.get();
        let fabric = |default| Fabric::load(self.fabric.as_deref().unwrap_or(default));
        match section {
            Section::Upheaval => {
                for name in self.fabric.as_deref().map_or(IMPERFECT_FABRICS.into(), |name| vec![name]) {
                    upheaval::report(&Fabric::load(name)?, runs)?;
                }
            }
            Section::Lifecycle => lifecycle::report(&fabric(DEFAULT_FABRIC)?, runs)?,
            Section::Wire => wire::report(&fabric(DEFAULT_FABRIC)?, runs),
            Section::Paths => sa::report_paths(&fabric(DEFAULT_FABRIC)?, runs, self.queries.get()),
            Section::Idle => {
                sa::report_idle(&fabric(DEFAULT_FABRIC)?, runs, Duration::from_secs(self.seconds.get()));
            }
            Section::Subnet => scale::report_subnet(&fabric(FULL_SUBNET)?, runs),
            Section::Commands => commands::report(&fabric(LARGE_CLUSTER)?, runs),
            Section::Tenants => tenants::report_tenants(&fabric(DEFAULT_FABRIC)?, runs),
            Section::Vports => tenants::report_vports(&fabric(SR_IOV_CLUSTER)?, runs),
            Section::Routing => {
                let series: Result<Vec<_>, _> = self.series.iter().map(|name| Fabric::load(name)).collect();
                scale::report_routing(&series?, runs);
            }
        }
        Ok(())
    }
}

/// The SM runs on H0, and the probes on H1.
struct Fabric {
    name: String,
    topology: Topology,
}

impl Fabric {
    const SM_HOST: &str = "H0";
    const PROBE_HOST: &str = "H1";

    fn load(name: &str) -> Result<Self, String> {
        let topology = weft_cli::load_fabric(Path::new(name))?;
        let has = |host| probe::find(&topology, host).is_some();
        if !has(Self::SM_HOST) || !has(Self::PROBE_HOST) || topology.switches().next().is_none() {
            return Err(format!("{name}: the benchmark needs a switch, and HCAs that are called H0 and H1"));
        }
        Ok(Self { name: name.into(), topology })
    }
}
