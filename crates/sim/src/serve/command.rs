//! The operator's commands to a running server. On the socket, a command is NUL-separated words.

use std::time::Duration;

use weft_fabric::{NodeId, PortRef};
use weft_mad::pm::Counter;
use weft_mad::{Guid, LinkRate, VPortIndex};

use super::{names, vports};
use crate::{Behaviour, Faults, Simulator};

/// A fault to inject, or its repair. Nodes are named as the operator typed them.
#[derive(Clone, Debug, PartialEq)]
pub enum FaultCommand {
    /// `NAME:PORT`, or `NAME` for all of the node's cables.
    Unplug(String),
    Plug(String),
    /// Pulls the cable's plug from one `NAME:PORT`, and puts it into another.
    Move {
        from: String,
        to: String,
    },
    Rate {
        target: String,
        rate: LinkRate,
    },
    Replace(String),
    PowerOff(String),
    PowerOn(String),
    Reboot(String),
    Mute(String),
    Unmute(String),
    Busy {
        name: String,
        milliseconds: u32,
    },
    /// Adds to a counter of `NAME:PORT`, or of every port of `NAME`.
    Count {
        target: String,
        counter: Counter,
        events: u64,
    },
    /// The probability, from 0 to 1, that a MAD is lost.
    Loss(f64),
    /// Without a GUID, the virtual port gets one that follows from its place.
    AddVPort {
        target: String,
        index: VPortIndex,
        guid: Option<Guid>,
    },
    /// Adds `count` virtual ports to each port of the target, or else of every HCA.
    AddVPorts {
        target: Option<String>,
        count: u16,
    },
    RemoveVPort {
        target: String,
        index: VPortIndex,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Command {
    /// The reply is the `Host`, as text.
    Locate {
        name: String,
        port: Option<u8>,
    },
    Show,
    Inject(FaultCommand),
}

impl Command {
    pub(crate) fn encode(&self) -> Vec<u8> {
        match self {
            Self::Locate { name, port: None } => format!("locate\0{name}"),
            Self::Locate { name, port: Some(port) } => format!("locate\0{name}\0{port}"),
            Self::Show => "show".to_owned(),
            Self::Inject(FaultCommand::Unplug(target)) => format!("unplug\0{target}"),
            Self::Inject(FaultCommand::Plug(target)) => format!("plug\0{target}"),
            Self::Inject(FaultCommand::Move { from, to }) => format!("move\0{from}\0{to}"),
            Self::Inject(FaultCommand::Rate { target, rate }) => format!("rate\0{rate}\0{target}"),
            Self::Inject(FaultCommand::Replace(name)) => format!("replace\0{name}"),
            Self::Inject(FaultCommand::PowerOff(name)) => format!("power-off\0{name}"),
            Self::Inject(FaultCommand::PowerOn(name)) => format!("power-on\0{name}"),
            Self::Inject(FaultCommand::Reboot(name)) => format!("reboot\0{name}"),
            Self::Inject(FaultCommand::Mute(name)) => format!("mute\0{name}"),
            Self::Inject(FaultCommand::Unmute(name)) => format!("unmute\0{name}"),
            Self::Inject(FaultCommand::Busy { name, milliseconds }) => format!("busy\0{milliseconds}\0{name}"),
            Self::Inject(FaultCommand::Count { target, counter, events }) => {
                format!("count\0{counter}\0{events}\0{target}")
            }
            Self::Inject(FaultCommand::Loss(share)) => format!("loss\0{share}"),
            Self::Inject(FaultCommand::AddVPort { target, index, guid: None }) => {
                format!("add-vport\0{index}\0{target}")
            }
            Self::Inject(FaultCommand::AddVPort { target, index, guid: Some(guid) }) => {
                format!("add-vport\0{index}\0{guid}\0{target}")
            }
            Self::Inject(FaultCommand::AddVPorts { target: None, count }) => format!("add-vports\0{count}"),
            Self::Inject(FaultCommand::AddVPorts { target: Some(target), count }) => {
                format!("add-vports\0{count}\0{target}")
            }
            Self::Inject(FaultCommand::RemoveVPort { target, index }) => format!("remove-vport\0{index}\0{target}"),
        }
        .into_bytes()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let words: Vec<&str> = str::from_utf8(bytes).ok()?.splitn(4, '\0').collect();
        Some(match words[..] {
            ["locate", name] => Self::Locate { name: name.into(), port: None },
            ["locate", name, port] => Self::Locate { name: name.into(), port: Some(parse_decimal(port)?) },
            ["show"] => Self::Show,
            ["unplug", target] => Self::Inject(FaultCommand::Unplug(target.into())),
            ["plug", target] => Self::Inject(FaultCommand::Plug(target.into())),
            ["move", from, to] => Self::Inject(FaultCommand::Move { from: from.into(), to: to.into() }),
            ["rate", rate, target] => {
                Self::Inject(FaultCommand::Rate { target: target.into(), rate: rate.parse().ok()? })
            }
            ["replace", name] => Self::Inject(FaultCommand::Replace(name.into())),
            ["power-off", name] => Self::Inject(FaultCommand::PowerOff(name.into())),
            ["power-on", name] => Self::Inject(FaultCommand::PowerOn(name.into())),
            ["reboot", name] => Self::Inject(FaultCommand::Reboot(name.into())),
            ["mute", name] => Self::Inject(FaultCommand::Mute(name.into())),
            ["unmute", name] => Self::Inject(FaultCommand::Unmute(name.into())),
            ["busy", milliseconds, name] => {
                Self::Inject(FaultCommand::Busy { name: name.into(), milliseconds: parse_decimal(milliseconds)? })
            }
            ["count", counter, events, target] => Self::Inject(FaultCommand::Count {
                target: target.into(),
                counter: Counter::ALL.into_iter().find(|it| it.to_string() == counter)?,
                events: parse_decimal(events)?,
            }),
            ["loss", share] => Self::Inject(FaultCommand::Loss(share.parse().ok()?)),
            ["add-vport", index, ref guid @ .., target] => Self::Inject(FaultCommand::AddVPort {
                target: target.into(),
                index: VPortIndex(parse_decimal(index)?),
                guid: match guid.first() {
                    Some(guid) => Some(Guid(weft_text::parse_hex(guid)?)),
                    None => None,
                },
            }),
            ["add-vports", count] => {
                Self::Inject(FaultCommand::AddVPorts { target: None, count: parse_decimal(count)? })
            }
            ["add-vports", count, target] => {
                Self::Inject(FaultCommand::AddVPorts { target: Some(target.into()), count: parse_decimal(count)? })
            }
            ["remove-vport", index, target] => Self::Inject(FaultCommand::RemoveVPort {
                target: target.into(),
                index: VPortIndex(parse_decimal(index)?),
            }),
            _ => return None,
        })
    }
}

fn parse_decimal<T: TryFrom<u64>>(word: &str) -> Option<T> {
    weft_text::parse_digits(word, 10)?.try_into().ok()
}

impl FaultCommand {
    /// Returns the node whose device the fault removed, if any.
    pub(super) fn inject(&self, simulator: &mut Simulator) -> Result<Option<NodeId>, String> {
        let node = |name: &str| names::node(simulator.topology(), name);
        match self {
            Self::Unplug(target) => {
                if !change_cables(simulator, target, Simulator::unplug)? {
                    return Err(format!("{target:?} has no cable to pull"));
                }
            }
            Self::Plug(target) => {
                if !change_cables(simulator, target, Simulator::plug)? {
                    return Err(format!("no cable was pulled from {target:?}"));
                }
            }
            Self::Move { from, to } => move_cable(simulator, from, to)?,
            Self::Rate { target, rate } => {
                let mut ports = names::cable_ends(simulator.topology(), target)?;
                ports.retain(|&port| simulator.topology().peer(port).is_some());
                if ports.is_empty() {
                    return Err(format!("{target:?} has no cable"));
                }
                for port in ports {
                    simulator.set_link_rate(port, *rate);
                }
            }
            Self::PowerOff(name) | Self::Reboot(name) | Self::Replace(name) => {
                let node = node(name)?;
                match self {
                    Self::Reboot(_) => simulator.reboot(node),
                    Self::Replace(_) => simulator.replace(node),
                    _ => simulator.power_off(node),
                }
                return Ok(Some(node));
            }
            Self::PowerOn(name) => simulator.power_on(node(name)?),
            Self::Mute(name) => simulator.set_behaviour(node(name)?, Behaviour::Silent),
            Self::Unmute(name) => simulator.set_behaviour(node(name)?, Behaviour::Normal),
            Self::Busy { name, milliseconds } => {
                simulator.set_busy(node(name)?, Duration::from_millis((*milliseconds).into()))
            }
            Self::Count { target, counter, events } => {
                for port in names::cable_ends(simulator.topology(), target)? {
                    simulator.count(port, *counter, *events);
                }
            }
            Self::Loss(share) => simulator.set_faults(Faults { loss: *share, ..Faults::default() }),
            Self::AddVPort { target, index, guid } => vports::add(simulator, target, *index, *guid)?,
            Self::AddVPorts { target, count } => vports::add_many(simulator, target.as_deref(), *count)?,
            Self::RemoveVPort { target, index } => vports::remove(simulator, target, *index)?,
        }
        Ok(None)
    }
}

/// Returns whether any cable was plugged or pulled.
fn change_cables(simulator: &mut Simulator, target: &str, change: fn(&mut Simulator, PortRef)) -> Result<bool, String> {
    let mut has_changed = false;
    for port in names::cable_ends(simulator.topology(), target)? {
        let before = simulator.topology().peer(port);
        change(simulator, port);
        has_changed |= simulator.topology().peer(port) != before;
    }
    Ok(has_changed)
}

fn move_cable(simulator: &mut Simulator, from: &str, to: &str) -> Result<(), String> {
    let topology = simulator.topology();
    let far =
        topology.peer(names::only_port(topology, from)?).ok_or_else(|| format!("{from:?} has no cable to move"))?;
    let free_port = names::only_port(topology, to)?;
    if topology.peer(free_port).is_some() {
        return Err(format!("{to:?} has a cable already"));
    }
    simulator.connect(far, free_port);
    Ok(())
}
