//! Lists whose lines give a switch's GUID and then numbers: IDs, ignored ports, hop weights and port orders.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::num::NonZeroU8;

use weft_mad::{Guid, PortNum};
use weft_text::parse_integer;

use super::lines::{Expected, FileError, Line, MAX_LIST_MEBIBYTES, read_lines};

/// `GUID ID`. The last line for a switch counts.
pub fn read_ids(source: impl Read) -> Result<BTreeMap<Guid, u64>, FileError> {
    read_entries(source, |line| Ok((line.guid()?, line.number().ok_or("an ID after the GUID, as a number")?)))
}

/// `GUID PORT`.
pub fn read_ignored_ports(source: impl Read) -> Result<BTreeSet<(Guid, PortNum)>, FileError> {
    read_entries(source, switch_port)
}

/// `GUID PORT WEIGHT`. The last line for a port counts.
pub fn read_hop_weights(source: impl Read) -> Result<BTreeMap<(Guid, PortNum), NonZeroU8>, FileError> {
    read_entries(source, |line| {
        let port = switch_port(line)?;
        let weight = line.number().and_then(|number| NonZeroU8::new(number.try_into().ok()?));
        Ok((port, weight.ok_or("a weight from 1 to 255 after the port")?))
    })
}

/// `GUID PORT...`. The first line that has ports for a switch counts.
pub fn read_port_orders(source: impl Read) -> Result<BTreeMap<Guid, Vec<PortNum>>, FileError> {
    let mut orders = BTreeMap::new();
    read_lines(source, MAX_LIST_MEBIBYTES, |mut line| {
        let switch = line.guid()?;
        let mut order = Vec::new();
        for word in line.words {
            let port = external_port(word).ok_or("ports from 1 to 254 after the GUID, between spaces")?;
            if order.contains(&port) {
                return Err(format!("port {port} only once").into());
            }
            order.push(port);
        }
        if !order.is_empty() {
            orders.entry(switch).or_insert(order);
        }
        Ok(())
    })?;
    Ok(orders)
}

/// A name may follow an entry. A further number is refused, since whoever wrote it expects it to have an effect.
fn read_entries<T, C: Default + Extend<T>>(
    source: impl Read,
    entry: impl Fn(&mut Line) -> Result<T, Expected>,
) -> Result<C, FileError> {
    let mut entries = C::default();
    read_lines(source, MAX_LIST_MEBIBYTES, |mut line| {
        entries.extend([entry(&mut line)?]);
        let surplus = line.words.next().filter(|word| parse_integer(word).is_some());
        surplus.map_or(Ok(()), |word| Err(format!("the entry to end before {word:.20}").into()))
    })?;
    Ok(entries)
}

fn switch_port(line: &mut Line) -> Result<(Guid, PortNum), Expected> {
    Ok((line.guid()?, line.words.next().and_then(external_port).ok_or("a port from 1 to 254 after the GUID")?))
}

fn external_port(word: &str) -> Option<PortNum> {
    let port = PortNum(parse_integer(word)?.try_into().ok()?);
    (port != PortNum::MANAGEMENT && port != PortNum::NONE).then_some(port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_lines_count_as_in_opensm() {
        let ids = read_ids(&b"0x1 7\n0x2 0x10 spine 2\n0x1 0"[..]).unwrap();
        assert_eq!(ids, [(Guid(1), 0), (Guid(2), 16)].into());
        let ignored = read_ignored_ports(&b"0x1 3\n0x1 254 # 4\n0x1 3"[..]).unwrap();
        assert_eq!(ignored, [(Guid(1), PortNum(3)), (Guid(1), PortNum(254))].into());
        let weights = read_hop_weights(&b"0x1 3 9\n0x1\t3\t255"[..]).unwrap();
        assert_eq!(weights, [((Guid(1), PortNum(3)), NonZeroU8::MAX)].into());
        let orders = read_port_orders(&b"0x1\n0x1 4 010 1 # 2\n0x1 5\n0x2"[..]).unwrap();
        assert_eq!(orders, [(Guid(1), [4, 8, 1].map(PortNum).into())].into());
    }

    #[test]
    fn a_bad_line_says_what_was_expected() {
        type Reader = fn(&[u8]) -> Option<FileError>;
        let [ids, ignored, weights, orders]: [Reader; 4] = [
            |file| read_ids(file).err(),
            |file| read_ignored_ports(file).err(),
            |file| read_hop_weights(file).err(),
            |file| read_port_orders(file).err(),
        ];
        let cases = [
            (ids, "0x1", "an ID"),
            (ids, "0x1 -2", "an ID"),
            (ids, "0x1,2", "a GUID"),
            (ignored, "0x1", "a port from 1 to 254"),
            (ignored, "0x1 0", "a port from 1 to 254"),
            (ignored, "0x1 255", "a port from 1 to 254"),
            (ignored, "0x1 3 4", "the entry to end before 4"),
            (weights, "0x1 3", "a weight from 1 to 255"),
            (weights, "0x1 3 0", "a weight from 1 to 255"),
            (weights, "0x1 3 257", "a weight from 1 to 255"),
            (weights, "0x1 3 1.5", "a weight from 1 to 255"),
            (orders, "0x1 1,2", "ports from 1 to 254"),
            (orders, "0x1 1 257", "ports from 1 to 254"),
            (orders, "0x1 1 2 1", "port 1 only once"),
        ];
        for (read, line, expected) in cases {
            let error = read(format!("# first\n{line}\n").as_bytes()).expect(line).to_string();
            assert!(error.starts_with(&format!("line 2: \"{line}\": expected {expected}")), "{error}");
        }
    }
}
