//! `weft plan` foresees the Sets of the reload that follows.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::{AttributeId, Guid};
use weft_routing::{Engine, Options};
use weft_sm::Configuration;
use weft_sm::forecast::Forecast;
use weft_sm::sweep_query::{QueryCallback, SweepQuery};

use crate::excluded_links::switch_tables::hosts;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::member;
use crate::harness::sa::messages::join;
use crate::harness::{SECOND, World, isl_ends, settings, sharded_test};

/// Each list has the alternatives for some lines of opensm.conf.
const SETTINGS: &[&[&str]] = &[
    &["", "qos TRUE", "qos TRUE; qos_sl2vl 0,1,0,1,2,3; qos_high_limit 4", "qos TRUE; qos_ca_vlarb_low 0:32,1:8"],
    &["", "use_optimized_slvl TRUE"],
    &["", "m_key 0x77; m_key_protection_level 1", "m_key 0x99; m_key_protection_level 2; m_key_lease_period 60"],
    &["", "subnet_timeout 16", "packet_life_time 0x10", "head_of_queue_lifetime 0x10; leaf_vl_stall_count 3"],
    &["", "part_enforce off", "part_enforce in", "part_enforce out"],
    &["", "use_mfttop FALSE"],
    &["", "fdr10 0", "fdr10 2"],
    &["", "", "", "max_op_vls 2"],
    &["", "sm_sl 1"],
];
const ENGINES: [Engine; 5] = [Engine::Auto, Engine::UpDown, Engine::Nue, Engine::Dfsssp, Engine::Lash];
/// A reload that restarts links may send more Sets of these attributes than were foreseen, and fewer only of MFTs.
const AFTER_A_RESTART: [AttributeId; 4] = [
    AttributeId::SwitchInfo,
    AttributeId::SlToVlTable,
    AttributeId::VlArbitrationTable,
    AttributeId::MulticastForwardingTable,
];
const TENANTS: [u128; 3] = [1, 2, 3];

/// What a configuration is made from.
#[derive(Debug)]
struct Files {
    lines: Vec<&'static str>,
    partitions: Vec<String>,
    engine: Engine,
}

impl Files {
    /// The SM reads the tables for enforcement and FDR10 under these files. A forecast can only guess at unread tables.
    fn random(random: &mut Pcg64) -> Self {
        let mut files =
            Self { lines: vec![""; SETTINGS.len()], partitions: vec![String::new(); 3], engine: ENGINES[0] };
        files.edit(random, 1.0);
        for line in files.lines.iter_mut().filter(|line| ["part_enforce off", "fdr10 0"].contains(line)) {
            *line = "";
        }
        files
    }

    /// Draws about this `share` of the values again.
    fn edit(&mut self, random: &mut Pcg64, share: f64) {
        for (line, choices) in self.lines.iter_mut().zip(SETTINGS) {
            if random.random_bool(share) {
                *line = choices.choose(random).unwrap();
            }
        }
        for (rule, pkey) in self.partitions.iter_mut().zip(TENANTS) {
            if random.random_bool(share) {
                let flags = *[", ipoib", ", ipoib", ", ipoib, sl=1", ""].choose(random).unwrap();
                let member = |_| {
                    format!("<H{}>={}", random.random_range(0..8), if random.random() { "full" } else { "limited" })
                };
                let members = Vec::from_iter((0..5).map(member)).join(", ");
                *rule = if random.random_ratio(1, 5) {
                    String::new()
                } else {
                    format!("t{pkey}={pkey}{flags} : {members};")
                };
            }
        }
        if random.random_bool(share) {
            self.engine = *ENGINES.choose(random).unwrap();
        }
    }

    fn configuration(&self, world: &World) -> Configuration {
        let rules = format!("Default=0x7fff, ipoib : ALL=full;\n{}", self.partitions.join("\n"));
        let configuration = world.partitioned(settings(&self.lines.join(";")), &rules);
        Configuration { routing: Options::with_engine(self.engine), ..configuration }
    }
}

/// A node GUID, an attribute and a modifier. Every HCA here has one port.
type Set = (Guid, AttributeId, u32);
/// How often each Set occurs.
type Sets = BTreeMap<Set, usize>;

fn count(topology: &Topology, sets: impl IntoIterator<Item = (PortRef, AttributeId, u32)>) -> Sets {
    let mut counts = Sets::new();
    for (port, attribute, modifier) in sets {
        *counts.entry((topology.node(port.node).guid(), attribute, modifier)).or_default() += 1;
    }
    counts
}

fn excess(sets: &Sets, others: &Sets) -> Vec<Set> {
    sets.iter().filter(|&(set, count)| others.get(set).is_none_or(|other| other < count)).map(|(&set, _)| set).collect()
}

struct Comparison {
    unsent: Vec<Set>,
    unforeseen: Vec<Set>,
    restarts_links: bool,
}

