//! One SM process, and the faults and signals that a test can give it.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use tracing::Dispatch;
use tracing::dispatcher::with_default;
use weft_fabric::PortRef;
use weft_mad::transport::PortError;
use weft_mad::{Moment, SmState};
use weft_sim::Simulator;
use weft_sm::{Configuration, Control, Overview, RunMode, Runtime, manage};

use super::responses::Responses;
use super::runtime::{PortView, SimulatedRuntime};
use crate::harness::LogRecorder;

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(crate) struct SmProcess {
    pub runtime: Rc<SimulatedRuntime>,
    pub log: LogRecorder,
    /// A paused SM keeps its port and does nothing, as after SIGSTOP.
    pub is_paused: bool,
    /// The sweep does not run, as if its thread were blocked. The rest of the SM runs on.
    pub sweep_is_stuck: bool,
    /// A routing job that is held shows no progress.
    pub routing_is_stuck: bool,
    /// The SM has exited after a stop, a stall or a kill, or because its server went down.
    pub has_exited: bool,
    /// The port raises an event when its MasterSMLID changes. mlx4 and mlx5 raise none, and polling sees only
    /// the port's state.
    pub raises_sm_change_event: bool,
    pub configuration: Configuration,
    /// How long the SA takes for each request.
    pub service_time: Duration,
    pub responses: Responses,
    busy_until: Moment,
    dispatch: Dispatch,
    sweep: Pin<Box<dyn Future<Output = ()>>>,
    woken: Arc<WakeFlag>,
    port_view: PortView,
}

impl SmProcess {
    pub(super) fn start(
        simulator: &Rc<RefCell<Simulator>>,
        port: PortRef,
        configuration: Configuration,
        log: LogRecorder,
    ) -> Self {
        let dispatch = Dispatch::new(log.clone());
        let runtime =
            Rc::new(with_default(&dispatch, || SimulatedRuntime::open(simulator, port, &configuration.settings)));
        let owned = runtime.clone();
        let shared = Arc::new(configuration.clone());
        Self {
            port_view: runtime.port_view(),
            runtime,
            log,
            is_paused: false,
            sweep_is_stuck: false,
            routing_is_stuck: false,
            has_exited: false,
            raises_sm_change_event: false,
            configuration,
            service_time: Duration::ZERO,
            responses: Responses::default(),
            busy_until: Moment::START,
            dispatch,
            sweep: Box::pin(async move { manage(&*owned, shared, RunMode::Forever).await }),
            woken: Arc::new(WakeFlag(true.into())),
        }
    }

    pub(crate) fn state(&self) -> SmState {
        self.runtime.control.borrow().sm_info().state()
    }

    pub(crate) fn overview(&self, now: Moment) -> Overview {
        self.runtime.control.borrow().overview(now)
    }

    pub(crate) fn outstanding(&self) -> usize {
        self.runtime.control.borrow().outstanding().load(Ordering::Relaxed)
    }

    /// SIGTERM.
    pub(crate) fn stop(&self) {
        self.with_control(Control::resign);
    }

    /// Calls into `Control`, as an operator's command does.
    pub(crate) fn with_control<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> R {
        with_default(&self.dispatch, || self.runtime.control(act))
    }

    /// SIGKILL.
    pub(crate) fn kill(&mut self) {
        if !self.has_exited {
            self.has_exited = true;
            self.runtime.close();
        }
    }

    /// SIGHUP.
    pub(crate) fn reload(&mut self, configuration: Configuration) {
        self.configuration = configuration.clone();
        self.runtime.reload(configuration);
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.is_paused && !self.has_exited
    }

    /// Does all the work that is due at the current moment.
    pub(super) fn serve(&mut self) {
        let is_present = with_default(&self.dispatch.clone(), || self.run_due_work().is_ok());
        let has_left = self.runtime.control.borrow().has_left();
        if has_left || !is_present {
            self.kill();
        }
    }

    fn run_due_work(&mut self) -> Result<(), PortError> {
        let runtime = &self.runtime;
        runtime.receive_smps(|incoming, now| self.responses.note(incoming, now))?;
        if runtime.is_routing_held() && !self.sweep_is_stuck && !self.routing_is_stuck {
            runtime.control.borrow().progress().advance();
        }
        let (state, master) = runtime.port_view();
        let (old_state, old_master) = std::mem::replace(&mut self.port_view, (state, master));
        if state != old_state || self.raises_sm_change_event && master != old_master {
            runtime.control(Control::local_port_changed);
        }
        runtime.control(Control::tick);
        runtime.serve_sa_requests(self.service_time, &mut self.busy_until);
        while !self.sweep_is_stuck && self.woken.0.swap(false, Ordering::Relaxed) {
            let waker = Waker::from(self.woken.clone());
            assert!(self.sweep.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        }
        runtime.poll_master();
        Ok(())
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        let sa = &self.runtime.sa;
        let next_tick = self.runtime.control.borrow().next_deadline();
        let next_answer = sa.has_work().then_some(self.busy_until);
        [Some(next_tick), sa.next_deadline(), next_answer, self.runtime.replicator.borrow().next_deadline()]
            .into_iter()
            .flatten()
            .min()
    }
}
