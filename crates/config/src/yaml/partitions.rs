//! The `partitions` section: a list of definitions, which combine as the rules of partitions.conf do.

use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use weft_mad::{Gid, Guid, PKey};
use weft_text::parse_unambiguous_integer;

use super::PARTITIONS;
use super::mapping::{Items, Keys, missing};
use super::write::Item;
use crate::error::quoted;
use crate::partitions::PartitionsBuilder;
use crate::partitions::keywords::{self, GroupFlag};
use crate::partitions::rule::{GroupFlags, Membership, Ports, Rule};
use crate::source::Notices;
use crate::spelling::suggestion;
use crate::syntax::{Bool, Syntax};
use crate::visitors::{AnyShape, LEADING_ZERO, OneOrMore, Scalar, from_text, is_ambiguous_number};
use crate::{Partitions, units};

const RULE_KEYS: [&str; 6] = ["name", "pkey", "indx0", "ipoib", "members", "groups"];
const FLAGS: [(&str, GroupFlag); 7] = [
    ("mtu", GroupFlag::Mtu),
    ("rate", GroupFlag::Rate),
    ("sl", GroupFlag::Sl),
    ("scope", GroupFlag::Scope),
    ("qkey", GroupFlag::QKey),
    ("traffic_class", GroupFlag::TrafficClass),
    ("flow_label", GroupFlag::FlowLabel),
];

const EXPECTED_MEMBERS: &str = "a list with items such as `- full: [all]`, since their order counts";
const EXPECTED_GROUPS: &str = "a list with items such as `- mgid: \"ff12:401b::1\"`";

pub(super) struct PartitionsSection<'a, 'p>(pub(super) &'a mut Notices<'p>);

impl<'de> Visitor<'de> for PartitionsSection<'_, '_> {
    type Value = Partitions;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of partitions; without this section, partitions.conf counts")
    }

    refuse_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Partitions, A::Error> {
        let mut builder = PartitionsBuilder::new();
        let mut index = 0;
        while list.next_element_seed(AnyShape(Definition { builder: &mut builder, warnings: self.0, index }))?.is_some()
        {
            index += 1;
        }
        if index == 0 {
            return Err(A::Error::invalid_value(serde::de::Unexpected::Other("an empty list"), &self));
        }
        Ok(builder.finish(&mut |warning| self.0.on_file(warning)))
    }
}

/// Reads one item of the section and adds it to the builder, so that the builder's errors get the item's line.
struct Definition<'a, 'p> {
    builder: &'a mut PartitionsBuilder,
    warnings: &'a mut Notices<'p>,
    index: usize,
}

impl<'de> Visitor<'de> for Definition<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a partition with the keys name, pkey, members and so on")
    }

    refuse_scalars!();

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let rule = read_rule(map)?;
        if let Some(other) = self.builder.other_name_of_pkey(&rule) {
            return Err(A::Error::custom(format!("this P_Key is that of {other} already")));
        }
        let mut warn = |warning| self.warnings.on_key(format_args!("{PARTITIONS}[{}]", self.index), warning);
        self.builder.add(rule, &mut warn).map_err(A::Error::custom)
    }
}

fn read_rule<'de, A: MapAccess<'de>>(mut map: A) -> Result<Rule, A::Error> {
    let mut keys = Keys::new(RULE_KEYS.into_iter().chain(FLAGS.map(|(key, _)| key)));
    let mut rule = Rule::default();
    let mut groups = Vec::new();
    while let Some(key) = keys.next(&mut map)? {
        match key {
            "name" => {
                rule.name = map.next_value::<Option<Scalar>>()?.map(|name| name.0).filter(|name| !name.is_empty())
            }
            "pkey" => rule.pkey = map.next_value_seed(from_text(pkey))?,
            "indx0" => rule.indx0 = map.next_value_seed(from_text(boolean))?,
            "ipoib" => rule.ipoib = map.next_value_seed(from_text(boolean))?,
            "members" => {
                let items = Items { item: MemberItem, expected: EXPECTED_MEMBERS };
                rule.members = map.next_value_seed(AnyShape(items))?.concat();
            }
            "groups" => groups = map.next_value_seed(AnyShape(Items { item: GroupItem, expected: EXPECTED_GROUPS }))?,
            _ => read_flag(&mut map, key, &mut rule.flags)?,
        }
    }
    if !keys.has("pkey") {
        return Err(missing("pkey"));
    }
    // The groups inherit last, because the partition's flags may follow them in the file.
    rule.groups = groups.into_iter().map(|group| group.inheriting(&rule.flags.inherited())).collect();
    Ok(rule)
}

