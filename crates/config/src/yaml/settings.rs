//! The `settings` section. Values are converted to and from opensm.conf's spelling, so one table serves both formats.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use weft_mad::VlCount;
use weft_text::{parse_integer, parse_unambiguous_integer, strip_hex_prefix};

use super::mapping::given_twice;
use super::write::{Item, indented, spell};
use super::{PARTITIONS, QOS_POLICY, SettingsShown};
use crate::conf_file::Warnings;
use crate::settings::{ROWS, Row, find_row};
use crate::spelling::nearest;
use crate::syntax::{Form, TRUE, UNSET};
use crate::visitors::{
    AnyShape, LEADING_ZERO, OneOrMore, Scalar, from_text, is_ambiguous_number, visit_scalars_as_text,
};
use crate::{Settings, units};

/// In microseconds, from the largest down.
const TIME_UNITS: [(&str, u64); 5] =
    [("h", 3_600_000_000), ("min", 60_000_000), ("s", 1_000_000), ("ms", 1000), ("us", 1)];
const SIZE_UNITS: [(&str, u64); 2] = [("GiB", 1024), ("MiB", 1)];

pub(super) struct SettingsSection<'a>(pub(super) &'a mut Warnings);

impl<'de> Visitor<'de> for SettingsSection<'_> {
    type Value = Settings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`key: value` lines")
    }

    refuse_scalars!();

    fn visit_unit<E: Error>(self) -> Result<Settings, E> {
        Ok(Settings::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Settings, A::Error> {
        let mut settings = Settings::default();
        let mut seen = BTreeSet::new();
        while let Some(row) = map.next_key_seed(from_text(|key| accept_key(key, &mut seen, self.0)))? {
            match row {
                Some(row) => map.next_value_seed(SettingValue { row, settings: &mut settings })?,
                None => map.next_value_seed(AnyShape(OneOrMore::<UnknownValue>::new())).map(drop)?,
            }
        }
        Ok(settings)
    }
}

/// The row of the setting, or `None` for an unknown key that deserves only a warning.
fn accept_key(key: &str, seen: &mut BTreeSet<String>, warnings: &mut Warnings) -> Result<Option<&'static Row>, String> {
    let row = find_row(key);
    if row.is_none() {
        refuse_harmful_typo(key)?;
        warnings.unknown.push((None, key.to_owned()));
    }
    let name = row.map_or(key, |row| row.key);
    let is_new = seen.insert(name.to_owned());
    if is_new { Ok(row) } else { Err(given_twice(name)) }
}

/// An unknown setting is only a warning, but a typo must not leave the partitions unread.
fn refuse_harmful_typo(key: &str) -> Result<(), String> {
    if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        return Err("expected `key: value`, with a space after the colon".to_owned());
    }
    match nearest(key, [PARTITIONS, QOS_POLICY, "partition_config_file"].into_iter(), 2) {
        Some(section @ (PARTITIONS | QOS_POLICY)) => {
            Err(format!("{section} is a section, not a setting; it starts at the left margin"))
        }
        Some(setting) => Err(format!("unknown setting; did you mean {setting}?")),
        None => Ok(()),
    }
}

/// The value of an unknown setting is ignored, unless it has keys of its own.
struct UnknownValue;

impl<'de> serde::Deserialize<'de> for UnknownValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl Visitor<'_> for UnknownValue {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value; settings are not nested")
    }
    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        from_text(|_| Ok(Self)).visit_str(text)
    }
}

/// Reads the value of one setting into `settings`. No error shows the value, which may be a secret.
struct SettingValue<'a> {
    row: &'static Row,
    settings: &'a mut Settings,
}

impl SettingValue<'_> {
    /// `text` is in opensm.conf's spelling, or `None` if the value has no such spelling.
    fn set(&mut self, text: Option<String>) -> Result<(), String> {
        text.and_then(|text| self.row.field.set(self.settings, &text)).ok_or_else(|| self.invalid())
    }

    fn set_scalar(&mut self, text: &str) -> Result<(), String> {
        let result = self.set(scalar_in_conf(self.row.field.form(), text));
        result.map_err(|problem| if is_ambiguous_number(text) { format!("{problem}; {LEADING_ZERO}") } else { problem })
    }

    fn invalid(&self) -> String {
        format!("invalid value; expected {}", expected(self.row))
    }
}

impl<'de> DeserializeSeed<'de> for SettingValue<'_> {
    type Value = ();

    /// Free text and masks need their source text. Free text may also be null.
    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        match self.row.field.form() {
            Form::Text => deserializer.deserialize_option(self),
            Form::Mask => from_text(|text| self.set_scalar(text)).deserialize(deserializer),
            _ => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for SettingValue<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&expected(self.row))
    }

    visit_scalars_as_text!();

    fn visit_str<E: Error>(mut self, text: &str) -> Result<(), E> {
        from_text(|text| self.set_scalar(text)).visit_str(text)
    }
    fn visit_some<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        from_text(|text| self.set_scalar(text)).deserialize(deserializer)
    }
    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.visit_unit()
    }
    fn visit_unit<E: Error>(mut self) -> Result<(), E> {
        self.set(Some(UNSET.to_owned())).map_err(E::custom)
    }
    fn visit_seq<A: SeqAccess<'de>>(mut self, list: A) -> Result<(), A::Error> {
        let form = self.row.field.form();
        if !matches!(form, Form::Numbers | Form::Texts) {
            return Err(A::Error::custom(self.invalid()));
        }
        let entries = OneOrMore::<Scalar>::new().visit_seq(list)?;
        let entries: Option<Vec<_>> = entries.iter().map(|entry| scalar_in_conf(form, &entry.0)).collect();
        self.set(entries.map(|entries| entries.join(","))).map_err(A::Error::custom)
    }
    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        if self.row.field.form() != Form::PerSl {
            return Err(A::Error::custom(self.invalid()));
        }
        let mut seen = BTreeSet::new();
        while let Some(Scalar(sl)) = map.next_key()? {
            map.next_value_seed(from_text(|value| {
                let numbers = parse_unambiguous_integer(&sl).zip(parse_unambiguous_integer(value));
                self.set(numbers.map(|(sl, value)| format!("{sl} {value}")))?;
                let is_new = seen.insert(sl.clone());
                if is_new { Ok(()) } else { Err(given_twice(&sl)) }
            }))?;
        }
        Ok(())
    }
}

