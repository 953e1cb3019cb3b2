//! Parses the value of a flag that sets a key.

use weft_text::strip_hex_prefix;

use super::options::{Arity, CliOption, by_short};
use crate::invocation::Override;
use crate::settings::{FILE, Radix, Row};
use crate::{ConfigError, Settings};

pub(super) fn parse_value(
    option: &CliOption,
    row: &'static Row,
    text: &str,
    radix: Radix,
) -> Result<Override, ConfigError> {
    let mut source = Box::<Settings>::default();
    match row.field.set(&mut source, &as_in_file(text, radix)) {
        Some(()) => Ok(Override::Value(row, source)),
        None => {
            let problem = row.invalid_value(text) + &wrong_case_hint(option, text).unwrap_or_default();
            Err(ConfigError::BadFlag { option: option.name(), problem })
        }
    }
}

fn as_in_file(text: &str, radix: Radix) -> String {
    match radix {
        Radix::Hexadecimal => format!("0x{}", strip_hex_prefix(text).unwrap_or(text)),
        Radix::Decimal => text.parse::<u64>().map_or_else(|_| text.to_owned(), |number| number.to_string()),
        Radix::AsInFile => text.to_owned(),
    }
}

/// Suggests the capital option for a path after a lower-case one, such as `-P` for `-p partitions.conf`.
fn wrong_case_hint(option: &CliOption, text: &str) -> Option<String> {
    let capital = by_short(option.short.filter(char::is_ascii_lowercase)?.to_ascii_uppercase())?;
    let is_path = text.contains('/') || text.ends_with(".conf");
    (is_path && capital.arity == Arity::Value(FILE)).then(|| format!("; did you mean {}?", capital.name()))
}
