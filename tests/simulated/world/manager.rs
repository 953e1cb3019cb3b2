//! One manager's process, and what can happen to it.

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
use weft_sm::{Configuration, Control, Duty, Host, manage};

use super::host::{PortView, VirtualHost};
use crate::recorder::Recorder;

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub struct Manager {
    pub host: Rc<VirtualHost>,
    pub log: Recorder,
    /// A frozen manager keeps its port and does nothing.
    pub is_frozen: bool,
    /// Its sweep does not run, as if that thread were blocked. The rest of it does.
    pub sweep_is_stuck: bool,
    /// After a stop, a stall or a kill, or because its server went down.
    pub has_ended: bool,
    /// A new master's LID on its port is an event too. mlx4 and mlx5 raise none, and polling sees only the state.
    pub hears_of_new_master: bool,
    pub configuration: Configuration,
    /// How long the administrator takes over each request.
    pub service_time: Duration,
    busy_until: Moment,
    dispatch: Dispatch,
    sweep: Pin<Box<dyn Future<Output = ()>>>,
    woken: Arc<Flag>,
    port_view: PortView,
}

impl Manager {
    pub(super) fn start(
        simulator: &Rc<RefCell<Simulator>>,
        port: PortRef,
        configuration: Configuration,
        log: Recorder,
    ) -> Self {
        let dispatch = Dispatch::new(log.clone());
        let host = Rc::new(with_default(&dispatch, || VirtualHost::open(simulator, port, &configuration.settings)));
        let (owned, shared) = (host.clone(), Arc::new(configuration.clone()));
        Self {
            port_view: host.port_view(),
            host,
            log,
            is_frozen: false,
            sweep_is_stuck: false,
            has_ended: false,
            hears_of_new_master: false,
            configuration,
            service_time: Duration::ZERO,
            busy_until: Moment::START,
            dispatch,
            sweep: Box::pin(async move { manage(&*owned, shared, Duty::Forever).await }),
            woken: Arc::new(Flag(true.into())),
        }
    }

    pub fn state(&self) -> SmState {
        self.host.control.borrow().sm_info().state()
    }

    pub fn outstanding(&self) -> usize {
        self.host.control.borrow().outstanding().load(Ordering::Relaxed)
    }

    /// SIGTERM.
    pub fn stop(&self) {
        self.act(Control::resign);
    }

    /// As an operator's command does.
    pub fn act<R>(&self, act: impl FnOnce(&mut Control, Moment) -> R) -> R {
        with_default(&self.dispatch, || self.host.control(act))
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.host.close();
        }
    }

    /// SIGHUP.
    pub fn reload(&mut self, configuration: Configuration) {
        self.configuration = configuration.clone();
        self.host.reload(configuration);
    }

    pub fn is_awake(&self) -> bool {
        !self.is_frozen && !self.has_ended
    }

    pub(super) fn serve(&mut self) {
        let is_present = with_default(&self.dispatch.clone(), || self.take_turn().is_ok());
        let has_left = self.host.control.borrow().has_left();
        if has_left || !is_present {
            self.kill();
        }
    }

    fn take_turn(&mut self) -> Result<(), PortError> {
        let host = &self.host;
        host.receive_smps()?;
        if host.is_computing() && !self.sweep_is_stuck {
            host.control.borrow().progress().advance();
        }
        let (state, master) = host.port_view();
        let (old_state, old_master) = std::mem::replace(&mut self.port_view, (state, master));
        if state != old_state || self.hears_of_new_master && master != old_master {
            host.control(Control::local_port_changed);
        }
        host.control(Control::tick);
        host.administer(self.service_time, &mut self.busy_until);
        while !self.sweep_is_stuck && self.woken.0.swap(false, Ordering::Relaxed) {
            let waker = Waker::from(self.woken.clone());
            assert!(self.sweep.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        }
        Ok(())
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        let administrator = &self.host.administrator;
        let next_answer = administrator.has_work().then_some(self.busy_until);
        [Some(self.host.control.borrow().next_deadline()), administrator.next_deadline(), next_answer]
            .into_iter()
            .flatten()
            .min()
    }
}
