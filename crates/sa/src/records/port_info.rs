//! Answers queries for PortInfoRecord.

use weft_fabric::PortRef;
use weft_mad::sa::{PortInfoComponent, PortInfoOptions, PortInfoRecord};
use weft_mad::{CapabilityMask, Lmc};
use weft_mad::{Key, LinkSpeed};

use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};
use crate::subnet::EndPort;

/// QDR, in the three speed fields that every client knows.
const QDR: u8 = 4;

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<PortInfoRecord>();
    let end_ports = context.listed_endpoints(query.take(PortInfoComponent::EndPortLid, PortInfoRecord::lid));
    let options = query.given(PortInfoComponent::Options, PortInfoRecord::options).unwrap_or_default();
    let ports = || end_ports.iter().flat_map(|&end_port| subnet.ports_of(end_port).map(move |port| (end_port, port)));
    let record = |(end_port, port): (EndPort, PortRef)| {
        let mut info = subnet.topology().port(port).info;
        if let Some(vport) = subnet.vport(end_port) {
            let capabilities = info.capabilities() - CapabilityMask::IS_SM;
            info.set_lid(end_port.lid()).set_lmc(Lmc(0)).set_state(vport.info.state()).set_capabilities(capabilities);
        }
        // Hide the M_Key before matching, or a match would confirm a guessed key.
        if !context.is_trusted || context.settings.has_public_sa_key() || context.settings.m_key_per_port {
            info.set_m_key(Key::NONE);
        }
        if !options.contains(PortInfoOptions::EXTENDED_SPEEDS) && subnet.topology().rate(port).speed > LinkSpeed::Qdr {
            let supported = info.speeds_supported();
            let enabled = info.speeds_enabled();
            info.set_speeds_supported(supported | QDR).set_speeds_enabled(enabled | QDR).set_speed_active(QDR);
        }
        *PortInfoRecord::default()
            .set_lid(end_port.lid())
            .set_port(port.number)
            .set_options(options)
            .set_port_info(info)
    };
    reply::select(context, &query, ports().count(), ports().map(record))
}
