//! Programs the subnet: writes the difference between the model and the plan. `stages.rs` has the order.

mod activate_ports;
mod addresses;
mod audit;
mod babbling_ports;
mod claim_switches;
mod disabled_ports;
mod dry_run;
mod forecast;
mod lft_rounds;
mod lfts;
mod mft_top;
mod mfts;
mod pkeys;
mod port_info;
mod port_tables;
mod read_mfts;
mod routing;
mod routing_jobs;
mod routing_verdict;
mod sa_reads;
mod snapshot;
mod stages;
pub(crate) mod tables;
mod virtual_ports;

use std::sync::Arc;

pub(crate) use forecast::forecast;
use lfts::LftProgress;
use routing_jobs::RunningJob;
use routing_verdict::VerdictLog;
pub(crate) use stages::Class;
use stages::{STAGES, Stage};
pub(crate) use virtual_ports::read_active_vports;
use weft_mad::Moment;
use weft_subnet::ChangeSerial;

use super::plan::{MftUrgency, Plan};
use super::smp_client::{Effect, SweepIo};
use super::state::SweepState;
use crate::Configuration;
use crate::control::Phase;
use crate::replica::MasterState;

/// What is left to do after a stage, or after all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    /// Another round has work to do.
    pub has_more: bool,
    /// When another pass has to follow.
    pub next_pass: NextPass,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NextPass {
    /// Not without an event.
    #[default]
    None,
    /// Something has failed, so the pass follows after the backoff.
    Retry,
    /// This pass has made progress that the next one builds on.
    AtOnce,
}

impl Outcome {
    const DONE: Self = Self { has_more: false, next_pass: NextPass::None };
    const MORE: Self = Self { has_more: true, next_pass: NextPass::None };
    const RETRY: Self = Self { has_more: false, next_pass: NextPass::Retry };
    const AGAIN: Self = Self { has_more: false, next_pass: NextPass::AtOnce };

    fn retry_if(is_unfinished: bool) -> Self {
        if is_unfinished { Self::RETRY } else { Self::DONE }
    }
}

/// The plan, and how far it has been written. This lasts for one term.
pub(crate) struct Programmer {
    pub plan: Plan,
    job: Option<RunningJob>,
    verdict_log: VerdictLog,
    failed_routings: u64,
    /// When the last job ended.
    last_routing: Moment,
    has_refused_exclusion: bool,
    lfts: LftProgress,
    /// The SA's latest changes that the plan has.
    sa_serial: ChangeSerial,
    /// The former master's state, until the VL tables have been planned. The ports hold those of that state.
    vl_tables_from: Option<Arc<MasterState>>,
    /// Whether `Link up` is logged. The first sweep of a term finds every link new.
    pub logs_links: bool,
}

/// What the stages work on.
struct Run<'a, Io> {
    io: &'a Io,
    state: &'a mut SweepState,
    programmer: &'a mut Programmer,
    configuration: Arc<Configuration>,
}

impl Programmer {
    pub(crate) fn new(plan: Plan) -> Self {
        Self {
            plan,
            job: None,
            verdict_log: VerdictLog::default(),
            failed_routings: 0,
            last_routing: Moment::START,
            has_refused_exclusion: false,
            lfts: LftProgress::default(),
            sa_serial: ChangeSerial::default(),
            vl_tables_from: None,
            logs_links: false,
        }
    }

    /// Starts from the routes and tables of the former master.
    pub(crate) fn inherit(&mut self, former: Arc<MasterState>) {
        self.plan.routes.inherit(Some(former.snapshot.routes.clone()));
        self.vl_tables_from = Some(former);
    }

    /// Runs the stages from the class `first` on: all of them in a pass, and the later ones in each round after it.
    pub(crate) async fn run(&mut self, io: &impl SweepIo, state: &mut SweepState, first: Class) -> Outcome {
        let configuration = state.configuration.clone();
        let mut run = Run { io, state, programmer: self, configuration };
        let mut left = Outcome::DONE;
        for &(class, stage) in STAGES.iter().filter(|&&(class, _)| class >= first) {
            if run.state.is_isolated() {
                return Outcome::RETRY;
            }
            if class == Class::Bulk && left.has_more {
                continue;
            }
            if let Some(phase) = phase_begun_by(class, stage) {
                io.notify(Effect::BeginPhase(phase));
            }
            let outcome = run.stage(stage).await;
            left = Outcome {
                has_more: left.has_more || outcome.has_more,
                next_pass: left.next_pass.max(outcome.next_pass),
            };
        }
        // A routing had to wait until the routes before it were written.
        if self.job.is_none()
            && self.plan.routes.awaits_routes()
            && self.plan.routes.is_written()
            && self.plan.routes.is_decided()
        {
            left.next_pass = NextPass::AtOnce;
        }
        left
    }

