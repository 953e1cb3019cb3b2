//! The same path queries to OpenSM and to weftsm, under QoS policies, partitions and prefix routes.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::Topology;
use weft_fabric::shapes::Builder;
use weft_mad::sa::{PathComponent as Component, *};
use weft_mad::*;

use super::fabric::ServedFabric;
use crate::common::{Sm, TestFabric};

/// `<NAME>` stands for the GUID of that node's first port. The queries come from `sm`, so it is in every partition.
const PARTITIONS: &str = "
Default=0x7fff, ipoib, sl=1 : ALL=full ;
Blue=0x0002, ipoib, sl=2 : SELF=full, <a>=full, <b>=full, <c>=limited, <disk 1>=limited ;
Red=0x0101, sl=3 : SELF=full, <a>=full, <b>=limited, <d>=full ;
Green=0x0003, sl=7 : SELF=full, <c>=full, <d>=full, <far>=full ;
";

const RULES: &str = r#"
port-groups
    port-group
        name: By GUID
        use: a range, and a port that is not there
        port-guid: <b>-<a>
        port-guid: 0x1234
    end-port-group
    port-group
        name: named
        port-name: "disk 1/P1", dual/P2, right/P3
    end-port-group
    port-group name: green
        partition: Green, Missing
    end-port-group
    port-group
        name: red
        pkey: 0x8100-0x8102
    end-port-group
    port-group
        name: routers
        node-type: Router
    end-port-group
    port-group
        name: managing
        node-type: SWITCH, self
    end-port-group
    port-group
        name: adapters
        node-type: CA
    end-port-group
    port-group
        name: everything
        node-type: ALL
    end-port-group
end-port-groups
qos-setup
    vlarb-tables
        vlarb-scope
            group: red
            across: green
            vlarb-high: 0:255, 1:127
            vlarb-low: 2:64
            vl-high-limit: 10
        end-vlarb-scope
    end-vlarb-tables
    sl2vl-tables
        sl2vl-scope
            group: everything
            across: red
            across-from: red
            across-to: green
            from: *
            to: 1-3, 5
            sl2vl-table: 15,15,15,15,15,15,15,15,15,15,15,15,15,15,15,15
        end-sl2vl-scope
    end-sl2vl-tables
end-qos-setup
qos-levels
    qos-level sl: 4
        name: Default
    end-qos-level
    qos-level
        name: small
        use: limits
        sl: 5
        mtu-limit: 3
        rate-limit: 6
        packet-life: 8
        path-bits: 0, 2-3
    end-qos-level
    qos-level
        name: roomy
        sl: 6
        mtu-limit: 5
        rate-limit: 17
        packet-life: 20
    end-qos-level
    qos-level
        name: coloured
        sl: 010
        pkey: 0x8101
        pkey: 2-3
    end-qos-level
    qos-level sl: 9
        name: nine
    end-qos-level
    qos-level sl: 10
        name: ten
    end-qos-level
    qos-level sl: 11
        name: eleven
    end-qos-level
    qos-level sl: 12
        name: twelve
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        use: every test at once
        source: byguid
        destination: adapters
        qos-class: 7-9,
                   11
        service-id: 0x10000-0x1ffff
        pkey: 2
        qos-level-name: TWELVE
    end-qos-match-rule
    qos-match-rule
        qos-class: 8
        qos-class: 4095
        destination: everything
        qos-level-name: coloured
    end-qos-match-rule
    qos-match-rule
        service-id: 0x1060cbc, 0xff00000000000001
        source: green
        qos-level-name: roomy
    end-qos-match-rule
    qos-match-rule
        pkey: 0x8101
        qos-level-name: eleven
    end-qos-match-rule
    qos-match-rule
        source: By GUID, routers
        destination: named
        qos-level-name: small
    end-qos-match-rule
    qos-match-rule
        source: managing
        destination: red
        destination: routers
        qos-level-name: nine
    end-qos-match-rule
    qos-match-rule
        destination: green
        qos-level-name: ten
    end-qos-match-rule
