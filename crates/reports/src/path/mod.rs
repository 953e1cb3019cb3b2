//! `weft path`: the path from one port to another, or why there is none.

mod ends;
mod rails;

use std::collections::BTreeMap;

pub use ends::ReadSparePorts;
use ends::{Locator, PathEnd};
use rails::rail_pairs;
use weft_api::commands::counters::counter_name;
use weft_api::commands::path::{Hop, Obstacle, ObstacleKind, PathAnswer, PathRequest, PathResult, RailPath, Record};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::Endpoint;
use weft_fabric::{PortKey, PortRef};
use weft_mad::Gid;
use weft_mad::sa::PathRecord;
use weft_mad::{PKey, PortState};
use weft_perfmgr::CounterReport;
use weft_sa::{NoPath, PathTrace, SubnetAdmin};
use weft_subnet::Snapshot;
use weft_text::listed;

use crate::cabling::Cabling;
use crate::listings::partitions::label;
use crate::naming::Names;

/// The most partitions of one port that a message lists.
const PARTITIONS_LISTED: usize = 8;

pub fn find(
    subnet: &Snapshot,
    cabling: &Cabling,
    subnet_admin: &SubnetAdmin,
    counters: Option<&CounterReport>,
    read_spare_ports: ReadSparePorts<'_>,
    request: &PathRequest,
) -> Result<PathAnswer, Refusal> {
    let locator = Locator { read_spare_ports, subnet, names: Names::new(&subnet.topology), subnet_admin };
    let pkey = request.pkey.map(PKey);
    let mut rails = Vec::new();
    // A missing HCA is a rail without a path. The nodes that are present have the same IDs in both topologies.
    let whole = cabling.whole();
    let names = Names::new(&whole);
    let examine = |port: PortRef| {
        if subnet.topology.get(port.node).is_some() {
            return locator.examine(port);
        }
        let lost = cabling.lost().at(PortKey::of(&whole, port)).next();
        let details = lost.map(|(cable, far)| format!(" {}; it was cabled to {}", cable.since_text(), far.name));
        let message = format!("{} is missing{}", names.port(port), details.unwrap_or_default());
        Ok(PathEnd::Unusable(ObstacleKind::PortDown.because(message)))
    };
    for [from, to] in rail_pairs(&names, &subnet.topology, [&request.from, &request.to]) {
        let path = trace(&locator, [examine(from)?, examine(to)?], pkey, counters)?;
        rails.push(RailPath { from: names.port(from), to: names.port(to), path });
    }
    let path = match rails.iter().find(|rail| rail.path.obstacle.is_some()).or(rails.first()) {
        Some(rail) => rail.path.clone(),
        None => {
            // An end that is down is the answer, however many ports the other end has.
            let ends = match [&request.from, &request.to].map(|text| locator.find(text)) {
                [Ok(PathEnd::Unusable(obstacle)), Err(refusal)] | [Err(refusal), Ok(PathEnd::Unusable(obstacle))]
                    if refusal.unknown_name.is_none() =>
                {
                    return Ok(PathAnswer { path: obstacle.into(), rails });
                }
                [from, to] => [from?, to?],
            };
            trace(&locator, ends, pkey, counters)?
        }
    };
    Ok(PathAnswer { path, rails })
}

fn trace(
    locator: &Locator<'_>,
    ends: [PathEnd; 2],
    pkey: Option<PKey>,
    counters: Option<&CounterReport>,
) -> Result<PathResult, Refusal> {
    let (source, destination) = match ends {
        [PathEnd::Unusable(obstacle), _] | [_, PathEnd::Unusable(obstacle)] => return Ok(obstacle.into()),
        [PathEnd::Foreign(gid), _] => {
            let message = format!("no port of this subnet has the GID {gid}, so this SM cannot tell");
            return Ok(ObstacleKind::OtherSubnet.because(message).into());
        }
        [PathEnd::Here(source), PathEnd::Here(gid) | PathEnd::Foreign(gid)] => (source, gid),
    };
    let traced = locator.subnet_admin.trace(source.guid(), destination, pkey);
    let (subnet, trace) = traced.ok_or_else(|| RefusalKind::Unavailable.because("the subnet has just changed"))?;
    let endpoint = |gid: Gid| subnet.topology.endpoints().find(|it| it.guid == gid.guid());
    let ends = Vec::from_iter([source, destination].into_iter().filter_map(endpoint));
    Ok(describe(&subnet, &ends, pkey, counters, trace))
}

