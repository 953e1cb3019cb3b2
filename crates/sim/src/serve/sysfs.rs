//! Each host's `/sys/class` and `/dev/infiniband`, as real files that are refreshed before every access. The preload
//! library then only has to rewrite paths, and libc's own functions do the rest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use weft_mad::transport::LocalPort;
use weft_mad::{Gid, Guid, LinkRate, NodeDescription, NodeInfo, NodeType, PKey, PhysicalState, PortInfo, PortState};
use weft_sim_protocol::{Host, MARKER_FILE};

use super::{abi, visible_ports};
use crate::Simulator;

/// A tree has a file for each P_Key slot, so only the most recently used trees are kept.
const MAX_TREES: usize = 128;
const DEVICES: &str = "sys/class/infiniband";
const DEVICE_FILES: &str = "sys/class/infiniband_mad";

/// File contents by path, relative to the root.
type Files = BTreeMap<String, Vec<u8>>;

pub(crate) struct Sysfs {
    folder: PathBuf,
    trees: BTreeMap<Host, Tree>,
    accesses: u64,
}

struct Tree {
    ports: Vec<PortView>,
    last_access: u64,
}

/// The values from which a port's files are rendered.
#[derive(PartialEq)]
struct PortView {
    node: NodeInfo,
    description: NodeDescription,
    local: LocalPort,
    info: PortInfo,
    pkeys: Vec<PKey>,
    guids: Vec<Guid>,
}

impl Sysfs {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder, trees: BTreeMap::new(), accesses: 0 }
    }

    /// Returns the folder that stands for the host's `/`.
    pub(crate) fn refresh(&mut self, simulator: &Simulator, host: Host) -> io::Result<PathBuf> {
        let root = self.root(host);
        let ports = view(simulator, host);
        // Remove the tree's entry first: after an error its files are unknown, and the next access starts afresh.
        let old = self.trees.remove(&host).map(|tree| tree.ports);
        match old {
            Some(old) if old == ports => {}
            Some(old) if old.len() == ports.len() => write_changes(&root, &render(&old), &render(&ports))?,
            _ => {
                _ = fs::remove_dir_all(&root);
                fs::create_dir_all(root.join(DEVICES))?;
                write_changes(&root, &Files::new(), &render(&ports))?;
            }
        }
        self.accesses += 1;
        self.trees.insert(host, Tree { ports, last_access: self.accesses });
        if self.trees.len() > MAX_TREES
            && let Some((&oldest, _)) = self.trees.iter().min_by_key(|(_, tree)| tree.last_access)
        {
            self.trees.remove(&oldest);
            _ = fs::remove_dir_all(self.root(oldest));
        }
        Ok(root)
    }

    fn root(&self, host: Host) -> PathBuf {
        self.folder.join(host.to_string())
    }
}

fn view(simulator: &Simulator, host: Host) -> Vec<PortView> {
    let topology = simulator.topology();
    let ports = visible_ports(simulator, host).into_iter().map(|(port, local)| PortView {
        node: topology.node(port.node).info,
        description: topology.node(port.node).description,
        local,
        info: topology.port(port).info,
        pkeys: simulator.pkeys(port),
        guids: simulator.guids(port),
    });
    ports.collect()
}

fn write_changes(root: &Path, old: &Files, new: &Files) -> io::Result<()> {
    let draft = root.join("draft");
    for (name, content) in new.iter().filter(|&(name, content)| old.get(name) != Some(content)) {
        let path = root.join(name);
        if old.contains_key(name) {
            // Replace the file atomically, because a program may be reading it.
            fs::write(&draft, content)?;
            fs::rename(&draft, path)?;
        } else if fs::write(&path, content).is_err() {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(path, content)?;
        }
    }
    Ok(())
}

