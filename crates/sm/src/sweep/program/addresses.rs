//! The stage that assigns LIDs. `port_info.rs` writes them to the ports.

use weft_mad::PortState;

use super::{Outcome, Run};
use crate::sweep::smp_client::{Effect, SweepIo};
use crate::sweep::state::Task;

impl<Io: SweepIo> Run<'_, Io> {
    /// Drops the nodes that do not fit, so that every remaining end port has LIDs.
    pub(super) fn assign_lids(&mut self) -> Outcome {
        let Run { io, state, programmer, configuration } = self;
        let plan = &mut programmer.plan;
        for (switch, cause) in plan.lids.small_switches(state, &configuration.settings) {
            state.record_node_failure(switch, cause);
        }
        state.drop_failing_links();
        let assignment = plan.lids.assign(state, &configuration.settings, |port| state.distance(port));
        if !assignment.changes.is_empty() {
            io.notify(Effect::StoreLids(assignment.changes));
        }
        state.work[Task::ComparePortInfo].extend(assignment.to_write);
        for port in assignment.with_new_vport_lids {
            state.model.touch(port.node);
            state.work[Task::CompareVPorts].insert(port);
        }
        for (port, cause) in assignment.misfits {
            state.record_node_failure(port, cause);
        }
        state.drop_failing_links();

        let Some(own_lids) = plan.lids.of_port(state, state.own_port()) else { return Outcome::RETRY };
        io.notify(Effect::SetOwnLid(own_lids.base()));
        let misaddressed =
            plan.port_info.update_addresses(state, &plan.lids, configuration, &state.work[Task::ComparePortInfo]);
        for &port in &misaddressed {
            // Some virtual ports share their physical port's LID.
            if !state.vports(port).is_empty() {
                state.work[Task::CompareVPorts].insert(port);
            }
            // A switch without its LID may have rebooted since we last saw its tables.
            let has_other_lid = plan.lids.of_port(state, port).map(|lids| lids.base()) != Some(state.info(port).lid());
            if has_other_lid && state.info(port).state() == PortState::Active && !plan.routes.is_decided() {
                plan.routes.inherit(None);
            }
            if has_other_lid && state.is_switch(port) && state.is_managed(port) {
                state.model.forget_tables(port.node);
            }
        }
        // Many HCAs notice a new master or a new address only through ClientReregister.
        state.queue_reregister(misaddressed);
        Outcome::DONE
    }
}
