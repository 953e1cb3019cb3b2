//! Each component of each record filters a table by its own bits, and by no others.

use weft_config::Settings;

use super::fabrics::mixed;
use crate::harness::SECOND;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

/// The widths of each record's components, in the standard's order. A component in brackets filters nothing by
/// itself: it is reserved, an option, or one half of a selector and its value.
const RECORDS: [(u16, &str); 14] = [
    (NODE, "16 [16] 8 8 8 8 64 64 64 16 16 32 8 24 512"),
    (
        PORT_INFO,
        "16 8 [8] 64 64 16 16 32 16 16 8 8 8 8 4 4 4 4 2 [3] 3 4 4 4 4 4 4 8 8 8 4 4 3 5 4 1 1 1 1 16 16 16 8 1 2 5 \
         [3] 5 4 4 16 [8] 24 16 4 4 [3] 5",
    ),
    (SWITCH_INFO, "16 [16] 16 16 16 16 8 8 8 5 1 2 16 16 1 1 1 1 1 [11] 16"),
    (LINK, "16 8 8 16"),
    (LFT, "16 16 [32] 512"),
    (MFT, "16 4 [3] 9 [32] 512"),
    (SL_TO_VL, "16 8 8 [32] 64"),
    (VL_ARBITRATION, "16 8 8 [32] 512"),
    (PKEY_TABLE, "16 16 8 [24] 512"),
    (GUID_INFO, "16 8 [8] [32] 64 64 64 64 64 64 64 64"),
    (SM_INFO, "16 [16] 64 64 32 4 4"),
    (MC_MEMBER, "128 128 32 16 [2] [6] 8 16 [2] [6] [2] [6] 4 20 8 4 4 1"),
    (SERVICE, "64 128 16 [16] 32 128 512 8 8 8 8 8 8 8 8 8 8 8 8 8 8 8 8 16 16 16 16 16 16 16 16 32 32 32 32 64 64"),
    (INFORM_INFO_RECORD, "128 16 [48] 128 16 16 [16] 8 8 16 16 24 [3] 5 [8] 24"),
];

/// A subnet whose SA holds several different records of every kind.
fn populated() -> SaWorld {
    let world = SaWorld::without_sm(mixed());
    for host in ["H0", "H1", "H3"] {
        world.give_pkeys(host, &[0xffff, 0x8002]);
    }
    let mut world = world.brought_up(Settings { sweep_interval: None, ..Settings::default() });
    world.start("H2", Settings::default());
    for (number, host) in [(1, "H1"), (2, "H3")] {
        let gid = world.gid(host);
        let lid = world.lid(host);
        let pkey = [0xffff, 0x8002][number as usize - 1];
        let mut group = create_group(test_mgid(number), gid, 1).with(member::PKEY, pkey);
        for field in [member::Q_KEY, member::TRAFFIC_CLASS, member::SL, member::FLOW_LABEL, member::HOP_LIMIT] {
            group = group.with(field, number + field.width as u128);
        }
        let mut service = register_service(number, gid).with(service::PKEY, pkey).with(service::KEY, number << 70);
        service = service.with(service::NAME, 0x6e66_7330 + number);
        service.record.0.resize(112, 0);
        service.record.0.extend((0..64).map(|byte| byte * number as u8 + 1));
        let subscription = subscribe(64 + number).with(inform::TYPE, number).with(inform::LAST_LID, number);
        for request in [group, service, subscription, subscribe(144), join(BROADCAST, gid, 2 * number)] {
            world.query_record(host, request);
        }
        for index in 1..10 {
            world.query_record(host, set_alias(lid, index, 0));
        }
    }
    let proxy = join(BROADCAST, world.gid("H2"), 1).trusted();
    world.query_record("H0", proxy);
    world.run_for(SECOND);
    world
}

fn bits(record: &Record, offset: usize, width: usize) -> Vec<u128> {
    (offset..offset + width)
        .step_by(128)
        .map(|offset| record.get(Field { mask: 0, offset, width: width.min(128) }))
        .collect()
}

