//! PathRecord queries, from the request's bytes through the queue to the reply's, on one thread.

use std::cell::LazyCell;
use std::sync::Arc;

use criterion::Criterion;
use weft_config::Settings;
use weft_fabric::{Mfts, shapes};
use weft_mad::sa::{ComponentMask, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Gid, MadHeader, Method, Moment, Mtu, PKey, PortState, Status, TransactionId};
use weft_routing::{Destination, DestinationKind, Routes};
use weft_sa::SubnetAdmin;
use weft_subnet::{SaLink, Snapshot};

use crate::routing::planned;
use crate::subnet::Subnet;

pub(crate) fn measure(criterion: &mut Criterion) {
    let prepared = LazyCell::new(prepare);
    criterion.bench_function("tree3:24/path record", |bencher| {
        let (sa, queries) = &*prepared;
        let mut queries = queries.iter().cycle();
        bencher.iter(|| {
            sa.receive(queries.next().unwrap(), Moment::START);
            let reply = sa.serve(Moment::START).and_then(|served| served.reply).unwrap();
            assert_eq!(MadHeader::decode(&reply.mad).unwrap().status(), Status::OK);
        });
    });
}

/// Each HCA port asks for the path to the port that is half the fabric away.
fn prepare() -> (SubnetAdmin, Vec<Incoming>) {
    let settings = Settings::default();
    let (snapshot, mut hosts) = subnet_up();
    let sa = SubnetAdmin::new(&settings);
    sa.update(snapshot.into());
    hosts.retain(|host| host.kind == DestinationKind::Host);
    let mask = ComponentMask::of([PathComponent::Sgid, PathComponent::Dgid]);
    let header = SaHeader::request::<PathRecord>(Method::Get, TransactionId(1), mask);
    let query = |(source, destination): (&Destination, &Destination)| {
        let [sgid, dgid] = [source, destination].map(|host| Gid::new(settings.subnet_prefix(), host.guid));
        let from = Address { lid: source.lids.base(), queue_pair_number: 1, ..Address::default() };
        Incoming::Mad { from, mad: header.single_mad(PathRecord::default().set_sgid(sgid).set_dgid(dgid).bytes()) }
    };
    (sa, hosts.iter().zip(hosts.iter().cycle().skip(hosts.len() / 2)).map(query).collect())
}

/// The subnet as a sweep would leave it.
fn subnet_up() -> (Snapshot, Vec<Destination>) {
    let mut topology = shapes::fat_tree3(24);
    let subnet = Subnet::new(&topology);
    let end_ports = Vec::from_iter(topology.end_ports());
    for at in Vec::from_iter(topology.links().map(|(port, _)| port).chain(end_ports.iter().copied())) {
        topology.port_mut(at).info.set_state(PortState::Active).set_mtu_cap(Mtu::BYTES_4096);
    }
    for (&at, destination) in end_ports.iter().zip(&subnet.destinations) {
        let port = topology.port_mut(at);
        port.info.set_lid(destination.lids.base());
        port.pkeys = [PKey::DEFAULT_FULL].into();
    }
    let routes = Arc::new(planned(&subnet.problem(&Routes::default())));
    let snapshot = Snapshot {
        tenants: Default::default(),
        partitions_digest: None,
        subnet_prefix: weft_mad::SubnetPrefix::LINK_LOCAL,
        lmc: weft_mad::Lmc(0),
        topology,
        lfts: routes.tables.clone(),
        mfts: Mfts::default(),
        routes,
        policy: Arc::default(),
        sm_port: end_ports[0],
        sm_infos: Vec::new(),
        misaddressed: Default::default(),
        awaits_repair: false,
        unmanaged: Default::default(),
        failed_links: Vec::new(),
        excluded_links: Default::default(),
        needs_enforcement: false,
        has_public_secret: false,
        vport_faults: Vec::new(),
        table_faults: Vec::new(),
    };
    (snapshot, subnet.destinations)
}
