//! Tells the requests that are quick to answer from those that may take a large table.

use weft_mad::Method;
use weft_mad::sa::{McMemberComponent, McMemberRecord, PathComponent, PathRecord, Record, SaAttribute};

use super::queue::Request;
use crate::request::matching::Query;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Every Set and Delete, so that a port's changes stay in order, and the queries for a few records.
    Small,
    Large,
}

impl Lane {
    /// Looks only at the request, because the receiving thread must not wait for the registry.
    pub(crate) fn of(request: &Request) -> Self {
        let Request { header, data, .. } = request;
        let is_small = match (header.common().method(), header.attribute()) {
            (Method::Get | Method::GetTable, SaAttribute::PathRecord) => {
                let query = Query::new(PathRecord::from_bytes(data), header.mask());
                let has_source = query.has(PathComponent::Sgid) || query.has(PathComponent::Slid);
                let dgid = query.given(PathComponent::Dgid, PathRecord::dgid);
                let has_destination = dgid.is_some() || query.has(PathComponent::Dlid);
                has_source && has_destination || dgid.is_some_and(|dgid| dgid.is_multicast())
            }
            // With the SA_Key, the table of one group lists all its members.
            (Method::GetTable, SaAttribute::McMemberRecord) if header.sa_key().0 != 0 => {
                let query = Query::new(McMemberRecord::from_bytes(data), header.mask());
                query.has(McMemberComponent::Mgid) && query.has(McMemberComponent::PortGid)
            }
            // The first component of every other record names one port, group or service.
            (Method::GetTable, _) => header.mask().0 & 1 != 0,
            (Method::GetMulti, _) => request.mad_count() == 1,
            _ => true,
        };
        if is_small { Self::Small } else { Self::Large }
    }
}
