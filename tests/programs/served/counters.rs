//! The simulator's performance agent, as `perfquery` sees it.

#[path = "../common/perfquery.rs"]
mod perfquery;

use weft_mad::pm::Counter;

use crate::bench::{Bench, SMALL_TREE, Sm};

#[test]
fn perfquery_reads_each_counter_and_clears_only_those_that_it_selects() {
    let bench = Bench::shape(SMALL_TREE);
    let _manager = bench.bring_up(Sm::Weftsm, "H0", "");
    let value = |counter: Counter| 15 - counter as u64 % 13;
    Counter::ALL.into_iter().for_each(|it| bench.fault(&format!("count H3:1 {it} {}", value(it))));
    bench.fault("count H3 portrcvdata 10000000000");
    let query = |flags: &str| perfquery::parse(&bench.tool("H3", &format!("perfquery {flags}")));

    let (narrow, wide) = (query(""), query("-x"));
    assert_eq!((narrow.len(), wide.len()), (17, 8));
    let big = Counter::PortRcvData;
    assert_eq!((narrow[&big], wide[&big]), (u32::MAX.into(), 10_000_000_000 + value(big)));
    assert!(narrow.iter().chain(&wide).all(|(&it, &shown)| it == big || shown == value(it)), "{narrow:?} {wide:?}");

    let status = bench.tool("H3", "ibstat sim0 1");
    let lid = status.split_once("Base lid: ").unwrap().1.lines().next().unwrap();
    bench.tool("H0", &format!("perfquery -R {lid} 1 0x10402"));
    let cleared: Vec<Counter> = query("").into_iter().filter(|it| it.1 == 0).map(|it| it.0).collect();
    assert_eq!(
        cleared,
        [Counter::LinkErrorRecoveryCounter, Counter::ExcessiveBufferOverrunErrors, Counter::PortXmitWait]
    );

    let typo = bench.place.sim("fault count H3 Symbols 1");
    assert!(typo.status.code() == Some(2) && typo.stderr.contains("are SymbolErrorCounter, "), "{typo:?}");
}
