//! What must hold at every moment of a run, whatever the faults. The evidence is the SMPs that the nodes execute.

mod fencing;
mod loops;

use std::time::Duration;

use fencing::FenceCheck;
use loops::LoopCheck;
use weft_mad::{AttributeId, Moment};
use weft_routing::Engine;
use weft_sim::ExecutedSmp;

use crate::harness::World;

pub(super) struct SafetyCheck {
    fencing: FenceCheck,
    loops: LoopCheck,
}

impl SafetyCheck {
    /// Must precede the first fault and the first SMP.
    pub(super) fn new(world: &World) -> Self {
        world.fabric().take_journal();
        Self { fencing: FenceCheck::default(), loops: LoopCheck::default() }
    }

    /// Like [`World::run_until`], but checks after every event, and stops at the first violation.
    pub(super) fn run_until(
        &mut self,
        world: &mut World,
        limit: Duration,
        mut is_done: impl FnMut(&World) -> bool,
    ) -> Result<bool, String> {
        let mut verdict = Ok(());
        let has_ended = world.run_until(limit, |world| {
            verdict = self.check(world);
            verdict.is_err() || is_done(world)
        });
        verdict.map(|()| has_ended)
    }

    /// Must follow each injected fault, which may have ended a term or split the fabric.
    pub(super) fn note_fault(&mut self, world: &World) {
        self.fencing.follow_terms(world);
        self.fencing.follow_links(world);
    }

    fn check(&mut self, world: &World) -> Result<(), String> {
        self.fencing.follow_terms(world);
        let journal = world.fabric().take_journal();
        // The tables already show all SMPs of this moment, so all must be noted before any is judged.
        for smp in &journal {
            self.loops.note(&world.fabric(), smp);
        }
        for smp in &journal {
            self.check_smp(world, smp).map_err(|violation| describe(world, smp, &violation))?;
        }
        Ok(())
    }

    fn check_smp(&mut self, world: &World, smp: &ExecutedSmp) -> Result<(), String> {
        if smp.replaced.is_none() {
            return Ok(());
        }
        self.fencing.check(world, smp)?;
        // Nobody answers for a Set that was still in flight when its sender's term ended.
        let Some(term_start) = self.fencing.start_of_present_term(smp) else { return Ok(()) };
        self.loops.check(&world.fabric(), smp, term_start)?;
        if smp.request.header().attribute() == AttributeId::LinearForwardingTable {
            check_engine(world, smp)?;
        }
        Ok(())
    }
}

/// `auto` follows any engine that fails. So after a failure, routes of another engine mean that `auto` has failed too.
fn check_engine(world: &World, set: &ExecutedSmp) -> Result<(), String> {
    let sender = world.sms.iter().find(|sm| sm.runtime.port == set.sender);
    match sender.and_then(|sm| sm.overview(world.now()).routing) {
        Some(routing) if !routing.failures.is_empty() && routing.engine != Some(Engine::Auto) => {
            Err(format!("follows unsound routes of auto: {:?}", routing.failures))
        }
        _ => Ok(()),
    }
}

fn describe(world: &World, set: &ExecutedSmp, violation: &str) -> String {
    let fabric = world.fabric();
    let header = set.request.header();
    format!(
        "the Set of {} {:#x} that {} sent to {} at {:.6} s {violation}",
        header.attribute(),
        header.modifier(),
        fabric.topology().node(set.sender.node).name(),
        fabric.topology().node(set.node).name(),
        (set.sent_at - Moment::START).as_secs_f64(),
    )
}