end-qos-match-rules
qos-ulps
    default : 0
    sdp : 13
end-qos-ulps
"#;

const ULPS: &str = "
qos-ulps
    sdp, port-num 30000, 10-20               : 1
    default                                  : 15
    SDP                                      : 2
    rds, port-num 900                        : 3
    rds                                      : 4
    iser, port-num 901-902                   : 5
    iser                                     : 6
    ipoib, pkey 0x8002                       : 7
    ipoib                                    : 8
    any, service-id 0xff00000000000001       : 9
    any, pkey 0x0100-0x0101                  : 10
    any, source-target-port-guid <a>, <c>    : 11
    srp, target-port-guid <disk 1>           : 12
    any, target-port-guid <b>-<c>            : 13
    any, source-port-guid <d>                : 14
end-qos-ulps
";

const FOREIGN_PREFIXES: [u64; 3] = [0xfec0 << 48 | 1, 0xfec0 << 48 | 2, 0xfec0 << 48 | 3];

/// The status of each query's reply, and its paths.
type Answers = BTreeMap<String, (Status, Vec<PathRecord>)>;

#[derive(Default)]
struct Configuration {
    flags: &'static str,
    settings: &'static str,
    policy: &'static str,
    prefix_routes: &'static str,
}

fn build_topology() -> Topology {
    let mut builder = Builder::default();
    let [left, right] = ["left", "right"].map(|name| builder.switch(name, 8));
    let mut free = [(left, 1..), (right, 1..)];
    let hosts = ["sm", "a", "b", "c", "d", "disk 1", "near", "far"].map(|name| builder.hca(name, 1));
    let dual = builder.hca("dual", 2);
    let ports = hosts.map(|host| host.port(PortNum(1))).into_iter().chain([1, 2].map(|it| dual.port(PortNum(it))));
    for (index, port) in ports.enumerate() {
        let (switch, numbers) = &mut free[index % 2];
        let speed = if index == 3 { LinkSpeed::Fdr } else { LinkSpeed::Edr };
        builder.cable_at(port, switch.port(PortNum(numbers.next().unwrap())), LinkRate { width: LinkWidth::X4, speed });
    }
    builder.cable(left.port(PortNum(8)), right.port(PortNum(8)));
    let mut topology = builder.finish();
    topology.node_mut(left).switch_info.set_enhanced_port0(true);
    topology.node_mut(right).switch_info.set_enhanced_port0(false);
    for &router in &hosts[6..] {
        topology.node_mut(router).info.set_node_type(NodeType::Router);
    }
    topology
}

/// The GUID of the first port of each HCA and router, by node name.
fn guids(topology: &Topology) -> BTreeMap<String, Guid> {
    let hosts = topology.nodes().filter(|(_, node)| !node.is_switch());
    hosts.map(|(id, node)| (node.description.to_string(), topology.port(id.port(PortNum(1))).guid)).collect()
}

