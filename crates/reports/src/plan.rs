//! `weft plan`: what a reload or a reroute would change on the fabric.

use std::collections::{BTreeMap, BTreeSet};

use weft_api::commands::plan::{
    FabricPlan, FieldPlan, PKeyPlan, PacketLoss, PortPlan, RouteEffect, RoutePlan, SwitchPlan,
};
use weft_fabric::{PortRef, SwitchGraph};
use weft_mad::PKey;
use weft_routing::changed_entries;
use weft_sm::Risk;
use weft_sm::forecast::{FieldChange, Forecast, PKeyChange, PortChange, Rerouting};
use weft_text::natural_key;

use crate::naming::Names;

pub fn fabric_plan(Forecast { topology, sets, mut ports, mut pkeys, rerouting }: Forecast) -> FabricPlan {
    let names = &Names::new(&topology);
    let order = |port: PortRef| (natural_key(&names.name(port.node)), port.number);
    ports.sort_by_cached_key(|change| order(change.port));
    pkeys.sort_by_cached_key(|change| order(change.port));

    let mut sets_by_attribute = BTreeMap::new();
    for set in sets {
        *sets_by_attribute.entry(set.attribute.to_string()).or_default() += 1;
    }
    FabricPlan {
        sets: sets_by_attribute,
        ports: ports.into_iter().map(|change| port_plan(change, names)).collect(),
        pkeys: pkeys.iter().map(|change| pkey_plan(change, names)).collect(),
        routes: rerouting.map(|rerouting| route_plan(rerouting, names)),
    }
}

fn port_plan(PortChange { port, fields, restarts_link }: PortChange, names: &Names<'_>) -> PortPlan {
    let fields = fields.into_iter().map(|FieldChange { name, values }| {
        let (from, to) = values.unzip();
        FieldPlan { name, from, to }
    });
    PortPlan { port: names.port(port), fields: fields.collect(), restarts_link }
}

fn pkey_plan(
    PKeyChange { port, before, after, first_dropped: failed_links }: &PKeyChange,
    names: &Names<'_>,
) -> PKeyPlan {
    let indexes = |table: &[PKey]| -> BTreeMap<PKey, usize> {
        table.iter().copied().zip(0..).filter(|(key, _)| key.partition() != 0).collect()
    };
    let before = &indexes(before);
    let after = &indexes(after);
    let only_in = |one: &BTreeMap<PKey, usize>, other: &BTreeMap<PKey, usize>| {
        one.keys().filter(|key| !other.contains_key(key)).map(ToString::to_string).collect()
    };
    let moved = before.iter().filter(|&(key, index)| after.get(key).is_some_and(|new| new != index));
    PKeyPlan {
        port: names.port(*port),
        gained: only_in(after, before),
        lost: only_in(before, after),
        moved: moved.map(|(key, _)| key.to_string()).collect(),
        no_room_for: failed_links.map(|key| key.to_string()),
    }
}

fn route_plan(rerouting: Rerouting, names: &Names<'_>) -> RoutePlan {
    let Rerouting { verdict, before, after, busiest_before, busiest_after } = rerouting;
    let graph = SwitchGraph::new(names.topology);
    let mut lids = BTreeSet::new();
    let mut by_switch = BTreeMap::new();
    let [old, new] = [&before, &after].map(|it| it.reshaped(&graph, after.top()));
    for (switch, lid) in changed_entries(&old, &new) {
        lids.insert(lid);
        *by_switch.entry(graph.node(switch)).or_default() += 1;
    }
    let mut switches = Vec::from_iter(by_switch.keys().copied());
    names.sort(&mut switches);
    let switch = |id| SwitchPlan { switch: names.node(id), changed_entries: by_switch[&id] };
    let no_routes = verdict.engine.is_none().then(|| verdict.reason.into());
    let changed_blocks = new.blocks().map(|block| new.differences(&old, block).count()).sum();
    let packet_loss = match verdict.risk {
        Risk::PacketLoss => PacketLoss::Expected,
        Risk::CreditLoop if changed_blocks > 0 => PacketLoss::Possible,
        Risk::CreditLoop | Risk::None => PacketLoss::None,
    };
    let effect = RouteEffect {
        changed_blocks,
        busiest_isl_before: busiest_before,
        busiest_isl_after: busiest_after,
        packet_loss,
    };
    RoutePlan {
        effect: Some(effect),
        engine: verdict.engine.map(|engine| engine.to_string()),
        warnings: verdict.failures.into_iter().chain(verdict.credit_loop).chain(no_routes).collect(),
        changed_entries: by_switch.values().sum(),
        changed_lids: lids.len(),
        switches: switches.into_iter().map(switch).collect(),
    }
}
