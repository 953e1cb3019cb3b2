//! The console's commands, help and parser. The fuzz target includes this file, so it must import no other module.

use weft_config::LogMask;
use weft_mad::{Guid, Lid, NodeType, Priority};
use weft_sm::SweepRequest;

pub(super) const LONGEST_LINE: usize = 1024;
const MAX_PATTERNS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ConsoleCommand {
    /// The command only prints this text.
    Say(String),
    Quit,
    /// Without a value, `LogLevel` and `Priority` show the value in force.
    LogLevel(Option<LogMask>),
    Priority(Option<Priority>),
    Order(SweepRequest),
    Sweep(bool),
    Status,
    StatusLoop,
    CounterStatus,
    ReadCounters,
    DumpConf,
    Version,
    Query(Query),
}

/// A question about the subnet, which only a master can answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Query {
    Lid(Lid),
    PortStatus(Option<NodeType>),
    SwitchBalance { is_verbose: bool, switch: Option<Guid> },
    LidBalance(Option<Guid>),
    PortGuids { file: Option<String>, patterns: Vec<String> },
}

struct Entry {
    syntax: &'static str,
    details: &'static [&'static str],
    /// Parses the words after the command's name. The error is printed above the command's help.
    parse: fn(&[&str]) -> Result<ConsoleCommand, String>,
}

impl Entry {
    fn named(name: &str) -> Option<&'static Self> {
        let name = if name == "pm" { "perfmgr" } else { name };
        ENTRIES.iter().find(|entry| entry.syntax.split([' ', '(']).next() == Some(name))
    }

    fn help(&self) -> String {
        self.details.iter().fold(format!("{}\n", self.syntax), |help, detail| format!("{help}   {detail}\n"))
    }
}

/// As in OpenSM, each command ignores extra words, and its message for a bad value begins as OpenSM's does.
static ENTRIES: [Entry; 19] = [
    Entry {
        syntax: "help [<command>]",
        details: &[],
        parse: |words| {
            let about = |name: &&str| Entry::named(name).map_or_else(|| not_found(name), Entry::help);
            Ok(ConsoleCommand::Say(words.first().map_or_else(overview, about)))
        },
    },
    Entry { syntax: "quit", details: &["Closes a loopback connection."], parse: |_| Ok(ConsoleCommand::Quit) },
    Entry {
        syntax: "loglevel [<log-level>]",
        details: &[
            "Shows what is logged, or sets it until the next reload. The level is a sum of:",
            "0x01 errors, 0x02 info, 0x04 verbose, 0x08 debug, 0x20 frames, 0x40 routing",
        ],
        parse: |words| {
            let mask = |number| u8::try_from(number).ok().map(LogMask::from_bits_retain);
            optional(words, mask, "log level", "; must be between 0 and 0xff").map(ConsoleCommand::LogLevel)
        },
    },
    Entry {
        syntax: "permodlog",
        details: &["Not available."],
        parse: |_| say("weftsm has no log levels for each module; use loglevel"),
    },
    Entry {
        syntax: "priority [<sm-priority>]",
        details: &["Shows this SM's priority, or sets it until the next reload."],
        parse: |words| {
            let priority = |number| (number <= 15).then_some(Priority(number as u8));
            optional(words, priority, "sm-priority", "; must be between 0 and 15").map(ConsoleCommand::Priority)
        },
    },
    Entry {
        syntax: "resweep [heavy|light]",
        details: &["Starts a sweep. A heavy one reads every node, port and cable."],
        parse: |words| match words {
            ["heavy", ..] => Ok(ConsoleCommand::Order(SweepRequest::HeavySweep)),
            ["light", ..] => Ok(ConsoleCommand::Order(SweepRequest::LightSweep)),
            _ => Err("Invalid resweep command".into()),
        },
    },
    Entry {
        syntax: "reroute",
        details: &["Routes every destination afresh, without regard to the routes in use."],
        parse: |_| Ok(ConsoleCommand::Order(SweepRequest::Reroute)),
    },
    Entry {
        syntax: "sweep [on|off]",
        details: &["With off, neither the timer nor a trap starts a sweep."],
        parse: |words| is_on(words, "sweep").map(ConsoleCommand::Sweep),
    },
    Entry {
        syntax: "status [loop]",
        details: &["Shows the state, the counters and the other SMs. With loop, until you type q."],
        parse: |words| match words {
            [] => Ok(ConsoleCommand::Status),
            ["loop", ..] => Ok(ConsoleCommand::StatusLoop),
            _ => Err("Invalid status command".into()),
        },
    },
    Entry {
        syntax: "logflush [on|off]",
        details: &["Always on."],
        parse: |words| match is_on(words, "logflush")? {
            true => Ok(ConsoleCommand::Say(String::new())),
            false => say("weftsm always writes each line of the log at once"),
        },
    },
    Entry {
        syntax: "querylid lid",
        details: &["Shows the port that has this LID."],
        parse: |words| {
            let lid = optional(words, |number| u16::try_from(number).ok().map(Lid), "lid", "")?;
            lid.map(|lid| ConsoleCommand::Query(Query::Lid(lid))).ok_or("no LID specified".into())
        },
    },
    Entry {
        syntax: "portstatus [ca|switch|router]",
        details: &["Counts the ports by state, width and speed, and names those that are disabled or slow."],
        parse: |words| {
            let node_type = words.first().map(|&word| match word {
                "ca" => Ok(NodeType::ChannelAdapter),
                "switch" => Ok(NodeType::Switch),
                "router" => Ok(NodeType::Router),
                _ => Err("Node type not understood"),
            });
            Ok(ConsoleCommand::Query(Query::PortStatus(node_type.transpose()?)))
        },
    },
    Entry {
        syntax: "switchbalance [verbose] [guid]",
        details: &["Shows the switches whose ISLs carry unequal numbers of HCA LIDs. With verbose, all."],
        parse: |words| {
            let rest = words.strip_prefix(&["verbose"]);
            let switch = optional(rest.unwrap_or(words), guid, "guid", "")?;
            Ok(ConsoleCommand::Query(Query::SwitchBalance { is_verbose: rest.is_some(), switch }))
        },
    },
    Entry {
        syntax: "lidbalance [switchguid]",
        details: &["Shows where the LIDs of one port are spread unequally over a switch's ports or neighbours."],
        parse: |words| {
            optional(words, guid, "switchguid", "").map(|switch| ConsoleCommand::Query(Query::LidBalance(switch)))
        },
    },
    Entry {
        syntax: "dump_conf",
        details: &["Shows the settings in force, without the keys."],
        parse: |_| Ok(ConsoleCommand::DumpConf),
    },
    Entry {
        syntax: "update_desc",
        details: &["Reads every node's description again, in a heavy sweep."],
        parse: |_| Ok(ConsoleCommand::Order(SweepRequest::HeavySweep)),
    },
    Entry { syntax: "version", details: &[], parse: |_| Ok(ConsoleCommand::Version) },
    Entry {
        syntax: "perfmgr(pm) [sweep]",
        details: &["Shows the state of the performance manager. With sweep, reads the counters now."],
        parse: |words| match words {
            [] => Ok(ConsoleCommand::CounterStatus),
            ["sweep", ..] => Ok(ConsoleCommand::ReadCounters),
            _ => Err("weftsm lacks this: `weft counters` shows the counters, and the settings decide the rest".into()),
        },
    },
    Entry {
        syntax: "dump_portguid [file filename] regexp1 [regexp2 [regexp3 ...]]",
        details: &["Lists the port GUIDs of the nodes whose names match. Only the local console writes a file."],
        parse: port_guids,
    },
];

