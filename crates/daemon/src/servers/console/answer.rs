//! Runs a console command, and writes its answer.

use std::io::{self, Write};

use weft_config::{LogMask, Settings};
use weft_text::escape;

use super::command::{ConsoleCommand, Query};
use super::{Access, balance, nodes, perfmgr, port_status, status};
use crate::handle::{Adjustment, Handle, Requester, Unanswered};
use crate::program_name::VERSION_AS_OPENSM;
use crate::view::View;

pub(super) fn answer(out: &mut impl Write, command: ConsoleCommand, access: Access, daemon: &Handle) -> io::Result<()> {
    obey(out, command, access, daemon).unwrap_or_else(|cause| writeln!(out, "Not done: {cause}"))
}

fn obey(
    out: &mut impl Write,
    command: ConsoleCommand,
    access: Access,
    daemon: &Handle,
) -> Result<io::Result<()>, Unanswered> {
    Ok(match command {
        ConsoleCommand::Say(text) => write!(out, "{text}"),
        ConsoleCommand::Quit => writeln!(out, "quit does not close the local console; Ctrl-C stops the SM"),
        ConsoleCommand::LogLevel(None) => {
            let mask = daemon.view()?.state.configuration.settings.log_flags | LogMask::SYSTEM;
            writeln!(out, "Current log level is {:#x}", mask.bits())
        }
        ConsoleCommand::LogLevel(Some(mask)) => {
            daemon.adjust(Adjustment::LogMask(mask), Requester::Console)?;
            writeln!(out, "Setting log level to {:#x}", mask.bits())
        }
        ConsoleCommand::Priority(None) => {
            writeln!(out, "Current sm-priority is {}", daemon.view()?.state.configuration.settings.sm_priority)
        }
        ConsoleCommand::Priority(Some(priority)) => {
            daemon.adjust(Adjustment::Priority(priority), Requester::Console)?;
            writeln!(out, "Setting sm-priority to {priority}")
        }
        ConsoleCommand::Order(order) => daemon.order(order, Requester::Console).map(Ok)?,
        ConsoleCommand::Sweep(is_on) => daemon.adjust(Adjustment::Sweeping(is_on), Requester::Console).map(Ok)?,
        ConsoleCommand::Status => status::write(out, &daemon.view()?),
        ConsoleCommand::StatusLoop => {
            let view = daemon.view()?;
            writeln!(out, "Looping on status command...").and_then(|()| status::write(out, &view))
        }
        ConsoleCommand::CounterStatus => perfmgr::write_status(out, &daemon.view()?),
        ConsoleCommand::ReadCounters => perfmgr::sweep(out, &daemon.view()?),
        ConsoleCommand::DumpConf => write_settings(out, &daemon.view()?.state.configuration.settings),
        ConsoleCommand::Version => writeln!(out, "{VERSION_AS_OPENSM}"),
        ConsoleCommand::Query(Query::PortGuids { file: Some(_), .. }) if access == Access::Loopback => {
            writeln!(out, "The loopback console has no login, so it writes no file; leave out `file` and its name")
        }
        ConsoleCommand::Query(query) => look_up(out, query, &daemon.view()?),
    })
}

fn look_up(out: &mut impl Write, query: Query, view: &View) -> io::Result<()> {
    let Some(subnet) = &view.observer.snapshot() else {
        return writeln!(out, "Subnet is not ready yet: only a master that has routed it can tell");
    };
    match query {
        Query::Lid(lid) => nodes::write_port(out, subnet, lid),
        Query::PortStatus(node_type) => port_status::write(out, subnet, node_type),
        Query::SwitchBalance { is_verbose, switch } => balance::write_isls(out, subnet, switch, is_verbose),
        Query::LidBalance(switch) => balance::write_lids(out, subnet, switch),
        Query::PortGuids { file, patterns } => nodes::write_port_guids(out, subnet, &patterns, file.as_deref()),
    }
}

fn write_settings(out: &mut impl Write, settings: &Settings) -> io::Result<()> {
    settings.to_conf().lines().try_for_each(|line| match line.split(' ').next() {
        // A plugin's options can hold the password of its database.
        Some(key) if key.ends_with("_key") || key == "event_plugin_options" => writeln!(out, "# {key} is not shown"),
        _ => writeln!(out, "{}", escape(line)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_setting_of_the_type_key_is_shown() {
        let settings = Settings::default().with_defaults();
        let mut out = Vec::new();
        write_settings(&mut out, &settings).unwrap();
        let shown = String::from_utf8(out).unwrap();
        let fields = format!("{settings:#?}");
        let fields = fields.replace("Some(\n        Key(", "Key(");
        let keys: Vec<_> = fields.lines().filter_map(|line| Some(line.trim().split_once(": Key(")?.0)).collect();
        assert!(keys.contains(&"m_key"), "{fields}");
        for key in keys {
            assert!(!shown.contains(&format!("\n{key} ")), "{key}");
        }
    }
}