    /// Whether routes have stayed on the ISLs of a new drain, because packets would have been lost.
    pub(crate) fn take_refused_exclusion(&mut self) -> bool {
        std::mem::take(&mut self.has_refused_exclusion)
    }

    /// How often no engine could route.
    pub(crate) fn failed_routings(&self) -> u64 {
        self.failed_routings
    }

    /// The step of a route migration that the last round took, and how many steps there are.
    pub(crate) fn take_migration_step(&mut self) -> Option<(usize, usize)> {
        self.lfts.last_step.take()
    }
}

impl<Io: SweepIo> Run<'_, Io> {
    async fn stage(&mut self, stage: Stage) -> Outcome {
        match stage {
            Stage::ClaimSwitches => self.claim_switches().await,
            Stage::DisableBabblingPorts => self.disable_babbling_ports().await,
            Stage::DisableAndEnablePorts => self.disable_and_enable_ports().await,
            Stage::AssignLids => self.assign_lids(),
            Stage::StartFirstRouting => self.start_first_routing().await,
            Stage::PlanPKeys => self.plan_pkeys().await,
            Stage::AnnouncePKeys => self.announce_pkeys(),
            Stage::WritePKeys => self.write_pkeys().await,
            Stage::WriteFdr10 => self.write_fdr10().await,
            Stage::WritePortInfo => self.write_port_info().await,
            Stage::DropFailingLinks => Outcome::retry_if(self.state.drop_failing_links()),
            Stage::PlanTrees => self.plan_trees().await,
            Stage::StartRouting => self.start_routing().await,
            Stage::RepairMfts => self.write_mfts(MftUrgency::Repair).await,
            Stage::AwaitRoutes => self.await_routes().await,
            Stage::AvoidSilentSwitches => self.avoid_silent_switches(),
            Stage::WriteVlTables => self.write_vl_tables().await,
            Stage::WriteNewLfts => self.write_new_lfts().await,
            Stage::Arm(links) => self.arm(links).await,
            Stage::CheckForReboots(links) => self.check_for_reboots(links).await,
            Stage::Activate(links) => self.activate(links).await,
            Stage::WriteUrgentLfts => self.write_urgent_lfts().await,
            Stage::Publish => self.publish(),
            Stage::WriteRunningPortInfo => self.write_running_port_info().await,
            Stage::WriteVPortPKeys => self.write_vport_pkeys().await,
            Stage::AnnounceVPorts => self.announce_vports(),
            Stage::ActivateVPorts => self.activate_vports().await,
            Stage::ReadVPorts => self.read_vports().await,
            Stage::WriteJoins => self.write_mfts(MftUrgency::Join).await,
            Stage::WriteAliasGuids => self.write_alias_guids().await,
            Stage::Rebalance => self.rebalance().await,
            Stage::ProposeRoutes => self.propose_routes(),
            Stage::ClearMfts => self.write_mfts(MftUrgency::Leave).await,
            Stage::ReadForSa => self.read_tables_for_sa().await,
            Stage::Audit => self.audit().await,
        }
    }
}

/// The phases are the coarser steps by which `weft status` and the metrics time a sweep. A stage that finds routes to
/// compute or write begins [`Phase::Routing`] itself.
fn phase_begun_by(class: Class, stage: Stage) -> Option<Phase> {
    match (class, stage) {
        (_, Stage::ClaimSwitches) => Some(Phase::Addressing),
        (_, Stage::WriteRunningPortInfo) => Some(Phase::Activating),
        (Class::Joins, Stage::PlanTrees) | (_, Stage::ClearMfts) => Some(Phase::Administering),
        _ => None,
    }
}