/// Reads the value of `key`, which is one of [`FLAGS`].
fn read_flag<'de, A: MapAccess<'de>>(map: &mut A, key: &str, flags: &mut GroupFlags) -> Result<(), A::Error> {
    let &(_, flag) = FLAGS.iter().find(|(name, _)| *name == key).expect("the caller has handled all other keys");
    match flag {
        GroupFlag::Mtu => flags.mtu = map.next_value_seed(from_text(units::read_mtu))?,
        GroupFlag::Rate => flags.rate = map.next_value_seed(from_text(units::read_rate))?,
        GroupFlag::Scope => {
            let scopes = map.next_value_seed(AnyShape(OneOrMore::<GroupScope>::new()))?;
            flags.scopes.extend(scopes.iter().map(|scope| scope.0));
        }
        _ => map.next_value_seed(from_text(|text| flag.set(flags, key, text)))?,
    }
    Ok(())
}

struct GroupScope(weft_mad::Scope);

impl<'de> Deserialize<'de> for GroupScope {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(|text| keywords::scope("scope", text)).deserialize(deserializer).map(Self)
    }
}

/// Reads an item of `members`, such as `full: [all]`.
#[derive(Clone, Copy)]
struct MemberItem;

impl<'de> Visitor<'de> for MemberItem {
    type Value = Vec<(Ports, Membership)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED_MEMBERS)
    }

    refuse_scalars!();

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let not_one =
            || A::Error::custom("expected one of full, limited and both in each item, since their order counts");
        let mut keys = Keys::new(Membership::KEYWORDS.map(|(word, _)| word));
        let key = keys.next(&mut map)?;
        let (_, membership) =
            Membership::KEYWORDS.into_iter().find(|&(word, _)| Some(word) == key).ok_or_else(not_one)?;
        let members = map.next_value_seed(AnyShape(OneOrMore::<WrittenPorts>::new()))?;
        match keys.next(&mut map)? {
            Some(_) => Err(not_one()),
            None => Ok(members.into_iter().map(|WrittenPorts(ports)| (ports, membership)).collect()),
        }
    }
}

struct WrittenPorts(Ports);

impl<'de> Deserialize<'de> for WrittenPorts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(ports).deserialize(deserializer).map(Self)
    }
}

/// Reads an item of `groups`.
#[derive(Clone, Copy)]
struct GroupItem;

/// A multicast group before it has inherited from its partition.
struct WrittenGroup {
    mgid: Gid,
    flags: GroupFlags,
    keys: Keys,
}

impl<'de> Visitor<'de> for GroupItem {
    type Value = WrittenGroup;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED_GROUPS)
    }

    refuse_scalars!();

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<WrittenGroup, A::Error> {
        let mut keys = Keys::new(["mgid"].into_iter().chain(FLAGS.map(|(key, _)| key)));
        let mut mgid = None;
        let mut flags = GroupFlags::default();
        while let Some(key) = keys.next(&mut map)? {
            match key {
                "mgid" => mgid = Some(map.next_value_seed(from_text(keywords::mgid))?),
                _ => read_flag(&mut map, key, &mut flags)?,
            }
        }
        Ok(WrittenGroup { mgid: mgid.ok_or_else(|| missing("mgid"))?, flags, keys })
    }
}

impl WrittenGroup {
    /// The group's own flags replace those of `base`, except that its scopes add to them.
    fn inheriting(self, base: &GroupFlags) -> (Gid, GroupFlags) {
        let given = |key| if self.keys.has(key) { &self.flags } else { base };
        let flags = GroupFlags {
            mtu: given("mtu").mtu,
            rate: given("rate").rate,
            sl: given("sl").sl,
            scopes: &base.scopes | &self.flags.scopes,
            qkey: given("qkey").qkey,
            traffic_class: given("traffic_class").traffic_class,
            flow_label: given("flow_label").flow_label,
        };
        (self.mgid, flags)
    }
}

