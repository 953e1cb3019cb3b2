//! The entries of a frame, and how they are packed: each in postcard's format after its length, in one LZ4 frame.

use std::io::{Read, Write};
use std::sync::Arc;

use lz4_flex::frame::{FrameDecoder, FrameEncoder};
use serde::{Deserialize, Serialize};
use weft_api::event::Event;
use weft_config::SharedPolicy;
use weft_config::tenants::TenantRecord;
use weft_fabric::{NodeId, PortKey, SwitchId, Topology, VirtualPort};
use weft_mad::{Guid, Key, LftBlock, Lid, Lmc, Moment, NodeDescription, NodeInfo, PKey, PortInfo, PortNum, SwitchInfo};
use weft_reports::cabling::LostCableChanges;
use weft_routing::PathSls;
use weft_sa::RegistryRecord;
use weft_subnet::Digest;

use super::apply::FrameError;
use super::summary::Summary;

/// The limits after decompression. The largest entries are the policy, whose files have a lower limit, and the SLs.
const MAX_ENTRY_BYTES: u64 = 128 << 20;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// A frame has its entries in this order.
#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    RemovedNode(Guid),
    Node(Box<NodeEntry>),
    /// The LFTs are now those of the topology's switches, up to this LID.
    LftTop(Lid),
    LftCells(u16, Vec<(SwitchId, LftBlock)>),
    PathSls(PathSls),
    Policy(SharedPolicy, Option<Digest>),
    Tenant(Arc<TenantRecord>),
    /// With the master's time, by which the summary's times are converted.
    Summary(Box<Summary>, Moment),
    Lids(Vec<(Guid, Option<(Lid, Lmc)>)>),
    LostCables(LostCableChanges),
    Events(Vec<Arc<Event>>),
    PendingEvents(Arc<Vec<Event>>),
    /// The records that follow replace the whole registry.
    NewRegistry,
    Records(Vec<RegistryRecord>),
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct NodeEntry {
    pub info: NodeInfo,
    pub description: NodeDescription,
    pub mapped_name: Option<NodeDescription>,
    pub switch_info: SwitchInfo,
    /// Indexed by port number.
    pub ports: Vec<PortEntry>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct PortEntry {
    pub guid: Guid,
    pub info: PortInfo,
    pub pkeys: Arc<[PKey]>,
    pub vports: Arc<[VirtualPort]>,
    pub peer: Option<PortKey>,
}

impl NodeEntry {
    pub(super) fn of(topology: &Topology, id: NodeId) -> Self {
        let node = topology.node(id);
        let port = |number| {
            let at = id.port(PortNum(number));
            let port = topology.port(at);
            let peer = topology.peer(at).map(|far| PortKey::of(topology, far));
            let info = *{ port.info }.set_m_key(Key::NONE);
            PortEntry { guid: port.guid, info, pkeys: port.pkeys.clone(), vports: port.vports.clone(), peer }
        };
        Self {
            info: node.info,
            description: node.description,
            mapped_name: node.mapped_name,
            switch_info: node.switch_info,
            ports: (0..=node.info.port_count()).map(port).collect(),
        }
    }
}

/// Starts its encoder with the first entry, since most polls find none.
#[derive(Default)]
pub(super) struct EntryWriter(Option<FrameEncoder<Vec<u8>>>);

impl EntryWriter {
    pub(super) fn push(&mut self, entry: &Entry) {
        let bytes = postcard::to_stdvec(entry).expect("every entry has a serialized form");
        let encoder = self.0.get_or_insert_with(|| FrameEncoder::new(Vec::new()));
        let written = encoder.write_all(&(bytes.len() as u32).to_be_bytes()).and_then(|()| encoder.write_all(&bytes));
        written.expect("a write to memory cannot fail");
    }

    /// `None` if there are no entries.
    pub(super) fn finish(self) -> Option<Vec<u8>> {
        self.0.map(|encoder| encoder.finish().expect("a write to memory cannot fail"))
    }
}

pub(super) fn read_entries(
    frame: &[u8],
    mut take: impl FnMut(Entry) -> Result<(), FrameError>,
) -> Result<(), FrameError> {
    let mut reader = FrameDecoder::new(frame).take(MAX_UNPACKED_BYTES);
    let mut bytes = Vec::new();
    let mut read = |bytes: &mut Vec<u8>, count| {
        bytes.clear();
        reader.by_ref().take(count).read_to_end(bytes).map_err(|_| FrameError::Malformed)?;
        if reader.limit() == 0 { Err(FrameError::TooLarge) } else { Ok(()) }
    };
    loop {
        read(&mut bytes, 4)?;
        let length = match bytes[..] {
            [] => return Ok(()),
            [a, b, c, d] => u64::from(u32::from_be_bytes([a, b, c, d])),
            _ => return Err(FrameError::Malformed),
        };
        if length > MAX_ENTRY_BYTES {
            return Err(FrameError::TooLarge);
        }
        read(&mut bytes, length)?;
        take(postcard::from_bytes(&bytes).map_err(|_| FrameError::Malformed)?)?;
    }
}
