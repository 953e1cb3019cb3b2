//! The JSON bodies of changes. Unknown fields are ignored, because clients send some that only other servers use.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use weft_api::commands::partition::Membership;

use super::values::{Guids, Key};
use crate::rejection::Rejection;

const HIGHEST_SL: u8 = 15;

#[derive(Deserialize)]
pub(crate) struct Members {
    pub pkey: Key,
    pub guids: Guids,
    pub membership: Option<Membership>,
    /// One for each GUID, in place of `membership`.
    pub memberships: Option<Vec<Membership>>,
    pub index0: Option<bool>,
    pub ip_over_ib: Option<bool>,
}

#[derive(Deserialize)]
pub(crate) struct Removal {
    pub pkey: Key,
    pub guids: Guids,
}

#[derive(Deserialize)]
pub(crate) struct Creation {
    pub pkey: Key,
    pub index0: Option<bool>,
    pub ip_over_ib: Option<bool>,
}

#[derive(Deserialize)]
pub(crate) struct Qos {
    pub pkey: Key,
    /// In KiB.
    pub mtu_limit: Option<u16>,
    pub service_level: Option<u8>,
    /// In Gb/s. The daemon knows the valid rates.
    pub rate_limit: Option<f64>,
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Rejection> {
    let text = weft_text::decode(body);
    // serde would also fill a struct from an array.
    if !text.trim_start().starts_with('{') {
        return Err(Rejection::bad_request("the body must be a JSON object"));
    }
    serde_json::from_str(&text).map_err(|cause| Rejection::bad_request(format_args!("in the body: {cause}")))
}

pub(super) fn members(body: &[u8]) -> Result<Members, Rejection> {
    let members: Members = parse(body)?;
    if members.memberships.as_ref().is_some_and(|each| each.len() != members.guids.0.len()) {
        return Err(Rejection::bad_request("memberships and guids must have the same length"));
    }
    Ok(members)
}

pub(super) fn qos(body: &[u8]) -> Result<Qos, Rejection> {
    let qos: Qos = parse(body)?;
    if !matches!(qos.mtu_limit, None | Some(2 | 4)) {
        return Err(Rejection::bad_request("mtu_limit must be 2 or 4"));
    }
    if qos.service_level.is_some_and(|sl| sl > HIGHEST_SL) {
        return Err(Rejection::bad_request(format_args!("service_level must be from 0 to {HIGHEST_SL}")));
    }
    Ok(qos)
}
