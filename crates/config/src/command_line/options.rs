//! Every option: the flags in the table of settings, and the few that have no key. Builds clap's command.

use std::sync::LazyLock;

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, Command};

use crate::settings::{Effect, FILE, ROWS, Row, ValueSource};

#[derive(Clone, Copy)]
pub(super) enum Action {
    Set(&'static Row, ValueSource),
    Config,
    CreateConfig,
    Once,
    Pidfile,
    Simulate,
    Verbose,
    LogEverything,
    Debug,
    Help,
    Version,
}

/// Whether an option has a value, and its placeholder in the help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arity {
    Nothing,
    Value(&'static str),
    /// The value must follow an `=`.
    OptionalValue(&'static str),
}

pub(super) struct CliOption {
    pub(super) short: Option<char>,
    pub(super) long: &'static str,
    alias: Option<&'static str>,
    pub(super) arity: Arity,
    pub(super) action: Action,
    /// False for the options that OpenSM lacks, which would otherwise make its abbreviations ambiguous.
    pub(super) abbreviates: bool,
    heading: &'static str,
    pub(super) help: &'static str,
}

impl CliOption {
    fn general(short: Option<char>, long: &'static str, arity: Arity, action: Action, help: &'static str) -> Self {
        Self { short, long, alias: None, arity, action, abbreviates: true, heading: "General", help }
    }

    fn of_row(row: &'static Row) -> Option<Self> {
        let flag = row.flag?;
        let arity = match flag.source {
            ValueSource::Constant(_) => Arity::Nothing,
            ValueSource::Argument { placeholder, .. } => Arity::Value(placeholder),
        };
        Some(Self {
            alias: flag.alias,
            abbreviates: !flag.is_weftsm_only,
            heading: if row.effect == Effect::Active { row.group } else { IGNORED_HEADING },
            ..Self::general(flag.short, flag.long, arity, Action::Set(row, flag.source), flag.help.unwrap_or(row.help))
        })
    }

    pub(super) fn long_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.long].into_iter().chain(self.alias)
    }

    /// The option as messages name it.
    pub(super) fn name(&self) -> String {
        match self.short {
            Some(short) if self.long.len() == 1 => format!("-{short}"),
            Some(short) => format!("-{short} (--{})", self.long),
            None => format!("--{}", self.long),
        }
    }

    /// The valid values, in words that can follow "expected".
    pub(super) fn expected(&self) -> String {
        match self.action {
            Action::Debug => DEBUG_CHOICES.to_owned(),
            Action::Set(row, _) if self.arity != Arity::Value(FILE) => row.field.expected(),
            _ => "the path of a file".to_owned(),
        }
    }

    fn to_arg(&self) -> Arg {
        let arg = Arg::new(self.long).short(self.short).long(self.long).visible_aliases(self.alias);
        let arg = arg.help(self.help).help_heading(self.heading);
        // Options without a value get an empty one: clap records the position of every value, but only the last
        // position of a plain flag.
        let repeatable = |arg: Arg| arg.action(ArgAction::Append).value_parser(ValueParser::os_string());
        match (self.action, self.arity) {
            (Action::Help, _) => arg.action(ArgAction::Help),
            (Action::Version, _) => arg.action(ArgAction::Version),
            (_, Arity::Nothing) => repeatable(arg).num_args(0).default_missing_value(""),
            (_, Arity::Value(placeholder)) => repeatable(arg).value_name(placeholder),
            (_, Arity::OptionalValue(placeholder)) => {
                repeatable(arg).value_name(placeholder).num_args(0..=1).require_equals(true).default_missing_value("")
            }
        }
    }
}

const IGNORED_HEADING: &str = "Accepted, but without effect";

/// The setting that `-d0`, `-d1` and so on turn on.
pub(super) const DEBUG_KEYS: [&str; 4] = ["ignore_other_sm", "single_thread", "force_log_flush", "disable_multicast"];
const DEBUG_CHOICES: &str = "0 (ignore other SMs), 1 (single thread), 2 (flush the log) or 3 (no multicast)";

pub(super) static OPTIONS: LazyLock<Vec<CliOption>> = LazyLock::new(|| {
    use Action::*;
    use Arity::*;
    let option = CliOption::general;
    let simulate = "Run on a simulated fabric: the built-in demo, or the output of ibnetdiscover in FILE.";
    let config = "Read this opensm.conf or .yaml file, in place of the opensm.conf in /etc/opensm or /etc/rdma.";
    let debug = "0 ignores other SMs, 1 uses no worker threads, 2 flushes the log and 3 refuses multicast.";
    let mut options = vec![
        option(Some('F'), "config", Value(FILE), Config, config),
        option(
            Some('c'),
            "create-config",
            Value(FILE),
            CreateConfig,
            "Write the settings to FILE, as YAML if it is a .yaml, and exit.",
        ),
        option(Some('o'), "once", Nothing, Once, "Bring the subnet up once and exit."),
        option(None, "pidfile", Value(FILE), Pidfile, "Write the process ID to FILE."),
        CliOption { abbreviates: false, ..option(None, "simulate", OptionalValue(FILE), Simulate, simulate) },
        option(Some('v'), "verbose", Nothing, Verbose, "Log one level more. May be repeated."),
        option(Some('V'), "V", Nothing, LogEverything, "Log everything."),
        option(Some('d'), "debug", Value("NUMBER"), Debug, debug),
        option(Some('h'), "help", Nothing, Help, "Print this help."),
        option(None, "version", Nothing, Version, "Print the version."),
    ];
    options.extend(ROWS.iter().filter_map(CliOption::of_row));
    options.sort_by_key(|option| option.heading == IGNORED_HEADING);
    options
});

pub(super) fn by_short(short: char) -> Option<&'static CliOption> {
    OPTIONS.iter().find(|option| option.short == Some(short))
}

/// The clap command, which also generates the man page and the shell completions.
pub fn command() -> Command {
    Command::new("weftsm")
        .version(env!("CARGO_PKG_VERSION"))
        .about("An InfiniBand subnet manager that takes OpenSM's options and files.")
        .after_help(
            "Flags override opensm.conf. A long option also works with one dash and, if OpenSM has it too, as any \
             unique prefix. -u with no file after it means -R updn.",
        )
        .no_binary_name(true)
        .disable_help_flag(true)
        .disable_version_flag(true)
        .max_term_width(120)
        .args(OPTIONS.iter().map(CliOption::to_arg))
}