fn hop(names: &Names<'_>, (from, to): (PortRef, PortRef), counters: Option<&CounterReport>) -> Hop {
    let topology = names.topology;
    let errors = counters.map(|report| {
        let mut errors = BTreeMap::new();
        let ends = [from, to].into_iter().filter_map(|end| report.health.get(&PortKey::of(topology, end)));
        for (counter, count) in ends.flat_map(|health| health.recent()) {
            let sum: &mut u64 = errors.entry(counter_name(counter).to_owned()).or_default();
            *sum = sum.saturating_add(count);
        }
        errors
    });
    let record = counters.and_then(|report| report.current_record(PortKey::of(topology, from)));
    let wait_percent = record.and_then(|record| record.wait_percent(topology, from));
    Hop { from: names.port(from), to: names.port(to), rate: topology.rate(from).to_string(), errors, wait_percent }
}

fn describe(
    subnet: &Snapshot,
    ends: &[Endpoint<'_>],
    asked: Option<PKey>,
    counters: Option<&CounterReport>,
    PathTrace { egress_ports, outcome }: PathTrace,
) -> PathResult {
    let topology = &subnet.topology;
    let names = Names::new(&subnet.topology);
    let cables: Vec<(PortRef, PortRef)> =
        egress_ports.iter().filter_map(|&egress_port| Some((egress_port, topology.peer(egress_port)?))).collect();
    let hops = cables.iter().map(|&cable| hop(&names, cable, counters)).collect();
    let mut passed =
        cables.iter().flat_map(|&(from, to)| [from, to]).map(|port| (port, topology.port(port).info.state()));
    let outcome = match (outcome, passed.find(|&(_, state)| state != PortState::Active)) {
        (Ok(path), None) => Ok(record(subnet, &path)),
        (Ok(_), Some((port, state))) => {
            Err(ObstacleKind::PortDown.because(format!("{} is in the state {state}, not Active", names.port(port))))
        }
        (Err(cause), _) => Err(explain(subnet, &names, ends, asked, cables.last().map(|&(_, last)| last), cause)),
    };
    match outcome {
        Ok(record) => PathResult { hops, record: Some(record), obstacle: None },
        Err(obstacle) => PathResult { hops, ..obstacle.into() },
    }
}

fn record(subnet: &Snapshot, path: &PathRecord) -> Record {
    Record {
        slid: path.slid().0,
        dlid: path.dlid().0,
        mtu_bytes: path.mtu().bytes(),
        megabits_per_second: path.rate().megabits(),
        sl: path.service_level().0,
        pkey: path.pkey().to_string(),
        partition: subnet.partitions().name(path.pkey()).map(Into::into),
        is_reversible: path.reversible(),
    }
}

fn explain(
    subnet: &Snapshot,
    names: &Names<'_>,
    ends: &[Endpoint<'_>],
    asked: Option<PKey>,
    last_reached: Option<PortRef>,
    cause: NoPath,
) -> Obstacle {
    let memberships = || {
        let of_port = |&end: &Endpoint<'_>| format!("{} is in {}", names.endpoint(end), partitions_of(subnet, end));
        Vec::from_iter(ends.iter().map(of_port)).join("; ")
    };
    match cause {
        NoPath::UnknownGid(cause) => ObstacleKind::OtherSubnet.because(cause),
        NoPath::Policy(cause) => ObstacleKind::QosPolicy.because(cause),
        NoPath::NoSharedPartition => {
            let which = asked.map_or("no partition".into(), |pkey| format!("no membership of {}", label(subnet, pkey)));
            ObstacleKind::NoSharedPartition.because(format!("the two share {which}. {}", memberships()))
        }
        NoPath::BothLimited(shared) => {
            let shared: Vec<String> = shared.iter().take(PARTITIONS_LISTED).map(|&key| label(subnet, key)).collect();
            let others = if asked.is_none() { ", and share no other partition" } else { "" };
            ObstacleKind::BothLimited.because(format!(
                "both are limited members of {}{others}; one must be a full member. {}",
                shared.join(" and "),
                memberships()
            ))
        }
        NoPath::NoRoute => {
            let place = last_reached
                .or(ends.first().map(|end| end.port))
                .map(|port| names.node(port.node).to_string())
                .unwrap_or_default();
            ObstacleKind::NoRoute.because(format!("the forwarding tables lead no further than {place}"))
        }
    }
}

fn partitions_of(subnet: &Snapshot, endpoint: Endpoint<'_>) -> String {
    let held = endpoint.pkeys.iter().filter(|key| key.partition() != 0);
    let describe =
        |&key: &PKey| format!("{} as {}", label(subnet, key), if key.is_full() { "full" } else { "limited" });
    match listed(&Vec::from_iter(held.map(describe)), PARTITIONS_LISTED) {
        list if list.is_empty() => "none".into(),
        list => list,
    }
}
