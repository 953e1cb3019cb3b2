//! Answers the operator's queries between passes. Nothing here writes to the fabric, or records a failure.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{Moment, PortInfo, PortInfoModifier};

use super::program::{Programmer, forecast};
use super::smp_client::{SmpClient, SmpOp, SweepIo};
use super::state::SweepState;
use crate::fabric_policy::FabricPolicy;
use crate::sweep_query::{SparePort, SparePortReport, SweepQuery};
use crate::{Risk, Runtime};

/// Any user may ask, so a reading is cached for this long.
const READING_LIFETIME: Duration = Duration::from_secs(5);
/// A reading with unanswered SMPs is cached longer, because it held up the sweep until they timed out.
const SLOW_READING_LIFETIME: Duration = Duration::from_secs(30);
/// The limit for one HCA. No real HCA has more, but a host may claim 254 ports.
const MAX_SPARE_PORTS: usize = 7;

#[derive(Debug, Default)]
pub(crate) struct OperatorQueries {
    /// The cached reading, with the time at which it expires.
    spare_ports: Option<(Moment, SparePortReport)>,
}

impl OperatorQueries {
    pub(crate) async fn answer(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        state: &mut SweepState,
        programmer: &Programmer,
        policy: &FabricPolicy,
    ) {
        for query in client.runtime().control(|control, _| control.take_queries()) {
            match query {
                SweepQuery::SparePorts(reply) => reply.0(self.spare_ports(client, state).await),
                SweepQuery::Reload(next, reply) => {
                    reply.0(forecast(state, programmer.plan.clone(), policy.after_reload(next)));
                }
                SweepQuery::Reroute(reply) => {
                    let mut plan = programmer.plan.clone();
                    plan.routes.request_reroute(Risk::PacketLoss);
                    reply.0(forecast(state, plan, state.configuration.clone()));
                }
            }
        }
    }

    async fn spare_ports(&mut self, client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) -> SparePortReport {
        if let Some((expiry, reading)) = &self.spare_ports
            && client.now() < *expiry
        {
            return reading.clone();
        }
        let wanted = uncabled_ports(state);
        let mut ports = Vec::new();
        let mut unread = BTreeSet::from_iter(wanted.iter().map(|&(_, spare)| spare));
        let read = |_: &SweepState, (reachable, spare): (PortRef, PortRef)| {
            SmpOp::<PortInfo>::get(reachable, PortInfoModifier { port: spare.number, extended_speeds: false }.bits())
        };
        client
            .send_best_effort(state, &wanted, read, |state, (_, spare @ PortRef { node, number }), answer| {
                let node_guid = state.topology().node(node).guid();
                if let Ok(info) = answer {
                    ports.push(SparePort { node_guid, number, info });
                }
                unread.remove(&spare);
            })
            .await;
        let lifetime = if unread.is_empty() { READING_LIFETIME } else { SLOW_READING_LIFETIME };
        let unread = unread.iter().map(|spare| state.topology().node(spare.node).guid()).collect();
        let reading = SparePortReport { ports, unread };
        self.spare_ports = Some((client.now() + lifetime, reading.clone()));
        reading
    }
}

/// Pairs of a reachable HCA port and an uncabled port of the same HCA, which is read through the first.
fn uncabled_ports(state: &SweepState) -> Vec<(PortRef, PortRef)> {
    let topology = state.topology();
    let hcas = topology.nodes().filter(|(_, node)| !node.is_switch());
    let of_node = hcas.filter_map(|(id, node)| {
        let reachable = topology.end_ports_of(id).find(|&port| state.is_readable(port))?;
        let ports = node.external_ports().map(move |number| id.port(number));
        Some(
            ports
                .filter(|&port| topology.peer(port).is_none())
                .take(MAX_SPARE_PORTS)
                .map(move |port| (reachable, port)),
        )
    });
    of_node.flatten().collect()
}