/// The constraints that a query can put on its paths, apart from source and destination.
fn constraints() -> Vec<(String, PathRecord, Vec<Component>)> {
    use Component::*;
    let mut constraints = vec![("nothing".to_owned(), PathRecord::default(), Vec::new())];
    let mut add = |title: String, components: &[Component], fill: &dyn Fn(&mut PathRecord) -> &mut PathRecord| {
        constraints.push((title, *fill(&mut PathRecord::default()), components.to_vec()));
    };
    let of_sdp = [0x1_0000, 0x1_0014, 0x1_7530, 0x1_ffff, 0x2_0000];
    for id in of_sdp.into_iter().chain([0x106_48ca, 0x106_0cbc, 0x106_0384, 0x106_0386, 0xff << 56 | 1]) {
        add(format!("service {id:#x}"), &[ServiceIdHigh, ServiceIdLow], &|path| path.set_service_id(id));
    }
    for class in [0, 8, 4095] {
        add(format!("class {class}"), &[QosClass], &|path| path.set_qos_class(class));
    }
    for key in [0xffff, 0x7fff, 0x8002, 0x0003, 0x8101, 0x8004].map(weft_mad::PKey) {
        add(format!("P_Key {key}"), &[PKey], &|path| path.set_pkey(key));
        for class in [8, 10, 11] {
            let all = [PKey, QosClass, ServiceIdHigh, ServiceIdLow];
            add(format!("P_Key {key}, class {class} and SDP"), &all, &|path| {
                path.set_pkey(key).set_qos_class(class).set_service_id(0x1_0001)
            });
        }
    }
    for sl in (0..16).map(weft_mad::Sl) {
        add(format!("SL {sl}"), &[ServiceLevel], &|path| path.set_service_level(sl));
    }
    for selector in [Selector::GreaterThan, Selector::LessThan, Selector::Exactly] {
        add(format!("MTU {selector:?}"), &[MtuSelector, Mtu], &|path| {
            path.set_mtu_selector(selector).set_mtu(weft_mad::Mtu::BYTES_2048)
        });
        add(format!("rate {selector:?}"), &[RateSelector, Rate], &|path| {
            path.set_rate_selector(selector).set_rate(sa::Rate(6))
        });
        add(format!("lifetime {selector:?}"), &[LifetimeSelector, Lifetime], &|path| {
            path.set_lifetime_selector(selector).set_lifetime(sa::Lifetime(18))
        });
    }
    add("reversible".into(), &[Reversible, ServiceLevel], &|path| {
        path.set_reversible(true).set_service_level(weft_mad::Sl(4))
    });
    add("raw traffic".into(), &[RawTraffic], &|path| path.set_raw_traffic(true));
    constraints
}

/// Four queries for each constraint: for all pairs at once, for one pair, to other subnets, and as a MultiPathRecord.
fn queries(guids: &BTreeMap<String, Guid>) -> Vec<(String, Vec<u8>)> {
    let gid = |name: &str| Gid::new(SubnetPrefix::LINK_LOCAL, guids[name]);
    let mut queries = Vec::new();
    for (title, mut path, components) in constraints() {
        let mask = ComponentMask::of(components.iter().copied());
        let with_ends = ComponentMask::of(components.into_iter().chain([Component::Sgid, Component::Dgid]));
        let mut add = |kind: String, method, mask, data: &[u8]| {
            let transaction = TransactionId(queries.len() as u64 + 1);
            let header = match method {
                Method::GetMulti => {
                    *SaHeader::request::<MultiPathRecord>(method, transaction, mask).set_rmpp_active(true)
                }
                _ => SaHeader::request::<PathRecord>(method, transaction, mask),
            };
            queries.push((format!("{kind} with {title}"), header.single_mad(data)));
        };
        add("all".into(), Method::GetTable, mask, path.bytes());
        let foreign = FOREIGN_PREFIXES.map(|prefix| Gid::new(SubnetPrefix(prefix), Guid(0x77)));
        for dgid in [gid("disk 1")].into_iter().chain(foreign) {
            add(format!("a to {dgid}"), Method::Get, with_ends, path.set_sgid(gid("a")).set_dgid(dgid).bytes());
        }

        // PathRecord and MultiPathRecord have these components in the same order.
        let mut multi = MultiPathRecord::from_bytes(&path.bytes()[44..57]);
        multi.set_service_id_high((path.service_id() >> 56) as u8).set_service_id_low(path.service_id() << 8 >> 8);
        let mut data = multi.set_sgid_count(2).set_dgid_count(3).bytes().to_vec();
        data.extend(["a", "d", "b", "c", "disk 1"].iter().flat_map(|name| gid(name).0));
        use MultiPathComponent::{DgidCount, ServiceIdHigh, ServiceIdLow, SgidCount};
        let service = if mask.has(Component::ServiceIdLow) { vec![ServiceIdHigh, ServiceIdLow] } else { vec![] };
        let own = ComponentMask::of(service.into_iter().chain([SgidCount, DgidCount]));
        let mask = ComponentMask(mask.0 >> Component::RawTraffic as u32 | own.0);
        add("lists".into(), Method::GetMulti, mask, &data);
    }
    queries
}

