//! The endpoints that change nothing, and their answers.

use std::collections::BTreeMap;

use hyper::StatusCode;
use serde::Serialize;
use serde_json::{Number, json};
use weft_api::commands::keys::{KeysInForce, KeysRequest};
use weft_api::commands::nodes::{EndPortEntry, NodeEntry, NodeKind, NodesRequest};
use weft_api::commands::partition::Membership;
use weft_api::commands::partitions::{Definition, DefinitionsRequest};
use weft_api::names::short_name;

use super::Upstream;
use super::values::{Key, guid_text};
use crate::rejection::Rejection;

/// Stand-ins for keys. Clients take an M_Key of 0, and an SM_Key or SA_Key of 1, as a sign of an open fabric.
const NO_M_KEY: &str = "0x0000000000000000";
const PUBLIC_KEY: &str = "0x0000000000000001";
const PRIVATE_KEY: &str = "0x0000000000000002";

pub(crate) enum Query {
    Version,
    SmConfiguration,
    /// The end ports of one kind of node, or of all.
    Ports(Option<NodeKind>),
    Partitions(Details),
    Partition(Key, Details),
}

/// The optional parts of a partition.
#[derive(Clone, Copy)]
pub(crate) struct Details {
    has_members: bool,
    has_qos: bool,
}

#[derive(Serialize)]
struct Partition {
    partition: String,
    ip_over_ib: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    guids: Option<Vec<Member>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qos_conf: Option<Qos>,
    #[serde(skip_serializing_if = "Option::is_none")]
    membership: Option<Membership>,
}

#[derive(Serialize)]
struct Member {
    guid: String,
    index0: bool,
    membership: Membership,
}

#[derive(Serialize)]
struct Qos {
    mtu_limit: u16,
    service_level: u8,
    rate_limit: Option<Number>,
}

#[derive(Serialize)]
struct Port<'a> {
    guid: String,
    name: String,
    #[serde(rename = "systemID")]
    system_id: String,
    system_name: String,
    dname: String,
    lid: u16,
    physical_state: &'static str,
    logical_state: &'a str,
}

impl Query {
    pub(super) fn ports(query: &str) -> Result<Self, Rejection> {
        let kinds = [("Computer", NodeKind::Adapter), ("Switch", NodeKind::Switch), ("Router", NodeKind::Router)];
        argument(query, "sys_type", &kinds).map(Self::Ports)
    }

    pub(crate) fn answer(self, upstream: &Upstream) -> Result<String, Rejection> {
        let definitions = |pkey| upstream.ask(&DefinitionsRequest { pkey }).map(|answer| answer.partitions);
        match self {
            Self::Version => encode(&json!({ "ufm_release_version": weft_api::VERSION })),
            Self::SmConfiguration => encode(&sm_configuration(upstream.ask(&KeysRequest {})?)),
            Self::Ports(kind) => {
                let nodes = upstream.ask(&NodesRequest { name: None })?.nodes;
                let wanted = nodes.iter().filter(|node| kind.is_none_or(|kind| kind == node.kind));
                encode(&Vec::from_iter(wanted.flat_map(|node| node.end_ports.iter().map(|end| port(node, end)))))
            }
            Self::Partitions(details) => {
                let entry = |definition: Definition| (Key(definition.pkey).to_string(), partition(definition, details));
                encode(&BTreeMap::from_iter(definitions(None)?.into_iter().map(entry)))
            }
            Self::Partition(pkey, details) => match definitions(Some(pkey.0))?.pop() {
                Some(definition) => encode(&partition(definition, details)),
                // Clients compare these two bytes.
                None => Ok("{}".into()),
            },
        }
    }
}

impl Details {
    pub(super) fn parse(query: &str) -> Result<Self, Rejection> {
        let flag = |name| argument(query, name, &[("true", true), ("false", false)]).map(Option::unwrap_or_default);
        Ok(Self { has_members: flag("guids_data")?, has_qos: flag("qos_conf")? })
    }
}

/// The value of a query's argument, which is one of `choices` in any case of letters.
fn argument<T: Copy>(query: &str, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Rejection> {
    let Some((_, text)) = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name) else {
        return Ok(None);
    };
    let choice = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text));
    choice.map(|&(_, value)| Some(value)).ok_or_else(|| {
        let words = Vec::from_iter(choices.iter().map(|&(word, _)| word));
        Rejection::bad_request(format_args!("{name} must be {}", words.join(" or ")))
    })
}

fn encode(answer: &impl Serialize) -> Result<String, Rejection> {
    serde_json::to_string(answer).map_err(|cause| Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, cause))
}

fn sm_configuration(keys: KeysInForce) -> impl Serialize {
    json!({
        "subnet_prefix": keys.subnet_prefix,
        "m_key": if keys.has_m_key { PRIVATE_KEY } else { NO_M_KEY },
        "sm_key": if keys.has_private_sm_key { PRIVATE_KEY } else { PUBLIC_KEY },
        "sa_key": if keys.has_private_sa_key { PRIVATE_KEY } else { PUBLIC_KEY },
        "m_key_per_port": keys.m_key_per_port,
    })
}

fn port<'a>(node: &NodeEntry, end: &'a EndPortEntry) -> Port<'a> {
    let logical_state = match end.state.as_deref() {
        Some("Init") => "Initialize",
        Some(state @ ("Active" | "Armed")) => state,
        Some(_) => "Down",
        // Port 0 of a switch has no link that could be down.
        None => "Active",
    };
    let guid = guid_text(end.guid.0);
    let system_name = short_name(&node.name);
    Port {
        name: format!("{guid}_{}", end.port),
        guid,
        system_id: guid_text(node.guid.0),
        dname: format!("{system_name}:{}", end.port),
        system_name,
        lid: end.lid.unwrap_or_default(),
        physical_state: if logical_state == "Down" { "Polling" } else { "Link Up" },
        logical_state,
    }
}

fn partition(definition: Definition, details: Details) -> Partition {
    let pkey = Key(definition.pkey);
    let is_default = pkey == Key::DEFAULT;
    let members = definition.members.iter();
    let members = members.map(|it| Member { guid: guid_text(it.guid.0), index0: it.index0, membership: it.membership });
    let rate = definition.rate_gbps;
    let qos = Qos {
        // The API has no value for the smaller MTUs that a partition file can set.
        mtu_limit: (definition.mtu_bytes / 1024).max(2),
        service_level: definition.sl,
        rate_limit: if rate.fract() == 0.0 { Some((rate as u64).into()) } else { Number::from_f64(rate) },
    };
    Partition {
        partition: if is_default { "management".into() } else { definition.name.unwrap_or_else(|| pkey.name()) },
        ip_over_ib: definition.ipoib,
        guids: details.has_members.then(|| members.collect()),
        qos_conf: details.has_qos.then_some(qos),
        membership: is_default.then(|| definition.others.unwrap_or(Membership::Limited)),
    }
}
