//! Works out what a reload or a reroute would write, by running the stages on a copy of the model and the plan.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use tracing::subscriber::{NoSubscriber, with_default};
use weft_fabric::{Lfts, PortRef};
use weft_mad::{Attribute, AttributeId, Payload, PortInfo, PortState};
use weft_routing::quality;

use super::dry_run::DryRun;
use super::{Class, NextPass, Programmer};
use crate::Configuration;
use crate::forecast::{FieldChange, Forecast, PKeyChange, PendingForecast, PlannedSet, PortChange, Rerouting};
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::Plan;
use crate::sweep::state::SweepState;

/// A healthy fabric needs three passes at most. A failing node would make them go on.
const MAX_PASSES: usize = 4;

type Field = (&'static str, fn(&PortInfo) -> String);

/// The PortInfo fields that are shown with their values. A Set that changes none of them is still shown.
const FIELDS: [Field; 17] = [
    ("GidPrefix", |it| format!("{:#018x}", it.subnet_prefix().0)),
    ("LMC", |it| it.lmc().0.to_string()),
    ("M_KeyProtectBits", |it| it.m_key_protection().to_string()),
    ("M_KeyLeasePeriod", |it| it.m_key_lease_period().to_string()),
    ("MasterSMSL", |it| it.master_sm_sl().0.to_string()),
    ("SubnetTimeOut", |it| it.subnet_timeout().to_string()),
    ("PartitionEnforcementInbound", |it| u8::from(it.enforces_inbound()).to_string()),
    ("PartitionEnforcementOutbound", |it| u8::from(it.enforces_outbound()).to_string()),
    ("OperationalVLs", |it| it.operational_vls().count().to_string()),
    ("VLHighLimit", |it| it.vl_high_limit().to_string()),
    ("HOQLife", |it| it.head_of_queue_life().to_string()),
    ("VLStallCount", |it| it.vl_stall_count().to_string()),
    ("LocalPhyErrors", |it| it.local_phy_errors().to_string()),
    ("OverrunErrors", |it| it.overrun_errors().to_string()),
    ("LinkWidthEnabled", |it| it.widths_enabled().to_string()),
    ("LinkSpeedEnabled", |it| it.speeds_enabled().to_string()),
    ("LinkSpeedExtEnabled", |it| it.extended_speeds_enabled().to_string()),
];

/// Copies what it needs, and leaves the work to the caller's thread: routing may take long.
pub(crate) fn forecast(state: &SweepState, plan: Plan, next: Arc<Configuration>) -> PendingForecast {
    let mut state = state.clone();
    PendingForecast(Box::new(move |sa_changes| {
        let before = state.model.clone();
        let sa_changes = |snapshot| sa_changes(snapshot, &next.settings);
        let io = DryRun::new(&sa_changes);
        let mut programmer = Programmer::new(plan);
        state.configuration = next.clone();
        state.compare_all();
        with_default(NoSubscriber::new(), || {
            // Nothing in a dry run waits, so one poll takes it to its end.
            _ = pin!(run_to_end(&io, &mut state, &mut programmer)).poll(&mut Context::from_waker(Waker::noop()));
        });

        let graph = state.switch_graph();
        let pkey_change = |port: PortRef| {
            let (_, first_dropped) = programmer.plan.pkeys.end_port_table(&state, state.grant_rules(), port);
            let [before, after] = [&before, &state.model].map(|model| model.topology().port(port).pkeys.to_vec());
            (before != after || first_dropped.is_some()).then_some(PKeyChange { port, before, after, first_dropped })
        };
        let sets = io.sets.take();
        let busiest = |tables: &Lfts| {
            let tables = tables.reshaped(&graph, state.lfts().top());
            quality::loads(&graph, &programmer.plan.routes.destinations(), &tables).into_values().max().unwrap_or(0)
        };
        Forecast {
            topology: before.topology().clone(),
            ports: port_changes(&before, &sets),
            pkeys: state.topology().end_ports().filter_map(pkey_change).collect(),
            rerouting: io.verdict.take().map(|verdict| Rerouting {
                verdict,
                before: before.lfts().clone(),
                after: state.lfts().clone(),
                busiest_before: busiest(before.lfts()),
                busiest_after: busiest(state.lfts()),
            }),
            sets: sets.into_iter().map(|(set, _)| set).collect(),
        }
    }))
}

async fn run_to_end(io: &DryRun<'_>, state: &mut SweepState, programmer: &mut Programmer) {
    for _ in 0..MAX_PASSES {
        let mut outcome = programmer.run(io, state, Class::Urgent).await;
        let mut next_pass = outcome.next_pass;
        while outcome.has_more {
            outcome = programmer.run(io, state, Class::Joins).await;
            next_pass = next_pass.max(outcome.next_pass);
        }
        if next_pass == NextPass::None && !programmer.is_routing() {
            return;
        }
    }
}

/// The changes of each port, apart from its P_Keys and the forwarding tables.
fn port_changes(before: &SubnetModel, sets: &[(PlannedSet, Payload)]) -> Vec<PortChange> {
    let mut changes = BTreeMap::new();
    for &(PlannedSet { port, attribute, .. }, payload) in sets {
        let hidden = |name: &str| vec![FieldChange { name: name.into(), values: None }];
        let fields = match attribute {
            AttributeId::PKeyTable | AttributeId::LinearForwardingTable | AttributeId::MulticastForwardingTable => {
                continue;
            }
            AttributeId::PortInfo => changed_fields(before.info(port), &PortInfo::from_payload(payload)),
            AttributeId::SlToVlTable | AttributeId::VlArbitrationTable => {
                hidden("SLtoVLMappingTable and VLArbitrationTable")
            }
            other => hidden(&other.to_string()),
        };
        let change = changes.entry(port).or_insert(PortChange { port, fields: Vec::new(), restarts_link: false });
        change.restarts_link |= attribute == PortInfo::ID && PortInfo::from_payload(payload).state() == PortState::Down;
        for field in fields {
            change.fields.retain(|earlier| earlier.name != field.name);
            change.fields.push(field);
        }
    }
    for change in changes.values_mut() {
        change.fields.sort_by_key(|field| field.values.is_some());
        if change.fields.is_empty() {
            change.fields.push(FieldChange { name: AttributeId::PortInfo.to_string(), values: None });
        }
    }
    changes.into_values().collect()
}

fn changed_fields(before: &PortInfo, written: &PortInfo) -> Vec<FieldChange> {
    // A field that the Set leaves alone says "no change" in both.
    let unchanged = before.unchanged();
    let changed = FIELDS.iter().filter(|(_, read)| read(written) != read(&unchanged) && read(written) != read(before));
    let changed =
        changed.map(|&(name, read)| FieldChange { name: name.into(), values: Some((read(before), read(written))) });
    let key = (before.m_key() != written.m_key()).then(|| FieldChange { name: "M_Key".into(), values: None });
    key.into_iter().chain(changed).collect()
}