/// `None` for an empty line. The error is the text to show.
pub(super) fn parse(line: &[u8]) -> Result<Option<ConsoleCommand>, String> {
    let text = weft_text::decode(line);
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    let Some((name, arguments)) = words.split_first() else { return Ok(None) };
    let entry = Entry::named(name).ok_or_else(|| not_found(name))?;
    (entry.parse)(arguments).map(Some).map_err(|mistake| format!("{mistake}\n{}", entry.help()))
}

/// A web page can make a browser send to any port, with commands in the body of an HTTP request or a TLS greeting.
pub(super) fn is_of_another_protocol(line: &[u8]) -> bool {
    let line = line.trim_ascii().to_ascii_lowercase();
    let last_word = line.rsplit(|&byte| byte == b' ').next().unwrap_or_default();
    let is_binary = line.iter().any(|&byte| byte.is_ascii_control() && byte != b'\t');
    is_binary || last_word.starts_with(b"http/") || line.starts_with(b"host:")
}

fn overview() -> String {
    ENTRIES.iter().fold("Supported commands and syntax:\n".into(), |text, entry| format!("{text}{}\n", entry.syntax))
}

fn not_found(name: &str) -> String {
    format!("{} : Command not found\n\n{}", name.escape_default(), overview())
}

fn say(text: &str) -> Result<ConsoleCommand, String> {
    Ok(ConsoleCommand::Say(format!("{text}\n")))
}

fn is_on(words: &[&str], name: &str) -> Result<bool, String> {
    match words {
        ["on", ..] => Ok(true),
        ["off", ..] => Ok(false),
        _ => Err(format!("Invalid {name} command")),
    }
}

/// The first word, if there is one, as a decimal number, or a hexadecimal one after `0x` or `x`.
fn optional<T>(words: &[&str], check: fn(u64) -> Option<T>, what: &str, advice: &str) -> Result<Option<T>, String> {
    let Some(word) = words.first() else { return Ok(None) };
    let digits = weft_text::strip_hex_prefix(word).or(word.strip_prefix('x'));
    let number = digits.map_or_else(|| word.parse().ok(), |digits| weft_text::parse_digits(digits, 16));
    number.and_then(check).map(Some).ok_or_else(|| format!("Invalid {what} {}{advice}", word.escape_default()))
}

fn guid(number: u64) -> Option<Guid> {
    (number != 0).then_some(Guid(number))
}

fn port_guids(words: &[&str]) -> Result<ConsoleCommand, String> {
    let mut file = None;
    let mut patterns = Vec::new();
    let mut words = words.iter().map(|&word| word.to_owned());
    while let Some(word) = words.next() {
        if word == "file" {
            file = Some(words.next().ok_or("No file name passed")?);
        } else {
            patterns.push(word);
        }
    }
    match patterns.len() {
        0 => Err("No valid expression provided".into()),
        1..=MAX_PATTERNS => Ok(ConsoleCommand::Query(Query::PortGuids { file, patterns })),
        _ => Err(format!("More than {MAX_PATTERNS} expressions")),
    }
}
