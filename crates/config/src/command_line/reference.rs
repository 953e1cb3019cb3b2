//! Generates docs/reference/settings.md from the table of settings and the options, and checks that it is up to date.

use super::options::{Action, Arity, CliOption, DEBUG_KEYS, OPTIONS};
use crate::Settings;
use crate::settings::{Applies, Effect, GROUPS, ROWS, Row, ValueSource};
use crate::syntax::{FALSE, Form, UNSET};

const INTRODUCTION: &str = "\
# Settings

<!-- Generated from crates/config/src/settings/table.rs. To update: UPDATE_EXPECT=1 cargo test -p weft-config -->

weftsm accepts every option and every `opensm.conf` key of OpenSM 3.3.24. A flag overrides its key. Defaults and values
are spelled as in `opensm.conf`; [YAML](yaml.md) has the same keys, with units in place of codes.

| A change | Meaning |
|---|---|
| Reload | The key is honoured, and a reload applies a new value |
| Restart | The key is honoured, and a new value needs a restart |
| No effect | The key is accepted and checked only for compatibility. The log names it unless it has its default |

An empty last column means that the key or flag works as in OpenSM.
";

/// How the options without a key differ from OpenSM's, by long name.
const DIFFERENCES: [(&str, &str); 7] = [
    ("config", "The file must exist, and may be YAML."),
    (
        "create-config",
        "Only its owner can read the file, because it holds the secret keys. FILE may be the settings file itself, but \
         no other file that the configuration names.",
    ),
    ("pidfile", "The file is also written without `-B`."),
    ("simulate", "Only weftsm has this flag, so it cannot be abbreviated."),
    ("debug", "Only 0 to 3 have an effect."),
    ("help", "The text differs, and the exit status is 0."),
    ("version", "The text differs, and the exit status is 0."),
];

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    page += "\n## Flags without a key\n\n| Flag | Meaning | Difference from OpenSM |\n|---|---|---|\n";
    for option in OPTIONS.iter().filter(|option| !matches!(option.action, Action::Set(..))) {
        let difference = DIFFERENCES.iter().find(|(long, _)| *long == option.long).map_or("", |(_, text)| text);
        page += &table_line(&[&spellings(option), option.help, difference]);
    }
    for (group, note) in GROUPS {
        page += &format!("\n## {group}\n\n");
        if !note.is_empty() {
            page += &format!("{}\n\n", note.trim());
        }
        page += "| Key | Flag | Default | A change | Meaning | Difference from OpenSM |\n|---|---|---|---|---|---|\n";
        page.extend(ROWS.iter().filter(|row| row.group == *group).map(key_line));
    }
    page
}

fn key_line(row: &Row) -> String {
    let keys = Vec::from_iter(row.keys().map(|key| format!("`{key}`"))).join(", ");
    let default = match row.field.format(&Settings::default()).first() {
        Some(text) if row.field.form() == Form::Mask && text.chars().all(|c| "0x".contains(c)) => "`0x0`".to_owned(),
        Some(text) if text != UNSET => format!("`{text}`"),
        _ => "not set".to_owned(),
    };
    let change = match (row.effect, row.applies) {
        (Effect::Active, Applies::Reload) => "Reload",
        (Effect::Active, Applies::Restart) => "Restart",
        (Effect::Ignored, _) => "No effect",
    };
    let (details, difference) = row.notes.split_once(" Difference: ").unwrap_or((row.notes, ""));
    let values = match row.field.form() {
        Form::Boolean | Form::Choice | Form::Text => String::new(),
        _ => format!(" Takes {}.", row.field.expected()),
    };
    let meaning = format!("{}{details}{values}", row.help);
    table_line(&[&keys, &flags_of(row), &default, change, &meaning, difference])
}

fn flags_of(row: &Row) -> String {
    let own = OPTIONS.iter().filter_map(|option| match option.action {
        Action::Set(set, _) if set.key != row.key => None,
        Action::Set(_, ValueSource::Constant(FALSE)) => Some(format!("{} (sets {FALSE})", spellings(option))),
        Action::Set(..) => Some(spellings(option)),
        _ => None,
    });
    let debug = DEBUG_KEYS.iter().position(|&key| key == row.key).map(|level| format!("`-d{level}`"));
    Vec::from_iter(own.chain(debug)).join(", ")
}

/// Such as "`-p`, `--priority PRIORITY`".
fn spellings(option: &CliOption) -> String {
    let long = option.long_names().filter(|name| name.len() > 1).map(|name| format!("--{name}"));
    let names = Vec::from_iter(option.short.map(|short| format!("-{short}")).into_iter().chain(long));
    let value = match option.arity {
        Arity::Nothing => String::new(),
        Arity::Value(placeholder) => format!(" {placeholder}"),
        Arity::OptionalValue(placeholder) => format!("[={placeholder}]"),
    };
    format!("`{}{value}`", names.join("`, `"))
}

fn table_line(cells: &[&str]) -> String {
    assert!(!cells.concat().contains('|'), "{cells:?}");
    format!("| {} |\n", cells.join(" | ")).replace("|  |", "| |")
}

#[test]
fn the_reference_page_is_up_to_date() {
    expect_test::expect_file!["../../../../docs/reference/settings.md"].assert_eq(&page());
}

#[test]
fn every_key_without_effect_says_why() {
    for row in ROWS.iter().filter(|row| row.effect == Effect::Ignored) {
        let group_says = GROUPS.iter().any(|&(group, note)| group == row.group && note.contains("has an effect"));
        assert!(group_says || row.notes.contains(" Difference: "), "{}", row.key);
    }
}

#[test]
fn every_listed_difference_belongs_to_an_option() {
    for (long, _) in DIFFERENCES {
        assert!(OPTIONS.iter().any(|option| option.long == long), "{long}");
    }
}
