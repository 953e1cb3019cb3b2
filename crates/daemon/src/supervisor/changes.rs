//! Changes to the running daemon's configuration: reloads, and what the operator adjusts.

use std::sync::Arc;

use crossbeam::channel::Sender;
use tracing::{error, info, warn};
use weft_api::commands::reload::Reloaded;
use weft_sm::{Configuration, Origin, SweepRequest};
use weft_state::configuration::LoadedConfiguration;
use weft_state::store;

use super::Daemon;
use crate::handle::{Adjustment, Requester};
use crate::reloads::{ReloadOutcome, ReloadedFiles, refuse_clash};
use crate::session::Session;

impl Daemon {
    pub(super) fn begin_reload(&mut self, waiter: Option<Sender<ReloadOutcome>>) {
        info!("Reloading the configuration");
        self.environment.notifier.reloading();
        self.reloads.request(waiter);
    }

    /// All of the new configuration takes effect, or none of it. A heavy sweep follows either way.
    pub(super) fn finish_reload(&mut self, reading: ReloadedFiles) {
        let observer = self.session.as_ref().map(Session::observer).unwrap_or_default();
        let outcome = match reading.and_then(|reading| refuse_clash(reading, &self.configuration, &observer)) {
            Ok((LoadedConfiguration { configuration, notices }, changes)) => {
                let new: Vec<_> = notices.iter().filter(|notice| !self.notices.contains(notice)).cloned().collect();
                for notice in &new {
                    warn!("{notice}");
                }
                for change in &changes {
                    info!("{change}");
                }
                self.event_threads.events().note_reload(&changes);
                self.notices = notices;
                self.adopt(configuration);
                self.reconfigure_session();
                Ok(Reloaded { changes, notices: new, on_fabric: None, standbys: Vec::new() })
            }
            Err(cause) => {
                error!(target: "system", code = cause.code().unwrap_or("8003"), "Keeping the settings in force: {cause}");
                self.event_threads.events().note_refused_reload();
                self.order(SweepRequest::HeavySweep);
                Err(cause.to_string())
            }
        };
        self.environment.notifier.ready();
        self.reloads.finish(&outcome);
    }

    pub(super) fn adjust(&mut self, adjustment: Adjustment, requester: Requester) {
        let mut configuration = Configuration { origin: Origin::Memory, ..Configuration::clone(&self.configuration) };
        let was_sweeping = self.is_sweeping;
        match adjustment {
            Adjustment::Priority(priority) => configuration.settings.sm_priority = priority,
            Adjustment::LogMask(mask) => configuration.settings.log_flags = mask,
            Adjustment::Sweeping(is_on) => self.is_sweeping = is_on,
        }
        let (_, mut changes) = self.configuration.settings.reloaded(&configuration.settings);
        if self.is_sweeping != was_sweeping {
            changes.push(format!("sweeps turned {}", if self.is_sweeping { "on" } else { "off" }));
        }
        // Log these as system lines, which no log mask hides.
        for change in &changes {
            info!(target: "system", "From {requester}: {change}");
        }
        self.adopt(configuration);
        if !changes.is_empty() && !matches!(adjustment, Adjustment::LogMask(_)) {
            self.reconfigure_session();
        }
        if let (Adjustment::Priority(priority), Some(session)) = (adjustment, &self.session)
            && changes.is_empty()
        {
            // Setting the same priority again makes the SM stop standing aside after a handover, as a new one does.
            info!(target: "system", "From {requester}: sm_priority stays {priority}");
            session.observer().step_forward();
        }
    }

    pub(super) fn take_order(&mut self, order: SweepRequest, requester: Requester) {
        let work = match order {
            SweepRequest::LightSweep => "a light sweep",
            SweepRequest::HeavySweep => "a heavy sweep",
            SweepRequest::Reroute => "route afresh",
            SweepRequest::ForcedReroute => "route afresh, even if packets are lost",
        };
        info!(target: "system", "From {requester}: {work}");
        self.order(order);
    }

    pub(super) fn order(&mut self, order: SweepRequest) {
        if let Some(session) = &mut self.session {
            session.request_sweep(order);
        }
    }

    /// The configuration to give the SM, with the console's `sweep off` applied.
    pub(super) fn for_session(&self) -> Configuration {
        let mut configuration = Configuration::clone(&self.configuration);
        if !self.is_sweeping {
            configuration.settings.sweep_interval = None;
            configuration.settings.sweep_on_trap = false;
        }
        configuration
    }

    fn adopt(&mut self, configuration: Configuration) {
        let settings = &configuration.settings;
        self.log.reconfigure(settings.log_flags, settings.log_max_size, settings.log_prefix.clone());
        self.store.reconfigure(store::Options::new(settings));
        self.counters.iter().for_each(|counters| counters.reconfigure(settings));
        // Turning sm_inactive off must also activate an SM that has lost its port.
        self.was_inactive.take_if(|_| self.configuration.settings.sm_inactive && !settings.sm_inactive);
        self.configuration = Arc::new(configuration);
    }

    fn reconfigure_session(&mut self) {
        let configuration = Arc::new(self.for_session());
        if let Some(session) = &mut self.session {
            session.reload(configuration);
        }
    }
}
