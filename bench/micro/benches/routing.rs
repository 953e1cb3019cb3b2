//! Routing and verification. The throughput is in LFT entries: switches times LIDs.

use criterion::{Criterion, SamplingMode, Throughput};
use weft_fabric::{Topology, shapes};
use weft_routing::{Engine, Problem, Routes, plan, route, verify};

use crate::subnet::Subnet;

pub(crate) fn measure(criterion: &mut Criterion) {
    let fabrics = [
        ("tree3:24", shapes::fat_tree3(24)),
        ("torus:8,8+4", shapes::torus(&[8, 8], 4)),
        ("dragonfly:8,4+4", shapes::dragonfly(8, 4, 4)),
    ];
    for (name, topology) in fabrics {
        let whole = Subnet::new(&topology);
        let damaged = Subnet::new(&without_an_isl(topology));
        let none = Routes::default();
        let fresh = whole.problem(&none);
        // The routes are computed only if the filter selects a benchmark that needs them.
        let routes = std::cell::LazyCell::new(|| planned(&fresh));
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        group.throughput(Throughput::Elements((whole.graph.switch_count() * whole.top().index()) as u64));
        group.bench_function("route", |bencher| bencher.iter(|| route(Engine::Auto, &fresh).unwrap()));
        group.bench_function("verify", |bencher| {
            let routes = &*routes;
            bencher.iter(|| verify(fresh.graph, fresh.destinations, routes).unwrap());
        });
        group.bench_function("plan after a lost ISL", |bencher| {
            let problem = damaged.problem(&routes);
            bencher.iter(|| plan(&problem));
        });
    }
}

pub(crate) fn planned(problem: &Problem) -> Routes {
    plan(problem).last().and_then(|attempt| attempt.outcome.routes()).expect("the fabric can be routed").clone()
}

fn without_an_isl(mut topology: Topology) -> Topology {
    let isls = topology.links().filter(|ends| [ends.0, ends.1].iter().all(|end| topology.node(end.node).is_switch()));
    let (port, _) = isls.last().expect("the fabric has an ISL");
    topology.disconnect(port);
    topology
}
