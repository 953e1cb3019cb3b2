//! Works out what a reload would write: PortInfo, VL tables, P_Keys and routes. Changes no state and sends no SMP.

use weft_fabric::PortRef;
use weft_mad::{PortInfo, PortState};
use weft_routing::{Progress, Routes};

use super::MasterState;
use super::isl_vls::expected_isl_vls;
use super::lids::lmc;
use super::master_sm_sl::MasterSmSls;
use super::pkeys::in_use;
use super::port_info::WantedPortInfo;
use super::routing::{RoutingJob, verdict_of};
use super::vl_tables::VlRequirements;
use crate::forecast::{FieldChange, Forecast, PKeyChange, PortChange, Rerouting};
use crate::sweep::model::SubnetModel;
use crate::{Configuration, RoutingVerdict};

type Field = (&'static str, fn(&PortInfo) -> String);

/// The PortInfo fields that a reload can change, other than the M_Key.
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

pub(crate) fn forecast(
    model: &mut SubnetModel,
    master: &MasterState,
    in_force: &Configuration,
    next: &Configuration,
) -> Forecast {
    let vl_count = expected_isl_vls(model, next);
    let has_other_vls = vl_count != expected_isl_vls(model, in_force);
    let job = master.router.job_after_reload(model, &next.routing, has_other_vls.then_some(vl_count));
    Forecast {
        topology: model.topology.clone(),
        ports: port_changes(model, master, [in_force, next]),
        pkeys: model.topology.end_ports().filter_map(|port| pkey_change(model, master, next, port)).collect(),
        rerouting: job
            .map(|job| Rerouting { job: Box::new(move || compute_routes(&job)), lfts: model.tables.lfts.clone() }),
    }
}

/// Compares the wanted PortInfo under the old configuration with that under the new one. A field that a port merely
/// fails to read back therefore does not count as a change.
fn port_changes(model: &SubnetModel, master: &MasterState, configurations: [&Configuration; 2]) -> Vec<PortChange> {
    let sls = configurations.map(|configuration| MasterSmSls::new(master, configuration));
    let master_lid = model.info(model.own_port).lid();
    let wanted =
        [0, 1].map(|at| WantedPortInfo { master, configuration: configurations[at], sls: &sls[at], master_lid });
    let port_info = |wanted: &WantedPortInfo<'_>, port| {
        let mut info = wanted.port_info(model, port);
        if model.is_end_port(port) {
            info.set_lmc(lmc(model, port, &wanted.configuration.settings));
        }
        info
    };
    let both_requirements = configurations.map(|configuration| VlRequirements::new(&configuration.settings, master));
    let change = |port: PortRef| {
        let present = model.info(port);
        let [old, new] = wanted.each_ref().map(|it| port_info(it, port));
        let changed = FIELDS.iter().filter(|(_, read)| read(&old) != read(&new) && read(present) != read(&new));
        let changed = changed.map(|&(name, read)| FieldChange { name, values: Some((read(present), read(&new))) });
        let [old_tables, new_tables] = both_requirements.map(|requirements| requirements.tables_of(model, port));
        let has_other_vls = old.operational_vls() != new.operational_vls();
        let hidden = [
            ("M_Key", old.m_key() != new.m_key()),
            (
                "SLtoVLMappingTable and VLArbitrationTable",
                new_tables.is_some() && (has_other_vls || old_tables != new_tables),
            ),
        ];
        let hidden = hidden.into_iter().filter(|&(_, has_changed)| has_changed);
        let hidden = hidden.map(|(name, _)| FieldChange { name, values: None });
        let fields = Vec::from_iter(hidden.chain(changed));
        (!fields.is_empty()).then(|| PortChange { port, fields, restarts_link: new.state() == PortState::Down })
    };
    let topology = &model.topology;
    let switch_ports =
        topology.switches().flat_map(|(id, node)| node.external_ports().map(move |number| id.port(number)));
    topology.end_ports().chain(switch_ports.filter(|&port| model.is_in_use(port))).filter_map(change).collect()
}

fn pkey_change(model: &SubnetModel, master: &MasterState, next: &Configuration, port: PortRef) -> Option<PKeyChange> {
    let (table, first_omitted) = master.pkeys.end_port_table(next, model, port);
    let before = &*model.topology.port(port).pkeys;
    let after = in_use(&table);
    (before != after || first_omitted.is_some()).then(|| PKeyChange {
        port,
        before: before.into(),
        after: after.into(),
        first_dropped: first_omitted,
    })
}

fn compute_routes(job: &RoutingJob) -> (RoutingVerdict, Option<Routes>) {
    let attempts = job.run(&Progress::default());
    let routes = attempts.last().and_then(|attempt| attempt.outcome.routes().cloned());
    (verdict_of(job.engines(), &attempts), routes)
}
