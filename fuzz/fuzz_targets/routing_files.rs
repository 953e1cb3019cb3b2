//! Each reader of routing files gives an error on one line, or something that routing can use without a panic.

#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use weft_fabric::{SwitchGraph, ibnetdiscover};
use weft_mad::{Lid, LidRange, Lmc, PortNum};
use weft_routing::files::{self, FileError, LidMatrix, TableFile};
use weft_routing::{Destination, Engine, Options, Problem, Progress, Rebalancing, Routes};

/// Two of the switches in the seeds.
const TOPOLOGY: &str = "switchguid=0x200000\nSwitch 4 \"L0\"\n[1] \"H0\"[1]\n[2] \"H1\"[1]\n[3] \"L1\"[3]\n\n\
    switchguid=0x200001\nSwitch 4 \"L1\"\n[3] \"L0\"[3]\n\n\
    caguid=0x100000\nHca 1 \"H0\"\n[1] \"L0\"[1]\n\ncaguid=0x100002\nHca 1 \"H1\"\n[1] \"L0\"[2]\n";
const TOP: Lid = Lid(70);

/// The last HCA is absent.
static SUBNET: LazyLock<(SwitchGraph, Vec<Destination>)> = LazyLock::new(|| {
    let topology = ibnetdiscover::parse(TOPOLOGY.as_bytes()).unwrap().topology;
    let graph = SwitchGraph::new(&topology);
    let ranges = (1..).map(|rank| LidRange::new(Lid(2 * rank), Lmc(1)).unwrap());
    let ports = topology.end_ports().zip(ranges);
    let mut destinations =
        Vec::from_iter(ports.map(|(port, lids)| Destination::of(&topology, &graph, port, lids).unwrap()));
    destinations.iter_mut().rfind(|host| host.egress != PortNum::MANAGEMENT).unwrap().egress = PortNum::NONE;
    (graph, destinations)
});

fn accepted<T>(outcome: Result<T, FileError>) -> Option<T> {
    outcome.inspect_err(|error| assert!(!error.to_string().contains(char::is_control))).ok()
}

fuzz_target!(|bytes: &[u8]| {
    let options = Options {
        routing_order: accepted(files::read_guid_list(bytes)).unwrap_or_default(),
        ids: accepted(files::read_ids(bytes)).unwrap_or_default(),
        ignored_ports: accepted(files::read_ignored_ports(bytes)).unwrap_or_default(),
        hop_weights: accepted(files::read_hop_weights(bytes)).unwrap_or_default(),
        port_orders: accepted(files::read_port_orders(bytes)).unwrap_or_default(),
        tables_file: accepted(TableFile::read(bytes)).map(Arc::new),
        lid_matrix: accepted(LidMatrix::read(bytes)).map(Arc::new),
        ..Options::default()
    };
    let written: String = options.routing_order.iter().map(|guid| format!("{guid}\n")).collect();
    assert_eq!(files::read_guid_list(written.as_bytes()).unwrap(), options.routing_order);

    let (graph, destinations) = &*SUBNET;
    assert!(options.unknown_guid_warnings(graph, destinations).iter().all(|line| line.len() < 200));
    for (matrix, target) in options.lid_matrix.iter().flat_map(|it| destinations.iter().map(move |to| (it, to))) {
        assert!(!matrix.best_ports(graph.guids()[0], target).contains(PortNum::NONE));
    }
    let previous = &Routes::default();
    let progress = &Progress::default();
    let rebalancing = Rebalancing::Allowed;
    let problem =
        Problem { graph, destinations, top: TOP, previous, options: &options, vl_count: 1, rebalancing, progress };
    if let Ok(routes) = weft_routing::route(Engine::File, &problem) {
        _ = weft_routing::verify(problem.graph, problem.destinations, &routes);
    }
});