fn collect_answers(configuration: &Configuration, sm: Sm) -> Answers {
    let topology = build_topology();
    let fabric = ServedFabric::new(&topology);
    let guids = guids(&topology);
    let files = [
        ("conf", configuration.settings),
        ("keys", PARTITIONS),
        ("policy", configuration.policy),
        ("routes", configuration.prefix_routes),
    ];
    for (name, text) in files {
        let fill = |text: String, (node, guid): (&String, &Guid)| text.replace(&format!("<{node}>"), &guid.to_string());
        fabric.write("sm", name, guids.iter().fold(text.to_owned(), fill));
    }
    let daemon =
        fabric.bring_up(sm, "sm", &format!("-P keys -Y policy --prefix_routes_file routes {}", configuration.flags));
    // OpenSM carries on without a policy that it rejects, so check its log. It also logs an error for an empty policy.
    assert!(configuration.policy.is_empty() || !daemon.log.text().contains("ERR AC0"), "{:#?}", daemon.log.errors());

    let queries = queries(&guids);
    let requests: Vec<&[u8]> = queries.iter().map(|(_, request)| &request[..]).collect();
    let replies = fabric.sa_requests("sm", &requests);
    let answer = |reply: &[u8]| {
        let (header, data) = SaHeader::decode(reply).unwrap();
        let count = match (header.common().status(), header.common().method()) {
            (Status::OK, Method::GetResp) => 1,
            (Status::OK, _) => usize::MAX,
            _ => 0,
        };
        let mut paths: Vec<_> = data.chunks_exact(PathRecord::SIZE).take(count).map(PathRecord::from_bytes).collect();
        paths.sort_by_key(|path| (path.sgid(), path.dgid()));
        (header.common().status(), paths)
    };
    queries.into_iter().zip(replies).map(|((title, _), reply)| (title, answer(&reply))).collect()
}

/// Asserts that both SMs give the same answers, and returns those answers.
fn compare(configuration: &Configuration) -> Answers {
    let theirs = collect_answers(configuration, Sm::OpenSm);
    let ours = collect_answers(configuration, Sm::Weftsm);
    // The two SMs assign different LIDs, so a LID is compared by the GID of its port.
    let describe = |answers: &Answers, title: &str| -> BTreeSet<String> {
        let owner = |lid: Lid| answers["all with nothing"].1.iter().find(|path| path.dlid() == lid).map(|it| it.dgid());
        let (status, paths) = &answers[title];
        let show = |&(mut path): &PathRecord| {
            let owners = [path.slid(), path.dlid()].map(owner);
            format!("{owners:?} {:?}", path.set_slid(Lid(0)).set_dlid(Lid(0)))
        };
        paths.iter().map(show).chain([format!("status {status}, {} paths", paths.len())]).collect()
    };
    let mut report = Vec::new();
    for title in theirs.keys() {
        let theirs = describe(&theirs, title);
        let ours = describe(&ours, title);
        if theirs != ours {
            let only_theirs = theirs.difference(&ours).next();
            let only_ours = ours.difference(&theirs).next();
            report.push(format!("{title}\n  OpenSM: {only_theirs:?}\n  weftsm: {only_ours:?}"));
        }
    }
    assert!(report.is_empty(), "{} answers differ:\n{}", report.len(), report.join("\n"));
    ours
}