fn render(ports: &[PortView]) -> Files {
    let mut files = Files::new();
    let mut add = |name: String, line: &[u8]| _ = files.insert(name, [line, b"\n"].concat());
    add(MARKER_FILE.trim_start_matches('/').to_owned(), b"weft sim");
    add(format!("{DEVICE_FILES}/abi_version"), abi::VERSION.to_string().as_bytes());
    for (index, port) in ports.iter().enumerate() {
        let LocalPort { device, number, .. } = &port.local;
        add(format!("{DEVICES}/{device}/node_desc"), port.description.bytes());
        for (name, value) in device_attributes(&port.node) {
            add(format!("{DEVICES}/{device}/{name}"), value.as_bytes());
        }
        for (name, value) in port_attributes(port) {
            add(format!("{DEVICES}/{device}/ports/{number}/{name}"), value.as_bytes());
        }
        for kind in ["umad"].into_iter().chain(port.local.has_smi.then_some("issm")) {
            add(format!("{DEVICE_FILES}/{kind}{index}/ibdev"), device.as_bytes());
            add(format!("{DEVICE_FILES}/{kind}{index}/port"), number.to_string().as_bytes());
            // This file only appears in listings. The server handles an `open` of it.
            add(format!("dev/infiniband/{kind}{index}"), b"");
        }
    }
    files
}

fn device_attributes(node: &NodeInfo) -> [(&'static str, String); 7] {
    let kind = match node.node_type() {
        NodeType::ChannelAdapter => "CA",
        NodeType::Switch => "switch",
        NodeType::Router => "router",
        NodeType::Other(_) => "<unknown>",
    };
    [
        ("node_type", format!("{}: {kind}", node.node_type().code())),
        ("node_guid", in_groups(&node.node_guid().0.to_be_bytes())),
        ("sys_image_guid", in_groups(&node.system_image_guid().0.to_be_bytes())),
        ("hca_type", "simulated".to_owned()),
        ("board_id", "simulated".to_owned()),
        ("fw_ver", env!("CARGO_PKG_VERSION").to_owned()),
        ("hw_rev", format!("{:#x}", node.revision())),
    ]
}

fn port_attributes(port: &PortView) -> impl Iterator<Item = (String, String)> {
    let info = &port.info;
    let single = [
        ("lid", format!("{:#x}", info.lid().0)),
        ("lid_mask_count", info.lmc().to_string()),
        ("sm_lid", format!("{:#x}", info.master_sm_lid().0)),
        ("sm_sl", info.master_sm_sl().to_string()),
        ("state", state(info.state())),
        ("phys_state", physical_state(info.physical_state())),
        ("rate", rate(info.rate(info))),
        ("cap_mask", format!("{:#010x}", info.capabilities().bits())),
        ("link_layer", "InfiniBand".to_owned()),
    ];
    let pkeys = (0..port.node.partition_cap().into())
        .map(|index: usize| (format!("pkeys/{index}"), port.pkeys.get(index).copied().unwrap_or_default().to_string()));
    let gids = (0..info.guid_cap().max(1).into()).map(|index: usize| {
        let gid = Gid::new(info.subnet_prefix(), port.guids.get(index).copied().unwrap_or_default());
        (format!("gids/{index}"), in_groups(&gid.0))
    });
    single.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(pkeys).chain(gids)
}

/// `0002:c903:0001:0203`
fn in_groups(bytes: &[u8]) -> String {
    let groups = bytes.as_chunks().0.iter().map(|&pair| format!("{:04x}", u16::from_be_bytes(pair)));
    groups.collect::<Vec<_>>().join(":")
}

fn state(state: PortState) -> String {
    format!("{}: {}", state.code(), state.to_string().to_uppercase())
}

fn physical_state(state: PhysicalState) -> String {
    format!("{}: {state}", state.code())
}

/// `200 Gb/sec (4X HDR)`
fn rate(rate: LinkRate) -> String {
    let gigabits = f64::from(rate.megabits()) / 1000.0;
    format!("{gigabits} Gb/sec ({}X {})", rate.width.lanes().unwrap_or(1), rate.speed.name())
}
