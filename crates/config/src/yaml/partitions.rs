//! The `partitions` section: one item for each definition, which add up as in partitions.conf.

use weft_mad::{Guid, PKey};
use weft_text::parse_unambiguous_integer;

use super::tree::{Fault, Node};
use super::write::Item;
use crate::error::quoted;
use crate::partitions::PartitionsBuilder;
use crate::partitions::keywords::{self, GroupFlag};
use crate::partitions::rule::{GroupFlags, Membership, Ports, Rule};
use crate::source::Notices;
use crate::spelling::suggestion;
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

pub(super) fn read(section: &Node, warnings: &mut Notices) -> Result<Partitions, Fault> {
    let expected = "a list of partitions; without this section, partitions.conf counts";
    let items = section.list(expected)?;
    if items.is_empty() {
        return Err(section.fault(format!("found an empty list; expected {expected}")));
    }
    let mut builder = PartitionsBuilder::new();
    for item in items {
        let rule = read_rule(item)?;
        if let Some(other) = builder.other_name_of_pkey(&rule) {
            return Err(item.require("pkey")?.fault(format!("this P_Key is that of {other} already")));
        }
        builder.add(rule, &mut |warn| warnings.on_line(item.line, warn)).map_err(|problem| item.fault(problem))?;
    }
    Ok(builder.finish(&mut |warn| warnings.on_file(warn)))
}

fn with_flag_keys(keys: &[&'static str]) -> Vec<&'static str> {
    keys.iter().copied().chain(FLAGS.map(|(key, _)| key)).collect()
}

fn read_rule(item: &Node) -> Result<Rule, Fault> {
    item.with_keys(&with_flag_keys(&RULE_KEYS))?;
    let is_set = |key| item.get(key).map_or(Ok(false), Node::boolean);
    let list = |key, expected| item.get(key).map_or(Ok(&[][..]), |list| list.list(expected));
    let name = item.get("name").map(|name| name.parse(|text| Ok(text.to_owned()))).transpose()?;
    let mut rule = Rule {
        name: name.filter(|name| !name.is_empty()),
        pkey: item.require("pkey")?.parse(pkey)?,
        indx0: is_set("indx0")?,
        ipoib: is_set("ipoib")?,
        flags: read_flags(item, GroupFlags::default())?,
        ..Rule::default()
    };
    let memberships = Membership::KEYWORDS.map(|(word, _)| word);
    let expected = "a list with items such as `- full: [all]`, since their order counts";
    for entry in list("members", expected)? {
        entry.entries(expected)?;
        if entry.with_keys(&memberships)?.entries(expected)?.len() != 1 {
            return Err(entry.fault("expected one of full, limited and both in each item, since their order counts"));
        }
        for (word, membership) in Membership::KEYWORDS {
            for member in entry.get(word).map(Node::flattened).unwrap_or_default() {
                rule.members.push((member.parse(ports)?, membership));
            }
        }
    }
    for group in list("groups", "a list with items such as `- mgid: \"ff12:401b::1\"`")? {
        let mgid = group.with_keys(&with_flag_keys(&["mgid"]))?.require("mgid")?.parse(keywords::mgid)?;
        rule.groups.push((mgid, read_flags(group, rule.flags.inherited())?));
    }
    Ok(rule)
}

/// None is generated here, so that no edit elsewhere in the file can change it.
fn pkey(text: &str) -> Result<PKey, String> {
    let pkey = keywords::pkey(text).ok().filter(|&pkey| pkey != PKey(0));
    pkey.ok_or_else(|| units::invalid(text, "a P_Key from 0x0001 to 0x7fff"))
}

fn ports(text: &str) -> Result<Ports, String> {
    let guid = parse_unambiguous_integer(text).filter(|&guid| guid != 0).map(|guid| Ports::One(Guid(guid)));
    let kind = || Ports::KEYWORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, ports)| ports);
    guid.or_else(kind).ok_or_else(|| {
        let words = Ports::KEYWORDS.map(|(word, _)| word.to_lowercase());
        let guess = suggestion(text, &words.each_ref().map(String::as_str));
        let expected = format!("a port GUID (0x and up to 16 hexadecimal digits) or {}", words.join(", "));
        format!("invalid member {}; expected {expected}{guess}", quoted(text))
    })
}

fn read_flags(item: &Node, mut flags: GroupFlags) -> Result<GroupFlags, Fault> {
    for (key, flag) in FLAGS {
        let Some(node) = item.get(key) else { continue };
        match flag {
            GroupFlag::Mtu => {
                let invalid = |text: &str| units::invalid(text, &units::mtu_names());
                flags.mtu = node.parse(|text| units::parse_mtu(text).ok_or_else(|| invalid(text)))?;
            }
            GroupFlag::Rate => {
                let invalid = |text: &str| units::invalid(text, &units::rate_names());
                flags.rate = node.parse(|text| units::parse_rate(text).ok_or_else(|| invalid(text)))?;
            }
            GroupFlag::Scope => {
                node.flattened().iter().try_for_each(|scope| scope.parse(|text| flag.set(&mut flags, key, text)))?;
            }
            _ => node.parse(|text| flag.set(&mut flags, key, text))?,
        }
    }
    Ok(flags)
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