/// The distinct values of one field, over the paths of all queries that name no SL.
fn distinct_values<T: Ord>(answers: &Answers, get: impl Fn(&PathRecord) -> T) -> Vec<T> {
    let free = answers.iter().filter(|(title, _)| !title.contains("with SL") && !title.contains("reversible"));
    BTreeSet::from_iter(free.flat_map(|(_, (_, paths))| paths).map(get)).into_iter().collect()
}

fn sls(answers: &Answers) -> Vec<u8> {
    distinct_values(answers, |path| path.service_level().0)
}

/// The name of the router to each foreign subnet.
fn routers(answers: &Answers) -> [Option<String>; 3] {
    FOREIGN_PREFIXES.map(|prefix| {
        let path = answers[&format!("a to {} with nothing", Gid::new(SubnetPrefix(prefix), Guid(0x77)))].1.first()?;
        assert_eq!(path.hop_limit(), 255);
        let to_router = answers["all with nothing"].1.iter().find(|other| other.dlid() == path.dlid())?;
        guids(&build_topology()).into_iter().find(|&(_, guid)| guid == to_router.dgid().guid()).map(|(name, _)| name)
    })
}

#[test]
fn port_groups_qos_levels_and_match_rules_agree_with_opensm() {
    let prefix_routes = "0xfec0000000000001 <far>\nfec0000000000002\t<near> # note\n";
    let answers = compare(&Configuration { flags: "-Q", policy: RULES, prefix_routes, ..Configuration::default() });
    assert_eq!(sls(&answers), [4, 5, 6, 8, 9, 10, 11, 12, 13]);
    assert_eq!(distinct_values(&answers, |path| path.lifetime().0), [0, 8, 17, 18, 20]);
    let limited = answers["all with nothing"].1.iter().find(|path| path.service_level().0 == 5).unwrap();
    assert_eq!((limited.mtu(), limited.rate()), (Mtu(3), Rate(6)));
    assert_eq!(distinct_values(&answers, PathRecord::reversible), [false, true]);
    assert_eq!(routers(&answers), [Some("far".into()), Some("near".into()), None]);
}

#[test]
fn ulp_rules_agree_with_opensm() {
    let answers =
        compare(&Configuration { flags: "-Q", policy: ULPS, prefix_routes: "* *\n", ..Configuration::default() });
    assert_eq!(sls(&answers), Vec::from_iter(1..=15));
    assert_eq!(routers(&answers), ["near"; 3].map(|name| Some(name.into())));
}

#[test]
fn partition_sls_and_dropped_sls_agree_with_opensm() {
    let settings = "qos_sl2vl 0,1,2,3,15,5,6,7,0,0,0,0,0,0,0,0\n\
                    qos_ca_sl2vl 0,1,2,3,4,15,6,7,0,0,0,0,0,0,0,0\n\
                    qos_sw0_sl2vl 0,1,2,3,4,5,6,7,15,0,0,0,0,0,0,0\n\
                    qos_rtr_sl2vl 0,1,2,3,4,5,6,15,0,0,0,0,0,0,0,0\n";
    let answers = compare(&Configuration {
        flags: "-Q",
        settings,
        prefix_routes: "fec0000000000003 *\n",
        ..Configuration::default()
    });
    assert_eq!(sls(&answers), [1, 2, 3, 7]);
    let [free, by_switches, by_hcas, by_routers] = [6, 4, 5, 7].map(|it| answers[&format!("all with SL {it}")].1.len());
    assert!(by_switches < by_hcas && by_hcas < by_routers && by_routers < free);
    assert_eq!(answers["all with SL 8"].1.len(), free - 1, "only the enhanced port 0 lacks a path to itself");
    assert_eq!(routers(&answers), [None, None, Some("near".into())]);
}

#[test]
fn without_qos_neither_the_policy_nor_a_partition_gives_an_sl() {
    let answers = compare(&Configuration { policy: ULPS, settings: "qos_sl2vl 15,15\n", ..Configuration::default() });
    assert_eq!(sls(&answers), [0]);
    assert_eq!(routers(&answers), [None, None, None]);
}
