//! Asks each phase what it would write under another configuration. Nothing here changes the plan or the fabric.

use weft_fabric::PortRef;
use weft_mad::{PortInfo, PortState};

use super::Plan;
use super::lids::lmc;
use super::vl_tables::Demand;
use super::master_sm_sl::MasterLevels;
use super::pkeys::in_use;
use super::port_info::Wanted;
use super::isl_vls::expected_trunk_lanes;
use crate::Configuration;
use crate::forecast::{FieldChange, Forecast, PKeyChange, PortChange, Rerouting};
use crate::sweep::model::Known;

type Field = (&'static str, fn(&PortInfo) -> String);

/// Those of PortInfo that a reload can change, other than the M_Key.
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

pub fn forecast(known: &mut Known, plan: &Plan, in_force: &Configuration, next: &Configuration) -> Forecast {
    let lanes = expected_trunk_lanes(known, next);
    let has_other_lanes = lanes != expected_trunk_lanes(known, in_force);
    let job = plan.router.job_after_reload(known, &next.routing, has_other_lanes.then_some(lanes));
    Forecast {
        topology: known.topology.clone(),
        ports: port_changes(known, plan, [in_force, next]),
        pkeys: known.topology.end_ports().filter_map(|port| pkey_change(known, plan, next, port)).collect(),
        rerouting: job.map(|job| Rerouting { job, tables: known.tables.contents.clone() }),
    }
}

/// What is wanted under the one is compared with what is wanted under the other, so a field that a port does not read
/// back is no change.
fn port_changes(known: &Known, plan: &Plan, configurations: [&Configuration; 2]) -> Vec<PortChange> {
    let levels = configurations.map(|configuration| MasterLevels::new(plan, configuration));
    let master_lid = known.info(known.root).lid();
    let wanted = [0, 1].map(|at| Wanted { plan, configuration: configurations[at], levels: &levels[at], master_lid });
    let port_info = |wanted: &Wanted<'_>, port| {
        let mut info = wanted.port_info(known, port);
        if known.is_end_port(port) {
            info.set_lmc(lmc(known, port, &wanted.configuration.settings));
        }
        info
    };
    let demands = configurations.map(|configuration| Demand::new(&configuration.settings, plan));
    let change = |port: PortRef| {
        let (present, [old, new]) = (known.info(port), wanted.each_ref().map(|it| port_info(it, port)));
        let changed = FIELDS.iter().filter(|(_, read)| read(&old) != read(&new) && read(present) != read(&new));
        let changed = changed.map(|&(name, read)| FieldChange { name, values: Some((read(present), read(&new))) });
        let [old_tables, new_tables] = demands.map(|demand| demand.tables_of(known, port));
        let has_other_lanes = old.operational_vls() != new.operational_vls();
        let hidden = [
            ("M_Key", old.m_key() != new.m_key()),
            (
                "SLtoVLMappingTable and VLArbitrationTable",
                new_tables.is_some() && (has_other_lanes || old_tables != new_tables),
            ),
        ];
        let hidden = hidden.into_iter().filter(|it| it.1).map(|(name, _)| FieldChange { name, values: None });
        let fields = Vec::from_iter(hidden.chain(changed));
        (!fields.is_empty()).then(|| PortChange { port, fields, restarts_link: new.state() == PortState::Down })
    };
    let topology = &known.topology;
    let gates = topology.switches().flat_map(|(id, node)| node.external_ports().map(move |number| id.port(number)));
    topology.end_ports().chain(gates.filter(|&port| known.is_in_use(port))).filter_map(change).collect()
}

fn pkey_change(known: &Known, plan: &Plan, next: &Configuration, port: PortRef) -> Option<PKeyChange> {
    let (table, left_out) = plan.partitioner.end_port_table(next, known, port);
    let (before, after) = (&*known.topology.port(port).pkeys, in_use(&table));
    (before != after || left_out.is_some()).then(|| PKeyChange {
        port,
        before: before.into(),
        after: after.into(),
        left_out,
    })
}
