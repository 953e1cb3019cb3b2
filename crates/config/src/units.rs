//! MTUs and rates, which OpenSM's files give as codes and YAML gives in units.
//!
//! The lists of valid values are in words that can follow "expected".

use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weft_mad::Mtu;
use weft_mad::sa::Rate;

use crate::error::quoted;
use crate::visitors::from_text;

/// An MTU that YAML spells in bytes: `4096`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MtuInBytes(pub Mtu);

/// A rate that YAML spells in gigabits per second: `200G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RateInGigabits(pub Rate);

pub(crate) fn mtu_of_code(code: u64) -> Option<Mtu> {
    Mtu::all().find(|mtu| u64::from(mtu.0) == code)
}

pub fn read_mtu(bytes: &str) -> Result<Mtu, String> {
    Mtu::all().find(|&mtu| mtu_name(mtu) == bytes).ok_or_else(|| invalid(bytes, &mtu_names()))
}

pub(crate) fn mtu_name(mtu: Mtu) -> String {
    mtu.bytes().unwrap_or_default().to_string()
}

pub(crate) fn mtu_codes() -> String {
    one_of(Mtu::all().map(|mtu| format!("{mtu} ({} bytes)", mtu_name(mtu))))
}

pub(crate) fn mtu_names() -> String {
    format!("{} (bytes)", one_of(Mtu::all().map(mtu_name)))
}

pub(crate) fn rate_of_code(code: u64) -> Option<Rate> {
    Rate::all().find(|rate| u64::from(rate.0) == code)
}

pub(crate) fn parse_rate(name: &str) -> Option<Rate> {
    Rate::all().find(|&rate| rate_name(rate).eq_ignore_ascii_case(name))
}

pub fn read_rate(name: &str) -> Result<Rate, String> {
    parse_rate(name).ok_or_else(|| invalid(name, &rate_names()))
}

pub(crate) fn rate_name(rate: Rate) -> String {
    format!("{}G", f64::from(rate.megabits().unwrap_or_default()) / 1000.0)
}

pub(crate) fn rate_codes() -> String {
    one_of(rates_by_name().map(|rate| format!("{} ({})", rate.0, rate_name(rate))))
}

pub(crate) fn rate_names() -> String {
    one_of(rates_by_name().map(rate_name))
}

fn rates_by_name() -> impl Iterator<Item = Rate> {
    let mut rates: Vec<Rate> = Rate::all().collect();
    rates.sort_by_key(|rate| rate.megabits());
    rates.into_iter()
}

fn one_of(values: impl Iterator<Item = String>) -> String {
    format!("one of {}", values.collect::<Vec<_>>().join(", "))
}

impl Serialize for MtuInBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u16(self.0.bytes().unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for MtuInBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(read_mtu).deserialize(deserializer).map(Self)
    }
}

impl Serialize for RateInGigabits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&rate_name(self.0))
    }
}

impl<'de> Deserialize<'de> for RateInGigabits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(read_rate).deserialize(deserializer).map(Self)
    }
}

pub(crate) fn invalid(text: &str, expected: &str) -> String {
    format!("invalid value {}; expected {expected}", quoted(text))
}
