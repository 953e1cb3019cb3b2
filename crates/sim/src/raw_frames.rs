//! The frames between a raw HCA and its driver in a real kernel. `tests/kernel/softhca/frames.h` is the driver's side.
//!
//! A frame is a header of 64 bytes and a payload. All numbers are big-endian.

use weft_mad::{CapabilityMask, Gid, Guid, Lid, NodeDescription, PKey, PortInfo, PortNum, Sl};

use crate::packet::{GlobalRouteHeader, Headers, Mad, padded};

const HEADER_SIZE: usize = 64;
/// The payload is at most the largest MTU.
pub(crate) const MAX_FRAME_SIZE: usize = HEADER_SIZE + 4096;
/// The most slots of the P_Key and GUID tables that a driver is shown.
const PKEY_SLOTS: usize = 128;
const GUID_SLOTS: usize = 32;

const DATAGRAM: u8 = 1;
const LOCAL_MAD: u8 = 2;
const PORT: u8 = 3;
const LOADED: u8 = 4;
const UNLOADED: u8 = 5;
const CAPABILITIES: u8 = 6;
const DESCRIPTION: u8 = 7;

/// The GRH's version, its NextHeader for an InfiniBand transport header, and a hop limit within the subnet.
const GRH_VERSION: u32 = 6;
const GRH_NEXT_HEADER: u8 = 0x1b;
const GRH_HOP_LIMIT: u8 = 1;
/// The bytes of BTH, DETH and ICRC, which the GRH's payload length includes.
const TRANSPORT_OVERHEAD: usize = 24;

/// An unreliable datagram of any QP, MADs included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Datagram {
    pub headers: Headers,
    pub source_queue_pair: u32,
    pub q_key: u32,
    pub payload: Vec<u8>,
}

/// After anything but a `Send`, the driver waits for [`ToDriver::Answer`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FromDriver {
    Send(PortNum, Datagram),
    /// A request to the port's own SMA or PMA.
    LocalRequest(PortNum, Box<Mad>),
    Loaded,
    Unloaded,
    Capabilities {
        port: PortNum,
        set: CapabilityMask,
        clear: CapabilityMask,
    },
    Description(NodeDescription),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ToDriver {
    Receive {
        port: PortNum,
        pkey_index: u16,
        datagram: Datagram,
    },
    /// Has the response to a local request, unless the agent stays silent.
    Answer(Option<Box<Mad>>),
    Port(Box<PortView>, Vec<PortEvent>),
}

/// All that a driver knows of a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PortView {
    pub number: PortNum,
    pub info: PortInfo,
    pub node_guid: Guid,
    pub description: NodeDescription,
    pub port_count: u8,
    /// Both tables have all their slots.
    pub pkeys: Vec<PKey>,
    pub guids: Vec<Guid>,
}

/// The values are those of Linux's `ib_event_type`. SM_CHANGE is missing, since mlx4 and mlx5 never raise it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortEvent {
    Active = 9,
    Error = 10,
    LidChange = 11,
    PKeyChange = 12,
    ClientReregister = 17,
    GidChange = 18,
}

impl FromDriver {
    /// `None` if the frame is malformed.
    pub(crate) fn decode(frame: &[u8]) -> Option<Self> {
        let (header, payload) = frame.split_first_chunk::<HEADER_SIZE>()?;
        let port = PortNum(header[1]);
        let mask = |at| Some(CapabilityMask::from_bits_retain(u32::from_be_bytes(*payload.get(at..)?.first_chunk()?)));
        Some(match header[0] {
            DATAGRAM => Self::Send(port, Datagram::decode(header, payload)),
            LOCAL_MAD => Self::LocalRequest(port, Box::new(padded(payload))),
            LOADED => Self::Loaded,
            UNLOADED => Self::Unloaded,
            CAPABILITIES => Self::Capabilities { port, set: mask(0)?, clear: mask(4)? },
            DESCRIPTION => Self::Description(NodeDescription(payload.try_into().ok()?)),
            _ => return None,
        })
    }
}

