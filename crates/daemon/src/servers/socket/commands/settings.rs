//! The commands that change the configuration, and `plan`, which previews a reload or a reroute.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_api::commands::keys::{KeysInForce, KeysRequest};
use weft_api::commands::log_level::{LEVELS, Level, LevelInForce, LogLevelRequest};
use weft_api::commands::plan::{DifferencePlan, PlanRequest, PlanResult, ReroutePlanRequest};
use weft_api::commands::priority::{HIGHEST_PRIORITY, PriorityInForce, PriorityRequest};
use weft_api::commands::reload::{ReloadRequest, Reloaded};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_config::LogMask;
use weft_mad::{Key, SmState};
use weft_reports::plan::fabric_plan;
use weft_sm::Overview;
use weft_sm::sweep_query::SweepQuery;
use weft_state::configuration::LoadedConfiguration;

use super::Command;
use super::poller::{MasterPoller, sweep_activity};
use super::standbys::AwaitedStandbys;
use crate::handle::Adjustment;
use crate::reloads::refuse_clash;
use crate::servers::socket::caller::Caller;

impl Command for ReloadRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let observer = caller.view()?.observer;
        let standbys = AwaitedStandbys::new(&observer);
        caller.log_order("reload");
        let reloaded = caller.wait(&caller.daemon.reload()?)?.map_err(|cause| RefusalKind::Refused.because(cause))?;
        let on_fabric = self.wait.and_then(|limit| await_fabric(caller, limit));
        Ok(Reloaded { on_fabric, standbys: standbys.wait(caller), ..reloaded })
    }
}

/// Returns whether the fabric has the reload within `limit`, or `None` if this SM is not master or ceases to be.
fn await_fabric(caller: &Caller<'_>, limit: Duration) -> Option<bool> {
    let began = Instant::now();
    let outcome = |seen: &Overview| {
        if seen.state != SmState::Master {
            return Err(RefusalKind::NotMaster.because(&seen.reason));
        }
        let is_written = seen.sweeps.has_written_reload();
        Ok((is_written || began.elapsed() >= limit).then_some(is_written))
    };
    MasterPoller::master(caller).and_then(|poller| poller.until(outcome, sweep_activity)).ok()
}

impl Command for PriorityRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let in_force = || caller.view().map(|view| view.state.configuration.settings.sm_priority.0);
        let before = in_force()?;
        match self.priority {
            None => Ok(PriorityInForce { priority: before, previous_priority: None }),
            Some(wanted @ ..=HIGHEST_PRIORITY) => {
                caller.daemon.adjust(Adjustment::Priority(weft_mad::Priority(wanted)), caller.requester)?;
                Ok(PriorityInForce { priority: in_force()?, previous_priority: Some(before) })
            }
            Some(_) => Err(RefusalKind::BadRequest.because(format_args!("a priority is {HIGHEST_PRIORITY} at most"))),
        }
    }
}

impl Command for KeysRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let settings = &caller.view()?.configuration_in_force().settings;
        Ok(KeysInForce {
            subnet_prefix: caller.subnet()?.subnet_prefix.to_string(),
            has_m_key: settings.m_key() != Key::NONE,
            m_key_per_port: settings.m_key_per_port,
            has_private_sm_key: !settings.has_public_sm_key(),
            has_private_sa_key: !settings.has_public_sa_key(),
        })
    }
}

impl Command for LogLevelRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let in_force = || caller.view().map(|view| view.state.configuration.settings.log_flags);
        if let Some(level) = self.level {
            let mask = match level {
                Level::Mask(bits) => LogMask::from_bits_retain(bits),
                Level::Lines(bits) => LogMask::from_bits_retain(bits) | in_force()? & LogMask::ROUTING,
            };
            caller.daemon.adjust(Adjustment::LogMask(mask), caller.requester)?;
        }
        let mask = in_force()?;
        let levels = LEVELS.iter().filter(|(_, bit)| mask.contains(*bit)).map(|(name, _)| name.to_string());
        Ok(LevelInForce { mask: mask.bits(), levels: levels.collect(), dump_files: mask.contains(LogMask::ROUTING) })
    }
}

impl Command for PlanRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        if !caller.is_owner() {
            return Err(
                RefusalKind::Forbidden.because("only root and the daemon's own user may see what its files hold")
            );
        }
        let view = caller.view()?;
        caller.progress("Reading the files");
        let (LoadedConfiguration { configuration, notices }, changes) =
            LoadedConfiguration::reload(&view.invocation, &view.state.configuration)
                .and_then(|reading| refuse_clash(reading, &view.state.configuration, &view.observer))
                .map_err(|cause| RefusalKind::Refused.because(format_args!("a reload would be refused: {cause}")))?;
        let differences = view.observer.observe().into_iter().flat_map(|seen| seen.overview.policy_differences);
        let differences =
            differences.map(|it| DifferencePlan { part: it.part.name().into(), message: it.message }).collect();
        if caller.managed_subnet().is_err() {
            return Ok(PlanResult { changes, notices, differences, fabric: None });
        }
        caller.progress("Waiting for the sweep");
        let forecast = caller.query_sweep(|callback| SweepQuery::Reload(Arc::new(configuration), callback))?;
        caller.progress("Routing");
        let subnet_admin = caller.subnet_admin()?;
        let forecast = forecast.compute(&|snapshot, settings| subnet_admin.foresee(snapshot, settings));
        Ok(PlanResult { changes, notices, differences, fabric: Some(fabric_plan(forecast)) })
    }
}

impl Command for ReroutePlanRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        if !caller.is_owner() {
            return Err(RefusalKind::Forbidden.because("only root and the daemon's own user may have routes computed"));
        }
        caller.managed_subnet()?;
        caller.progress("Waiting for the sweep");
        let forecast = caller.query_sweep(SweepQuery::Reroute)?;
        caller.progress("Routing");
        let subnet_admin = caller.subnet_admin()?;
        let forecast = forecast.compute(&|snapshot, settings| subnet_admin.foresee(snapshot, settings));
        let cause = "no fresh routes could be computed for the fabric as it is now; see `weft status`";
        fabric_plan(forecast).routes.ok_or_else(|| RefusalKind::Unavailable.because(cause))
    }
}
