//! The `settings` section. Each value is turned into opensm.conf's spelling or from it, so the one table serves both.

use std::collections::BTreeSet;

use weft_mad::VirtualLanes;
use weft_text::{parse_integer, parse_unambiguous_integer, strip_hex_prefix};

use super::tree::{Fault, Node, Value};
use super::write::{Item, indented, spell};
use super::{PARTITIONS, QOS_POLICY, SettingsShown};
use crate::conf_file::Warnings;
use crate::settings::{ROWS, Row, find_row};
use crate::spelling::nearest;
use crate::syntax::{Form, TRUE, UNSET};
use crate::{Settings, units};

/// In microseconds, from the largest down.
const TIME_UNITS: [(&str, u64); 5] =
    [("h", 3_600_000_000), ("min", 60_000_000), ("s", 1_000_000), ("ms", 1000), ("us", 1)];
const SIZE_UNITS: [(&str, u64); 2] = [("GiB", 1024), ("MiB", 1)];

pub(super) fn read<'a>(section: &'a Node, warnings: &mut Warnings<'a>) -> Result<Settings, Fault> {
    let mut settings = Settings::default();
    let mut seen = BTreeSet::new();
    let entries = if matches!(section.value, Value::Null) { &[] } else { section.entries("`key: value` lines")? };
    for (key, value) in entries {
        let name = key.text().unwrap_or_default();
        let Some(row) = find_row(name) else {
            refuse_if_doubtful(key, value)?;
            warnings.unknown.push((key.line, name));
            continue;
        };
        if !seen.insert(row.key) {
            return Err(key.fault(format!("{} is given twice, under its two names", row.key)));
        }
        let lines = conf_spelling(row.field.form(), value);
        let set = |lines: Vec<String>| lines.iter().try_for_each(|text| row.field.set(&mut settings, text));
        lines
            .and_then(set)
            .ok_or_else(|| key.fault(format!("invalid value for {name}; expected {}", expected(row))))?;
    }
    Ok(settings)
}

/// An unknown setting is only a warning, but a slip must not leave the partitions unread.
fn refuse_if_doubtful(key: &Node, value: &Node) -> Result<(), Fault> {
    let name = key.text().unwrap_or_default();
    if !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        return Err(key.fault("expected `key: value`, with a space after the colon"));
    }
    match nearest(name, [PARTITIONS, QOS_POLICY, "partition_config_file"].into_iter(), 2) {
        Some(section @ (PARTITIONS | QOS_POLICY)) => {
            Err(key.fault(format!("{section} is a section, not a setting; it starts at the left margin")))
        }
        Some(setting) => Err(key.fault(format!("unknown setting; did you mean {setting}?"))),
        None if value.flattened().iter().any(|item| matches!(item.value, Value::Map(_))) => {
            Err(key.fault("unknown setting with keys of its own; settings are not nested"))
        }
        None => Ok(()),
    }
}

/// The values of the lines that opensm.conf would have.
fn conf_spelling(form: Form, node: &Node) -> Option<Vec<String>> {
    let number = |node: &Node| parse_unambiguous_integer(node.text()?);
    let list = |entry: &dyn Fn(&Node) -> Option<String>| {
        Some(node.flattened().into_iter().map(entry).collect::<Option<Vec<_>>>()?.join(","))
    };
    let text = match (form, &node.value) {
        (_, Value::Null) => UNSET.to_owned(),
        (Form::PerSl, Value::Map(entries)) => {
            return entries.iter().map(|(sl, value)| Some(format!("{} {}", number(sl)?, number(value)?))).collect();
        }
        (Form::Numbers, _) => list(&|entry| Some(format!("{:#x}", number(entry)?)))?,
        (Form::Texts, _) => list(&|entry| entry.text().map(str::to_owned))?,
        (Form::Number, Value::Text(text)) if parse_integer(text) == parse_unambiguous_integer(text) => text.clone(),
        (Form::Boolean | Form::Choice | Form::Text, Value::Text(text)) => text.clone(),
        (Form::Mask, Value::Text(text)) => strip_hex_prefix(text)?.to_owned(),
        (Form::Time(unit), Value::Text(text)) => {
            let (time, unit) = (parse_quantity(text, &TIME_UNITS)?, unit.as_micros() as u64);
            time.is_multiple_of(unit).then_some(time / unit)?.to_string()
        }
        (Form::Megabytes, Value::Text(text)) => parse_quantity(text, &SIZE_UNITS)?.to_string(),
        (Form::VlCount, _) => (1..=VirtualLanes::FIFTEEN.0)
            .find(|&code| Some(VirtualLanes(code).count().into()) == number(node))?
            .to_string(),
        (Form::RateCode, Value::Text(text)) => {
            units::parse_rate(text).map(|rate| rate.0.into()).or(number(node))?.to_string()
        }
        _ => return None,
    };
    Some(vec![text])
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

/// As comments, so that they raise no warning.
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
        Form::VlCount => Item::plain(VirtualLanes(number as u8).count()),
        Form::RateCode => Item::plain(units::rate_of_code(number).map_or(text.clone(), units::rate_name)),
        Form::Numbers => Item::List(text.split(',').map(Item::plain).collect()),
        Form::Texts => Item::List(text.split(',').map(Item::text).collect()),
        Form::PerSl => {
            let pairs = lines.iter().filter_map(|line| line.split_once(' '));
            Item::Map(pairs.map(|(sl, value)| (sl.to_owned(), Item::plain(value))).collect())
        }
    }
}