impl Datagram {
    fn decode(header: &[u8; HEADER_SIZE], payload: &[u8]) -> Self {
        fn field<const N: usize>(header: &[u8; HEADER_SIZE], at: usize) -> [u8; N] {
            std::array::from_fn(|index| header[at + index])
        }
        let short = |at| u16::from_be_bytes(field(header, at));
        let word = |at| u32::from_be_bytes(field(header, at));
        let global = (header[3] != 0).then(|| GlobalRouteHeader {
            traffic_class: (word(24) >> 20) as u8,
            flow_label: word(24) & 0xf_ffff,
            source: Gid(field(header, 32)),
            destination: Gid(field(header, 48)),
        });
        let headers = Headers {
            service_level: Sl(header[2] & 0xf),
            source: Lid(short(4)),
            destination: Lid(short(6)),
            pkey: PKey(short(8)),
            queue_pair_number: word(16),
            global,
            payload_size: payload.len(),
        };
        Self { headers, source_queue_pair: word(12), q_key: word(20), payload: payload.to_vec() }
    }

    fn encode(&self, port: PortNum, pkey_index: u16) -> Vec<u8> {
        let Headers { source, destination, queue_pair_number, service_level, pkey, global, .. } = self.headers;
        let mut frame = vec![DATAGRAM, port.0, service_level.0, global.is_some().into()];
        frame.extend([source.0, destination.0, pkey.0, pkey_index].map(u16::to_be_bytes).as_flattened());
        frame.extend([self.source_queue_pair, queue_pair_number, self.q_key].map(u32::to_be_bytes).as_flattened());
        if let Some(GlobalRouteHeader { source, destination, traffic_class, flow_label }) = global {
            frame.extend((GRH_VERSION << 28 | u32::from(traffic_class) << 20 | flow_label).to_be_bytes());
            frame.extend(((self.payload.len().next_multiple_of(4) + TRANSPORT_OVERHEAD) as u16).to_be_bytes());
            frame.extend([GRH_NEXT_HEADER, GRH_HOP_LIMIT]);
            frame.extend([source.0, destination.0].as_flattened());
        }
        with_payload(frame, &self.payload)
    }
}

impl ToDriver {
    pub(crate) fn encode(&self) -> Vec<u8> {
        match self {
            Self::Receive { port, pkey_index, datagram } => datagram.encode(*port, *pkey_index),
            Self::Answer(mad) => with_payload(vec![LOCAL_MAD], mad.as_ref().map_or(&[], |mad| &mad[..])),
            Self::Port(view, events) => with_payload(vec![PORT, view.number.0], &view.encode(events)),
        }
    }
}

impl PortView {
    fn encode(&self, events: &[PortEvent]) -> Vec<u8> {
        let mut bytes = [self.info.0, self.description.0].concat();
        bytes.extend(self.node_guid.0.to_be_bytes());
        bytes.extend(events.iter().fold(0_u32, |bits, &event| bits | 1 << event as u32).to_be_bytes());
        let counts = [self.pkeys.len().min(PKEY_SLOTS), self.guids.len().min(GUID_SLOTS)];
        bytes.extend([self.port_count, counts[0] as u8, counts[1] as u8, 0]);
        bytes.extend((0..GUID_SLOTS).flat_map(|slot| self.guids.get(slot).map_or(0, |it| it.0).to_be_bytes()));
        bytes.extend((0..PKEY_SLOTS).flat_map(|slot| self.pkeys.get(slot).map_or(0, |it| it.0).to_be_bytes()));
        bytes
    }
}

fn with_payload(mut header: Vec<u8>, payload: &[u8]) -> Vec<u8> {
    header.resize(HEADER_SIZE, 0);
    header.extend(payload);
    header
}
