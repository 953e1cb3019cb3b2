//! Finds the ports that a change of a partition names. An ambiguous name is refused, since hosts choose their own.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_config::tenants::Tenant;
use weft_fabric::lookup::without_domain;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::Guid;
use weft_sa::DepartedPort;
use weft_text::hostlist;

use super::TenantContext;
use crate::naming::hosts::Hosts;
use crate::naming::{Address, Named, Names};

pub(super) struct Resolver<'a> {
    context: &'a TenantContext<'a>,
    /// The topology with what is missing, and its hosts. A request that has only GUIDs never needs them.
    known: OnceCell<(Topology, Hosts)>,
}

enum Word {
    Guid(Guid),
    Name(String),
}

impl<'a> Resolver<'a> {
    pub(super) fn new(context: &'a TenantContext<'a>) -> Self {
        Self { context, known: OnceCell::new() }
    }

    /// Each port, with the name by which it was found, if that is a host's or a virtual port's.
    pub(super) fn joining(&self, texts: &[String]) -> Result<Vec<(Guid, Option<String>)>, Refusal> {
        let mut ports = Vec::new();
        for word in words(texts)? {
            match word {
                Word::Guid(guid) => ports.push((self.check_port_guid(guid)?, None)),
                Word::Name(name) => {
                    let is_kept = self.known().1.ports_of(&name).is_some() || name.contains('/');
                    let host = is_kept.then(|| host_key(&name));
                    ports.extend(self.find(&name)?.into_iter().map(|guid| (guid, host.clone())));
                }
            }
        }
        Ok(ports)
    }

    /// A host name means the ports that were added by it, whatever they are called now, and those that have it now.
    pub(super) fn leaving(&self, texts: &[String], tenant: Option<&Tenant>) -> Result<BTreeSet<Guid>, Refusal> {
        let mut by_host = BTreeMap::<&str, Vec<Guid>>::new();
        for (&guid, member) in tenant.iter().flat_map(|tenant| &tenant.members) {
            member.host.as_deref().into_iter().for_each(|host| by_host.entry(host).or_default().push(guid));
        }
        let mut ports = BTreeSet::new();
        for word in words(texts)? {
            match word {
                Word::Guid(guid) => ports.extend([guid]),
                Word::Name(name) => match by_host.get(&*host_key(&name)) {
                    Some(added) => ports.extend(added.iter().copied().chain(self.find(&name).unwrap_or_default())),
                    None => ports.extend(self.find(&name)?),
                },
            }
        }
        Ok(ports)
    }

    fn known(&self) -> &(Topology, Hosts) {
        self.known.get_or_init(|| {
            let mut cabling = self.context.cabling.clone();
            cabling.follow(&self.context.subnet.topology, Timestamp::default());
            let mut whole = cabling.whole();
            // The cabling has only the node GUIDs of what is missing.
            for DepartedPort { node, .. } in self.context.subnet_admin.departed_ports() {
                let port = PortKey { guid: node.node_guid(), number: node.local_port() }.find(&whole);
                if let Some(port) = port.filter(|&port| whole.port(port).guid == Guid(0)) {
                    whole.port_mut(port).guid = node.port_guid();
                }
            }
            let hosts = Hosts::new(&whole);
            (whole, hosts)
        })
    }

    /// A node GUID would count as an absent port, and silently do nothing.
    fn check_port_guid(&self, guid: Guid) -> Result<Guid, Refusal> {
        let topology = &self.context.subnet.topology;
        let Some(node) = topology.find(guid) else { return Ok(guid) };
        let ports = Vec::from_iter(topology.end_ports_of(node).map(|port| topology.port(port).guid));
        // The first port of an HCA may have the node's GUID, and no cable.
        let has_uncabled = topology.node(node).external_ports().count() > ports.len();
        match ports.first() {
            Some(port) if !ports.contains(&guid) && (!has_uncabled || topology.node(node).is_switch()) => {
                let name = self.context.names().node(node);
                Err(bad(format_args!("{guid} is the node GUID of {name}, whose port GUID is {port}")))
            }
            _ => Ok(guid),
        }
    }

    fn find(&self, name: &str) -> Result<Vec<Guid>, Refusal> {
        if let Some(vport) = self.context.names().find_vport(name) {
            return Ok(vec![vport.guid]);
        }
        let (whole, hosts) = self.known();
        let ports = match hosts.ports_of(name) {
            Some(ports) => Vec::from_iter(ports.iter().copied()),
            None => {
                let ports_of = |named| match named {
                    Named::Node(id) => whole.end_ports_of(id).collect(),
                    Named::Port(port) => vec![whole.end_port_of(port)],
                };
                let unknown = |cause| bad(format_args!("{cause}. A port that was never here goes by its GUID"));
                Names::new(whole).find(name).map_err(unknown)?.into_iter().flat_map(ports_of).collect()
            }
        };
        let mut by_description = BTreeMap::new();
        for &port in &ports {
            let other: PortRef = *by_description.entry(whole.node(port.node).name().to_string()).or_insert(port);
            if other.node != port.node {
                let [one, other] = [other, port].map(|port| whole.name(port));
                return Err(bad(format_args!("{name:?} may be {one} or {other}; name the port by its GUID")));
            }
        }
        let guids = Vec::from_iter(ports.iter().map(|&port| whole.port(port).guid));
        if guids.is_empty() || guids.contains(&Guid(0)) {
            return Err(bad(format_args!(
                "{name:?} has a port whose GUID this SM has not seen; name its ports by GUID"
            )));
        }
        Ok(guids)
    }
}

/// What follows a dot is a domain only in a host's name. In `node7.lab:1/3`, it says which port is meant.
fn host_key(name: &str) -> String {
    if name.contains([':', ' ']) { name } else { without_domain(name) }.to_lowercase()
}

fn bad(cause: impl ToString) -> Refusal {
    RefusalKind::BadRequest.because(cause)
}

/// A text with a space is one name, such as `node7 mlx5_0`. Any other is a hostlist, whose items may be GUIDs.
fn words(texts: &[String]) -> Result<Vec<Word>, Refusal> {
    let mut words = Vec::new();
    for text in texts.iter().map(|text| text.trim()) {
        let is_one_name = text.contains(' ') && !text.contains([',', '[']);
        for item in if is_one_name { vec![text.to_owned()] } else { hostlist::expand(text).map_err(bad)? } {
            words.push(word(item)?);
        }
        if words.len() as u64 > hostlist::MAX_HOSTS {
            return Err(bad(format_args!("a change may name {} ports", hostlist::MAX_HOSTS)));
        }
    }
    Ok(words)
}

fn word(text: String) -> Result<Word, Refusal> {
    match Address::parse(&text) {
        Some(Address::Guid(guid)) => Ok(Word::Guid(guid)),
        Some(Address::Gid(gid)) => Ok(Word::Guid(gid.guid())),
        Some(Address::Lid(_)) => Err(bad(format_args!("{text:?} is a LID; name the port by its GUID or its host"))),
        None if weft_text::strip_hex_prefix(&text).is_some() => {
            Err(bad(format_args!("{text:?} is no GUID, which has up to 16 hexadecimal digits")))
        }
        Some(Address::Node(_)) | None => Ok(Word::Name(text)),
    }
}
