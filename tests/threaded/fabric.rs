//! A simulator inside the test's process, on which daemons can be started.

use std::path::PathBuf;
use std::sync::Arc;

use weft_config::Request;
use weft_daemon::{Daemon, Environment, StartError};
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::transport::Transport;
use weft_mad::{Guid, PortNum};
use weft_sim::{LiveFabric, Simulator};
use weft_state::configuration::LoadedConfiguration;

use crate::common::{Log, Sandbox};
use crate::daemon::TestDaemon;

/// The fabric's timeouts and repeated traps come this many times sooner than on a real clock.
const SPEED: u32 = 200;

pub(crate) struct ThreadedFabric {
    pub live: LiveFabric,
    /// The state folder of the daemons on this fabric, unless they are started apart.
    pub sandbox: Sandbox,
    speed: u32,
    /// Each running daemon holds a clone.
    running: Arc<()>,
}

impl ThreadedFabric {
    pub(crate) fn new(topology: Topology) -> Self {
        Self::with_speed(topology, SPEED)
    }

    /// A small fat tree on the real clock, which several SMs need because they judge each other by timeouts.
    pub(crate) fn in_real_time() -> Self {
        Self::with_speed(shapes::fat_tree2(4), 1)
    }

    pub(crate) fn with_speed(topology: Topology, speed: u32) -> Self {
        let live = LiveFabric::start(Simulator::new(topology, 1), speed);
        Self { live, sandbox: Sandbox::new(), speed, running: Arc::default() }
    }

    /// A new fabric, and a master on `H0` that has brought the subnet up.
    #[track_caller]
    pub(crate) fn with_master(topology: Topology, flags: &[&str]) -> (Self, TestDaemon) {
        let fabric = Self::new(topology);
        let daemon = fabric.bring_up("H0", flags);
        (fabric, daemon)
    }

    /// Reads or changes the simulator, which stands still meanwhile.
    pub(crate) fn with<T>(&self, action: impl FnOnce(&mut Simulator) -> T) -> T {
        self.live.with(action)
    }

    pub(crate) fn node(&self, name: &str) -> NodeId {
        self.with(|sim| sim.find(name)).unwrap()
    }

    pub(crate) fn port(&self, node: &str, number: u8) -> PortRef {
        self.node(node).port(PortNum(number))
    }

    pub(crate) fn port_guid(&self, node: &str, number: u8) -> Guid {
        let port = self.port(node, number);
        self.with(|sim| sim.topology().port(port).guid)
    }

    /// Starts a daemon and waits for its `SUBNET UP`.
    #[track_caller]
    pub(crate) fn bring_up(&self, node: &str, flags: &[&str]) -> TestDaemon {
        let daemon = self.start(node, flags).unwrap();
        daemon.log.wait_for_line("SUBNET UP", 1);
        daemon
    }

    pub(crate) fn start(&self, node: &str, flags: &[&str]) -> Result<TestDaemon, StartError> {
        self.start_on(Arc::new(self.live.transport(self.node(node))), flags)
    }

    pub(crate) fn start_on(&self, transport: Arc<dyn Transport>, flags: &[&str]) -> Result<TestDaemon, StartError> {
        self.start_in(Environment::temporary(transport)?, flags)
    }

    /// Starts a daemon whose state folder is the node's own, as on a host of its own.
    pub(crate) fn start_apart(&self, node: &str, flags: &[&str]) -> TestDaemon {
        let environment = Environment::temporary(Arc::new(self.live.transport(self.node(node)))).unwrap();
        self.start_with_state(environment, self.sandbox.path(node), flags).unwrap()
    }

    pub(crate) fn start_in(&self, environment: Environment, flags: &[&str]) -> Result<TestDaemon, StartError> {
        self.start_with_state(environment, self.sandbox.root().into(), flags)
    }

    fn start_with_state(
        &self,
        mut environment: Environment,
        folder: PathBuf,
        flags: &[&str],
    ) -> Result<TestDaemon, StartError> {
        let log = tempfile::NamedTempFile::new_in(self.sandbox.root()).unwrap().keep().unwrap().1;
        // With --simulate, the daemon reads no file of this machine. The fabric is still that of `environment`.
        let arguments = ["weftsm", "--simulate", "-f", log.to_str().unwrap()].into_iter().chain(flags.iter().copied());
        let Request::Run(invocation) =
            weft_config::parse_args(arguments.map(Into::into)).map_err(weft_state::error::StateError::from)?
        else {
            panic!("not a run")
        };
        environment.state_folder = folder;
        let socket_folder = environment.socket_folder.clone();
        let daemon = Daemon::start(&invocation, LoadedConfiguration::load(&invocation)?, environment)?;
        assert!(self.speed == 1 || Arc::strong_count(&self.running) == 1, "several SMs need the real clock");
        Ok(TestDaemon::spawn(daemon, Log::at(log), socket_folder, self.running.clone()))
    }

    /// Waits until the simulator's own check finds the subnet up under the SM on `sm_port`.
    #[track_caller]
    pub(crate) fn wait_until_up(&self, sm_port: PortRef, daemon: &TestDaemon) {
        daemon.wait_until("a subnet that is up", || self.with(|sim| sim.check_subnet_up(sm_port, &[])).is_ok());
    }
}
