//! The console's commands, their help and their parser. The fuzz target includes this file, so it uses no other.

use weft_config::LogMask;
use weft_mad::{Guid, Lid, NodeType, Priority};
use weft_sm::Order;

pub const LONGEST_LINE: usize = 1024;
const MAX_PATTERNS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Nothing to do but to say this.
    Say(String),
    Quit,
    /// Without a value, these two show the one in force.
    LogLevel(Option<LogMask>),
    Priority(Option<Priority>),
    Order(Order),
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
pub enum Query {
    Lid(Lid),
    PortStatus(Option<NodeType>),
    SwitchBalance { is_verbose: bool, switch: Option<Guid> },
    LidBalance(Option<Guid>),
    PortGuids { file: Option<String>, patterns: Vec<String> },
}

struct Entry {
    syntax: &'static str,
    details: &'static [&'static str],
    /// From the words after the name. The error is the line that precedes the help.
    parse: fn(&[&str]) -> Result<Command, String>,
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

/// Like OpenSM, each ignores the words that it has no use for. Its messages for a bad value begin as OpenSM's do.
static ENTRIES: [Entry; 19] = [
    Entry {
        syntax: "help [<command>]",
        details: &[],
        parse: |words| {
            let about = |name: &&str| Entry::named(name).map_or_else(|| not_found(name), Entry::help);
            Ok(Command::Say(words.first().map_or_else(overview, about)))
        },
    },
    Entry { syntax: "quit", details: &["Closes a loopback connection."], parse: |_| Ok(Command::Quit) },
    Entry {
        syntax: "loglevel [<log-level>]",
        details: &[
            "Shows what is logged, or sets it until the next reload. The level is a sum of:",
            "0x01 errors, 0x02 info, 0x04 verbose, 0x08 debug, 0x20 frames, 0x40 routing",
        ],
        parse: |words| {
            let mask = |number| u8::try_from(number).ok().map(LogMask::from_bits_retain);
            optional(words, mask, "log level", "; must be between 0 and 0xff").map(Command::LogLevel)
        },
    },
    Entry {
        syntax: "permodlog",
        details: &["Not available."],
        parse: |_| say("weftsm has no log levels for each module; use loglevel"),
    },
    Entry {
        syntax: "priority [<sm-priority>]",
        details: &["Shows this manager's priority, or sets it until the next reload."],
        parse: |words| {
            let priority = |number| (number <= 15).then_some(Priority(number as u8));
            optional(words, priority, "sm-priority", "; must be between 0 and 15").map(Command::Priority)
        },
    },
    Entry {
        syntax: "resweep [heavy|light]",
        details: &["Starts a sweep. A heavy one reads every node, port and cable."],
        parse: |words| match words {
            ["heavy", ..] => Ok(Command::Order(Order::HeavySweep)),
            ["light", ..] => Ok(Command::Order(Order::LightSweep)),
            _ => Err("Invalid resweep command".into()),
        },
    },
    Entry {
        syntax: "reroute",
        details: &["Routes every destination afresh, without regard to the routes in use."],
        parse: |_| Ok(Command::Order(Order::Reroute)),
    },
    Entry {
        syntax: "sweep [on|off]",
        details: &["With off, neither the timer nor a trap starts a sweep."],
        parse: |words| is_on(words, "sweep").map(Command::Sweep),
    },
    Entry {
        syntax: "status [loop]",
        details: &["Shows the state, the counters and the other managers. With loop, until you type q."],
        parse: |words| match words {
            [] => Ok(Command::Status),
            ["loop", ..] => Ok(Command::StatusLoop),
            _ => Err("Invalid status command".into()),
        },
    },
    Entry {
        syntax: "logflush [on|off]",
        details: &["Always on."],
        parse: |words| match is_on(words, "logflush")? {
            true => Ok(Command::Say(String::new())),
            false => say("weftsm always writes each line of the log at once"),
        },
    },
    Entry {
        syntax: "querylid lid",
        details: &["Shows the port that has this LID."],
        parse: |words| {
            let lid = optional(words, |number| u16::try_from(number).ok().map(Lid), "lid", "")?;
            lid.map(|lid| Command::Query(Query::Lid(lid))).ok_or("no LID specified".into())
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
            Ok(Command::Query(Query::PortStatus(node_type.transpose()?)))
        },
    },
    Entry {
        syntax: "switchbalance [verbose] [guid]",
        details: &["Shows the switches whose trunks carry unequal numbers of hosts' LIDs. With verbose, all."],
        parse: |words| {
            let rest = words.strip_prefix(&["verbose"]);
            let switch = optional(rest.unwrap_or(words), guid, "guid", "")?;
            Ok(Command::Query(Query::SwitchBalance { is_verbose: rest.is_some(), switch }))
        },
    },
    Entry {
        syntax: "lidbalance [switchguid]",
        details: &["Shows where the LIDs of one port are spread unequally over a switch's ports or neighbours."],
        parse: |words| optional(words, guid, "switchguid", "").map(|switch| Command::Query(Query::LidBalance(switch))),
    },
    Entry {
        syntax: "dump_conf",
        details: &["Shows the settings in force, without the keys."],
        parse: |_| Ok(Command::DumpConf),
    },
    Entry {
        syntax: "update_desc",
        details: &["Reads every node's description again, in a heavy sweep."],
        parse: |_| Ok(Command::Order(Order::HeavySweep)),
    },
    Entry { syntax: "version", details: &[], parse: |_| Ok(Command::Version) },
    Entry {
        syntax: "perfmgr(pm) [sweep]",
        details: &["Shows the state of the performance manager. With sweep, reads the counters now."],
        parse: |words| match words {
            [] => Ok(Command::CounterStatus),
            ["sweep", ..] => Ok(Command::ReadCounters),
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
pub fn parse(line: &[u8]) -> Result<Option<Command>, String> {
    let text = String::from_utf8_lossy(line);
    let words: Vec<&str> = text.trim_start_matches('\u{feff}').split_ascii_whitespace().collect();
    let Some((name, arguments)) = words.split_first() else { return Ok(None) };
    let entry = Entry::named(name).ok_or_else(|| not_found(name))?;
    (entry.parse)(arguments).map(Some).map_err(|mistake| format!("{mistake}\n{}", entry.help()))
}

/// A web page can make a browser send to any port, with commands in the body of an HTTP request or a TLS greeting.
pub fn is_of_another_protocol(line: &[u8]) -> bool {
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

fn say(text: &str) -> Result<Command, String> {
    Ok(Command::Say(format!("{text}\n")))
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
    let digits = ["0x", "0X", "x"].iter().find_map(|prefix| word.strip_prefix(prefix));
    let number = digits.map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
    number.ok().and_then(check).map(Some).ok_or_else(|| format!("Invalid {what} {}{advice}", word.escape_default()))
}

fn guid(number: u64) -> Option<Guid> {
    (number != 0).then_some(Guid(number))
}

fn port_guids(words: &[&str]) -> Result<Command, String> {
    let (mut file, mut patterns) = (None, Vec::new());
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
        1..=MAX_PATTERNS => Ok(Command::Query(Query::PortGuids { file, patterns })),
        _ => Err(format!("More than {MAX_PATTERNS} expressions")),
    }
}