fn boolean(text: &str) -> Result<bool, String> {
    Bool.parse(text, &false).ok_or_else(|| units::invalid(text, "true or false"))
}

/// YAML never generates a P_Key, so that an edit elsewhere in the file cannot change one.
fn pkey(text: &str) -> Result<PKey, String> {
    let pkey = keywords::pkey(text).ok().filter(|&pkey| pkey != PKey(0));
    pkey.ok_or_else(|| units::invalid(text, "a P_Key from 0x0001 to 0x7fff"))
}

fn ports(text: &str) -> Result<Ports, String> {
    if is_ambiguous_number(text) {
        return Err(format!("invalid member {}; {LEADING_ZERO}", quoted(text)));
    }
    let guid = parse_unambiguous_integer(text).filter(|&guid| guid != 0).map(|guid| Ports::One(Guid(guid)));
    let kind = || Ports::KEYWORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, ports)| ports);
    guid.or_else(kind).ok_or_else(|| {
        let words = Ports::KEYWORDS.map(|(word, _)| word.to_lowercase());
        let guess = suggestion(text, &words.each_ref().map(String::as_str));
        let expected = format!("a port GUID (0x and up to 16 hexadecimal digits) or {}", words.join(", "));
        format!("invalid member {}; expected {expected}{guess}", quoted(text))
    })
}

pub(super) fn write(partitions: &Partitions) -> Item {
    Item::List(partitions.rules().iter().map(write_rule).collect())
}

fn write_rule(rule: &Rule) -> Item {
    let members = rule.members.chunk_by(|one, next| one.1 == next.1).map(|run| {
        let ports = run.iter().map(|(ports, _)| Item::plain(ports.to_string().to_lowercase()));
        Item::Map(vec![(run[0].1.keyword().to_owned(), Item::List(ports.collect()))])
    });
    let groups = rule.groups.iter().map(|(mgid, flags)| {
        let mgid = ("mgid", Some(Item::text(&mgid.to_string())));
        map([mgid].into_iter().chain(changed_flags(flags, &rule.flags.inherited())))
    });
    let head = [
        ("name", rule.name.as_deref().map(Item::text)),
        ("pkey", Some(Item::plain(format!("{:#06x}", rule.pkey.0)))),
        ("indx0", rule.indx0.then(|| Item::plain(true))),
        ("ipoib", rule.ipoib.then(|| Item::plain(true))),
    ];
    let lists = [
        ("members", (!rule.members.is_empty()).then(|| Item::List(members.collect()))),
        ("groups", (!rule.groups.is_empty()).then(|| Item::List(groups.collect()))),
    ];
    map(head.into_iter().chain(changed_flags(&rule.flags, &GroupFlags::default())).chain(lists))
}

fn map(entries: impl Iterator<Item = (&'static str, Option<Item>)>) -> Item {
    Item::Map(entries.filter_map(|(key, item)| Some((key.to_owned(), item?))).collect())
}

fn changed_flags(flags: &GroupFlags, base: &GroupFlags) -> [(&'static str, Option<Item>); 7] {
    let text = |flags: &GroupFlags, flag| match flag {
        GroupFlag::Mtu => units::mtu_name(flags.mtu),
        GroupFlag::Rate => units::rate_name(flags.rate),
        GroupFlag::Sl => flags.sl.0.to_string(),
        GroupFlag::Scope => format!("{:?}", flags.scopes.iter().map(|scope| scope.0).collect::<Vec<_>>()),
        GroupFlag::QKey => format!("{:#x}", flags.qkey.0),
        GroupFlag::TrafficClass => flags.traffic_class.to_string(),
        GroupFlag::FlowLabel => flags.flow_label.to_string(),
    };
    FLAGS.map(|(key, flag)| (key, Some(text(flags, flag)).filter(|own| *own != text(base, flag)).map(Item::Single)))
}