/// How opensm.conf spells a single value, or an entry of a list. `None` if the value is invalid.
fn scalar_in_conf(form: Form, text: &str) -> Option<String> {
    let number = parse_unambiguous_integer(text);
    Some(match form {
        Form::Number if is_ambiguous_number(text) => return None,
        Form::Number | Form::Boolean | Form::Choice | Form::Text | Form::Texts => text.to_owned(),
        Form::Numbers => format!("{:#x}", number?),
        Form::Mask => strip_hex_prefix(text)?.to_owned(),
        Form::Time(unit) => {
            let time = parse_quantity(text, &TIME_UNITS)?;
            let unit = unit.as_micros() as u64;
            time.is_multiple_of(unit).then_some(time / unit)?.to_string()
        }
        Form::Megabytes => parse_quantity(text, &SIZE_UNITS)?.to_string(),
        Form::VlCount => {
            (1..=VlCount::FIFTEEN.0).find(|&code| Some(VlCount(code).count().into()) == number)?.to_string()
        }
        Form::RateCode => units::parse_rate(text).map(|rate| rate.0.into()).or(number)?.to_string(),
        Form::PerSl => return None,
    })
}

/// Only zero needs no unit.
fn parse_quantity(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let size = units.iter().find(|(name, _)| *name == unit.trim_start()).map(|&(_, size)| size);
    count.parse::<u64>().ok()?.checked_mul(size.or((text == "0").then_some(0))?)
}

fn spell_quantity(quantity: u64, units: &[(&str, u64)]) -> String {
    let unit = units.iter().find(|&&(_, size)| quantity > 0 && quantity.is_multiple_of(size));
    unit.map_or("0".to_owned(), |(name, size)| format!("{}{name}", quantity / size))
}

fn expected(row: &Row) -> String {
    let in_conf = row.field.expected();
    match row.field.form() {
        Form::Number | Form::Choice | Form::Text | Form::Mask => in_conf,
        Form::Boolean => "true or false".to_owned(),
        Form::Time(_) => format!("a time such as 10s, in us, ms, s, min or h, that comes to {in_conf}"),
        Form::Megabytes => format!("a size such as 100MiB, in MiB or GiB, that comes to {in_conf}"),
        Form::VlCount => "1, 2, 4, 8 or 15 (VLs)".to_owned(),
        Form::RateCode => format!("{}, or a rate's code: {in_conf}", units::rate_names()),
        Form::Numbers => format!("a list of {in_conf}, in decimal or after 0x"),
        Form::Texts => format!("a list of {in_conf}"),
        Form::PerSl => format!("`SL: VALUE` lines, each with {in_conf}"),
    }
}

/// The lines under `settings:`.
pub(super) fn write(settings: &Settings, shown: SettingsShown) -> Vec<String> {
    let defaults = Settings::default();
    let rows: Vec<_> =
        ROWS.iter().filter(|row| shown.has_defaults() || row.field.differs(settings, &defaults)).collect();
    let mut lines = Vec::new();
    for group in rows.chunk_by(|one, next| one.group == next.group) {
        lines.push(format!("# {}", group[0].group));
        for row in group {
            let is_hidden = row.field.is_secret() && shown != SettingsShown::ToReadBack;
            let item = if is_hidden { Item::plain("(not shown)") } else { item(row, settings) };
            lines.extend(item.lines_under(row.key));
        }
    }
    indented(lines).collect()
}

/// Writes the unknown keys as comments, so that reading the file gives no warning.
pub(super) fn write_unknown(unknown: &[(String, String)]) -> Vec<String> {
    let heading = (!unknown.is_empty()).then(|| "# Unknown to weftsm, as opensm.conf had them".to_owned());
    let lines = unknown.iter().map(|(key, value)| format!("# {}: {}", spell(key), spell(value)));
    indented(heading.into_iter().chain(lines).collect()).collect()
}

fn item(row: &Row, settings: &Settings) -> Item {
    let lines = row.field.format(settings);
    let Some(text) = lines.first().filter(|&text| text != UNSET) else { return Item::plain("null") };
    let number = parse_integer(text).unwrap_or_default();
    match row.field.form() {
        Form::Number | Form::Mask => Item::plain(text),
        Form::Boolean => Item::plain(text == TRUE),
        Form::Choice | Form::Text => Item::text(text),
        Form::Time(unit) => Item::plain(spell_quantity(number * unit.as_micros() as u64, &TIME_UNITS)),
        Form::Megabytes => Item::plain(spell_quantity(number, &SIZE_UNITS)),
        Form::VlCount => Item::plain(VlCount(number as u8).count()),
        Form::RateCode => Item::plain(units::rate_of_code(number).map_or(text.clone(), units::rate_name)),
        Form::Numbers => Item::List(text.split(',').map(Item::plain).collect()),
        Form::Texts => Item::List(text.split(',').map(Item::name).collect()),
        Form::PerSl => {
            let pairs = lines.iter().filter_map(|line| line.split_once(' '));
            Item::Map(pairs.map(|(sl, value)| (sl.to_owned(), Item::plain(value))).collect())
        }
    }
}
