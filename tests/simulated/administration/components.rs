//! Each component of each record filters a table by its own bits, and by no others.

use weft_config::Settings;

use super::bench::Bench;
use super::fabrics::mixed;
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

/// The widths of a record's components in the standard's order. One in brackets filters nothing by itself: it is
/// reserved, an option, or one half of a selector and its value.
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

/// With records of every kind that differ from each other.
fn populated() -> Bench {
    let bench = Bench::unmanaged(mixed());
    ["H0", "H1", "H3"].into_iter().for_each(|host| bench.give_pkeys(host, &[0xffff, 0x8002]));
    let mut bench = bench.up(Settings { sweep_interval: None, ..Settings::default() });
    bench.start("H2", Settings::default());
    for (number, host) in [(1, "H1"), (2, "H3")] {
        let (gid, lid, pkey) = (bench.gid(host), bench.lid(host), [0xffff, 0x8002][number as usize - 1]);
        let mut group = create(group(number), gid, 1).with(member::PKEY, pkey);
        for field in [member::Q_KEY, member::TRAFFIC_CLASS, member::SL, member::FLOW_LABEL, member::HOP_LIMIT] {
            group = group.with(field, number + field.width as u128);
        }
        let mut service = offer(number, gid).with(service::PKEY, pkey).with(service::KEY, number << 70);
        service = service.with(service::NAME, 0x6e66_7330 + number);
        service.record.0.resize(112, 0);
        service.record.0.extend((0..64).map(|byte| byte * number as u8 + 1));
        let wish = subscribe(64 + number).with(inform::TYPE, number).with(inform::LAST_LID, number);
        for request in [group, service, wish, subscribe(144), join(BROADCAST, gid, 2 * number)] {
            bench.one(host, request);
        }
        (1..10).for_each(|index| _ = bench.one(host, alias(lid, index, 0)));
    }
    let proxy = join(BROADCAST, bench.gid("H2"), 1).trusted();
    bench.one("H0", proxy);
    bench.run_for(SECOND);
    bench
}

fn bits(record: &Record, offset: usize, width: usize) -> Vec<u128> {
    (offset..offset + width)
        .step_by(128)
        .map(|offset| record.get(Field { mask: 0, offset, width: width.min(128) }))
        .collect()
}

#[test]
fn each_component_filters_by_its_own_bits() {
    let mut bench = populated();
    for (attribute, widths) in RECORDS {
        // An adapter's LID names its port, so the port numbers of these records count only on a switch.
        let has_port_numbers = [SL_TO_VL, VL_ARBITRATION, PKEY_TABLE].contains(&attribute);
        let base = if has_port_numbers { table(attribute).with(LID, bench.lid("S1")) } else { table(attribute) };
        let all = bench.list("H0", base.clone().trusted());
        assert!(all.len() > 1, "{attribute:#x}");
        let mut offset = 0;
        for (index, word) in widths.split_whitespace().enumerate() {
            let width: usize = word.trim_matches(['[', ']']).parse().unwrap();
            let is_fixed = has_port_numbers && index == 0;
            for sample in [&all[0], &all[all.len() / 2], &all[all.len() - 1]].into_iter().filter(|_| !is_fixed) {
                // Every bit outside the component is wrong.
                let mut exact = Record(sample.0.iter().map(|byte| !byte).collect());
                let kept = (offset..offset + width).chain(0..base.record.0.len() * 8);
                kept.for_each(|bit| exact.0[bit / 8] ^= 0x80 >> (bit % 8));
                let (mut near, flipped) = (exact.clone(), offset + if width > 128 { 7 } else { width - 1 });
                near.0[flipped / 8] ^= 0x80 >> (flipped % 8);

                for record in [exact, near] {
                    let wanted = bits(&record, offset, width);
                    let request = Request { record, mask: base.mask | 1 << index, ..table(attribute).trusted() };
                    let found = bench.list("H0", request);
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
    let mut bench = populated();
    let mut name = table(SERVICE).with(service::NAME, 0x6e66_7332);
    name.record.0.extend(b"\0rubbish");
    for request in [table(SERVICE).with(service::PKEY, 2), table(MC_MEMBER).with(member::PKEY, 2), name] {
        assert_eq!(bench.list("H0", request).len(), 1);
    }
}

#[test]
fn selectors_filter_groups() {
    let mut bench = Bench::running();
    // The broadcast group has 2048 bytes, 10 Gb/s and a lifetime of 18. This one has 1024 bytes and 5 Gb/s.
    let request = create(group(1), bench.gid("H1"), 1).with(member::MTU, EXACTLY | 3).with(member::RATE, EXACTLY | 5);
    bench.one("H1", request.with(member::LIFETIME, EXACTLY | 10));
    for (field, low, high) in [(member::MTU, 3, 4), (member::RATE, 5, 3), (member::LIFETIME, 10, 18)] {
        for (value, expected) in [
            (ABOVE | low, &[BROADCAST][..]),
            (ABOVE | high, &[]),
            (BELOW | high, &[group(1)]),
            (BELOW | low, &[]),
            (EXACTLY | low, &[group(1)]),
            (BEST, &[group(1), BROADCAST]),
        ] {
            let found = bench.list("H2", table(MC_MEMBER).with(field, value));
            assert_eq!(Vec::from_iter(found.iter().map(|it| it.get(member::MGID))), expected, "{field:x?} {value:#x}");
        }
    }
}