/// Asks for the forecast, and then reloads.
fn compare(world: &mut World, next: Configuration) -> Comparison {
    let forecast = forecast(world, next.clone());
    let foreseen = count(&forecast.topology, forecast.sets.iter().map(|it| (it.port, it.attribute, it.modifier)));
    let sent = world.sets_during(|world| {
        world.reload(next);
        world.run_for(5 * SECOND);
    });
    let sent = count(world.fabric().topology(), sent);
    let restarts_links = forecast.ports.iter().any(|port| port.restarts_link);
    Comparison { unsent: excess(&foreseen, &sent), unforeseen: excess(&sent, &foreseen), restarts_links }
}

fn forecast(world: &mut World, next: Configuration) -> Forecast {
    let (sender, answers) = mpsc::channel();
    let query = SweepQuery::Reload(Arc::new(next), QueryCallback(Box::new(move |pending| _ = sender.send(pending))));
    world.sms[0].with_control(|control, now| control.query_sweep(query, now));
    assert_eq!(world.sets_during(|world| world.run_for(SECOND)), []);
    let sa = &world.sms[0].runtime.sa;
    answers.try_recv().unwrap().compute(&|snapshot, settings| sa.foresee(snapshot, settings))
}

/// Each host joins the broadcast groups that the SA lets it join.
fn join_broadcast_groups(world: &mut SaWorld) {
    let hosts = hosts(&world.fabric());
    for host in hosts {
        for pkey in TENANTS.map(|tenant| tenant | 0x8000).into_iter().chain([0xffff]) {
            let mgid = 0xff12_401b << 96 | pkey << 80 | 0xffff_ffff;
            world.query(host, join(mgid, world.gid(host), 1).with(member::PKEY, pkey));
        }
    }
    world.run_for(SECOND);
}

fn give_fdr10_to_an_isl(world: &World) {
    let fabric = &mut *world.fabric();
    let (near, far) = isl_ends(fabric.topology())[0];
    for port in [near, far] {
        fabric.edit_node(port.node, |node| _ = node.info.set_vendor_id(0x2c9).set_device_id(0xc738));
        fabric.edit_port(port, |info| _ = info.set_extended_speed_active(0));
        fabric.support_fdr10(port, false);
    }
}

fn foresee_three_reloads(seed: u64) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let shapes = [shapes::fat_tree2(4), shapes::torus(&[5], 2), shapes::irregular(8, 1, seed)];
    let mut world = SaWorld::without_sm(shapes[seed as usize % shapes.len()].clone());
    give_fdr10_to_an_isl(&world);
    let mut files = Files::random(&mut random);
    let first = files.configuration(&world);
    world.bring_up_within(10 * SECOND, first);
    let mut has_unread_pkeys = false;
    for _ in 0..3 {
        join_broadcast_groups(&mut world);
        let before = format!("{files:?}");
        let share = *[0.15, 0.5].choose(&mut random).unwrap();
        files.edit(&mut random, share);
        let next = files.configuration(&world);
        let Comparison { mut unsent, mut unforeseen, restarts_links } = compare(&mut world, next);
        world.check_up(&[])?;
        // A link that goes down raises traps, loses its VL tables again, and ends its host's memberships.
        unforeseen.retain(|(_, attribute, _)| !restarts_links || !AFTER_A_RESTART.contains(attribute));
        unsent.retain(|&(_, attribute, _)| match attribute {
            AttributeId::MulticastForwardingTable => !restarts_links,
            AttributeId::PKeyTable => !has_unread_pkeys,
            _ => true,
        });
        // After a restart or a heavy sweep, the table of a switch port is read again only if it is to be enforced.
        let is_heavy = before == format!("{files:?}");
        has_unread_pkeys |= (restarts_links || is_heavy) && files.lines.contains(&"part_enforce off");
        if !unsent.is_empty() || !unforeseen.is_empty() {
            return Err(format!("not sent: {unsent:x?}, not foreseen: {unforeseen:x?}\nfrom {before}\nto {files:?}"));
        }
    }
    Ok(())
}

#[test]
fn pkey_tables_that_were_never_read_are_all_foreseen() {
    let mut world = World::small();
    world.bring_up(world.partitioned(settings("part_enforce off"), "Default=0x7fff : ALL=full; lab=1 : <H5>, <H9>;"));
    let next = Configuration { settings: settings("part_enforce both"), ..world.sms[0].configuration.clone() };
    let Comparison { unsent, unforeseen, .. } = compare(&mut world, next);
    assert!(world.port_info("S1", 2).enforces_inbound());
    assert_eq!(unforeseen, []);
    assert!(unsent.iter().all(|&(_, attribute, _)| attribute == AttributeId::PKeyTable), "{unsent:?}");
}

sharded_test!(a_forecast_has_the_sets_of_the_reload, 36, foresee_three_reloads);
