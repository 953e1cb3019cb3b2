//! The table of endpoints.

mod bodies;
mod changes;
mod queries;
mod upstream;
mod values;

use changes::Change;
use hyper::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use queries::{Details, Query};
pub(crate) use upstream::Upstream;
use values::{Guids, Key};

use crate::rejection::Rejection;

/// A request whose every value has been checked.
pub(crate) enum Operation {
    Query(Query),
    Change(Change),
}

impl Operation {
    pub(crate) fn parse(method: &Method, uri: &Uri, body: &[u8]) -> Result<Self, Rejection> {
        let path = uri.path().strip_suffix('/').unwrap_or(uri.path());
        let segments = Vec::from_iter(path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()));
        let segments = Vec::from_iter(segments.iter().map(|segment| &**segment));
        let unknown = || Rejection::new(StatusCode::NOT_FOUND, "there is no such endpoint");
        let ["", "ufmRest" | "ufmRestV3", path @ ..] = segments.as_slice() else { return Err(unknown()) };
        let query = uri.query().unwrap_or_default();
        let key = |text: &str| Key::parse(text).map_err(Rejection::bad_request);
        let only = |methods| {
            let message = format!("this endpoint takes only {methods}");
            Err(Rejection { allow: Some(methods), ..Rejection::new(StatusCode::METHOD_NOT_ALLOWED, message) })
        };

        Ok(match (method.as_str(), path) {
            ("GET", ["app", "ufm_version"]) => Self::Query(Query::Version),
            ("GET", ["app", "smconf"]) => Self::Query(Query::SmConfiguration),
            ("GET", ["resources", "ports"]) => Self::Query(Query::ports(query)?),
            (_, ["app", "ufm_version" | "smconf"] | ["resources", "ports"]) => return only("GET"),

            ("GET", ["resources", "pkeys"]) => Self::Query(Query::Partitions(Details::parse(query)?)),
            ("POST", ["resources", "pkeys"]) => Self::Change(Change::AddMembers(bodies::members(body)?)),
            ("PUT", ["resources", "pkeys"]) => Self::Change(Change::ReplaceMembers(bodies::members(body)?)),
            (_, ["resources", "pkeys"]) => return only("GET, POST, PUT"),

            ("PUT", ["resources", "pkeys", "qos_conf"]) => Self::Change(Change::SetQos(bodies::qos(body)?)),
            (_, ["resources", "pkeys", "qos_conf"]) => return only("PUT"),

            ("POST", ["resources", "pkeys", "add"]) => Self::Change(Change::Create(bodies::parse(body)?)),
            ("POST", ["actions", "remove_guids_from_pkey"]) => Self::Change(Change::Remove(bodies::parse(body)?)),
            (_, ["resources", "pkeys", "add"] | ["actions", "remove_guids_from_pkey"]) => return only("POST"),

            ("GET", ["resources", "pkeys", pkey]) => Self::Query(Query::Partition(key(pkey)?, Details::parse(query)?)),
            ("DELETE", ["resources", "pkeys", pkey]) => Self::Change(Change::Delete(key(pkey)?)),
            (_, ["resources", "pkeys", _]) => return only("GET, DELETE"),

            ("DELETE", ["resources", "pkeys", pkey, "guids", guids]) => {
                let guids = Guids::parse(guids.split(',')).map_err(Rejection::bad_request)?;
                Self::Change(Change::Remove(bodies::Removal { pkey: key(pkey)?, guids }))
            }
            (_, ["resources", "pkeys", _, "guids", _]) => return only("DELETE"),

            _ => return Err(unknown()),
        })
    }
}