#[test]
fn each_component_filters_by_its_own_bits() {
    let mut world = populated();
    for (attribute, widths) in RECORDS {
        // The LID of an HCA already names one port, so port numbers filter these records only on a switch.
        let has_port_numbers = [SL_TO_VL, VL_ARBITRATION, PKEY_TABLE].contains(&attribute);
        let base =
            if has_port_numbers { get_table(attribute).with(LID, world.lid("S1")) } else { get_table(attribute) };
        let all = world.query_table("H0", base.clone().trusted());
        assert!(all.len() > 1, "{attribute:#x}");
        let mut offset = 0;
        for (index, word) in widths.split_whitespace().enumerate() {
            let width: usize = word.trim_matches(['[', ']']).parse().unwrap();
            // The LID of S1 is part of every request for these records.
            let is_fixed = has_port_numbers && index == 0;
            let samples = if is_fixed { vec![] } else { vec![&all[0], &all[all.len() / 2], &all[all.len() - 1]] };
            for sample in samples {
                // Every bit outside the component is wrong.
                let mut exact = Record(sample.0.iter().map(|byte| !byte).collect());
                let kept = (offset..offset + width).chain(0..base.record.0.len() * 8);
                for bit in kept {
                    exact.0[bit / 8] ^= 0x80 >> (bit % 8);
                }
                let mut near = exact.clone();
                let flipped = offset + if width > 128 { 7 } else { width - 1 };
                near.0[flipped / 8] ^= 0x80 >> (flipped % 8);

                for record in [exact, near] {
                    let wanted = bits(&record, offset, width);
                    let request = Request { record, mask: base.mask | 1 << index, ..get_table(attribute).trusted() };
                    let found = world.query_table("H0", request);
                    let context = format!("component {index} of attribute {attribute:#x}");
                    if word.starts_with('[') {
                        assert_eq!(found.len(), all.len(), "{context}");
                    } else {
                        let matching = all.iter().filter(|record| bits(record, offset, width) == wanted);
                        assert_eq!(found, Vec::from_iter(matching.cloned()), "{context}");
                    }
                }
            }
            offset += width;
        }
        assert_eq!(offset.div_ceil(64) * 8, all[0].0.len(), "{attribute:#x}");
    }
}

#[test]
fn a_key_matches_whatever_its_membership_bit_and_a_name_whatever_follows_its_end() {
    let mut world = populated();
    let mut name = get_table(SERVICE).with(service::NAME, 0x6e66_7332);
    name.record.0.extend(b"\0rubbish");
    for request in [get_table(SERVICE).with(service::PKEY, 2), get_table(MC_MEMBER).with(member::PKEY, 2), name] {
        assert_eq!(world.query_table("H0", request).len(), 1);
    }
}

#[test]
fn selectors_filter_groups() {
    let mut world = SaWorld::running();
    // The broadcast group has 2048 bytes, 10 Gb/s and a lifetime of 18. The new group has 1024 bytes and 5 Gb/s.
    let request =
        create_group(test_mgid(1), world.gid("H1"), 1).with(member::MTU, EXACTLY | 3).with(member::RATE, EXACTLY | 5);
    world.query_record("H1", request.with(member::LIFETIME, EXACTLY | 10));
    for (field, low, high) in [(member::MTU, 3, 4), (member::RATE, 5, 3), (member::LIFETIME, 10, 18)] {
        for (value, expected) in [
            (ABOVE | low, &[BROADCAST][..]),
            (ABOVE | high, &[]),
            (BELOW | high, &[test_mgid(1)]),
            (BELOW | low, &[]),
            (EXACTLY | low, &[test_mgid(1)]),
            (BEST, &[test_mgid(1), BROADCAST]),
        ] {
            let found = world.query_table("H2", get_table(MC_MEMBER).with(field, value));
            assert_eq!(Vec::from_iter(found.iter().map(|it| it.get(member::MGID))), expected, "{field:x?} {value:#x}");
        }
    }
}
