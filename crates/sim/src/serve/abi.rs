//! The structures of version 5 of ib_umad's interface, as `rdma/ib_user_mad.h` lays them out.

use std::time::Duration;

use rustix::io::Errno;
use weft_mad::transport::{Address, GlobalRoute, Incoming, Outgoing, QueuePair};
use weft_mad::{Lid, ManagementClass, Sl};

use crate::{AgentId, Registration, Rmpp, UmadRecord};

pub(crate) const VERSION: u32 = 5;
/// `IB_USER_MAD_USER_RMPP`, the only flag of a registration.
const USER_RMPP: u32 = 1;

const REGISTER_AGENT: u8 = 1;
const UNREGISTER_AGENT: u8 = 2;
const ENABLE_PKEY: u8 = 3;
const REGISTER_AGENT2: u8 = 4;

/// The form of `ib_user_mad_hdr` that a descriptor uses. The value is its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeaderForm {
    Old = 56,
    WithPKeyIndex = 64,
}

/// Offsets in the header. From the queue pair to the flow label, numbers are big-endian.
mod at {
    pub(crate) const AGENT: usize = 0;
    pub(crate) const STATUS: usize = 4;
    pub(crate) const TIMEOUT: usize = 8;
    pub(crate) const RETRIES: usize = 12;
    pub(crate) const LENGTH: usize = 16;
    pub(crate) const QUEUE_PAIR: usize = 20;
    pub(crate) const LID: usize = 28;
    pub(crate) const SERVICE_LEVEL: usize = 30;
    pub(crate) const PATH_BITS: usize = 31;
    pub(crate) const GRH_PRESENT: usize = 32;
    pub(crate) const GID_INDEX: usize = 33;
    pub(crate) const HOP_LIMIT: usize = 34;
    pub(crate) const TRAFFIC_CLASS: usize = 35;
    pub(crate) const GID: usize = 36;
    pub(crate) const FLOW_LABEL: usize = 52;
    pub(crate) const PKEY_INDEX: usize = 56;
}

/// Reads zeros beyond the end of `bytes`, so the old header, which has no P_Key index, gives index 0.
fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

fn native_u32(bytes: &[u8], offset: usize) -> u32 {
    u32::from_ne_bytes(field(bytes, offset))
}

impl HeaderForm {
    pub(crate) fn size(self) -> usize {
        self as usize
    }

    pub(crate) fn decode(self, record: &[u8]) -> Option<(AgentId, Outgoing)> {
        let (header, mad) = record.split_at_checked(self.size())?;
        let to = Address {
            lid: Lid(u16::from_be_bytes(field(header, at::LID))),
            queue_pair_number: u32::from_be_bytes(field(header, at::QUEUE_PAIR)),
            service_level: Sl(header[at::SERVICE_LEVEL]),
            path_bits: header[at::PATH_BITS],
            pkey_index: u16::from_ne_bytes(field(header, at::PKEY_INDEX)),
            global_route: (header[at::GRH_PRESENT] != 0).then(|| GlobalRoute {
                remote_gid: field(header, at::GID),
                local_gid_index: header[at::GID_INDEX],
                hop_limit: header[at::HOP_LIMIT],
                traffic_class: header[at::TRAFFIC_CLASS],
                flow_label: u32::from_be_bytes(field(header, at::FLOW_LABEL)),
            }),
        };
        let timeout = Duration::from_millis(native_u32(header, at::TIMEOUT).into());
        let retries = native_u32(header, at::RETRIES).try_into().unwrap_or(u8::MAX);
        Some((AgentId(native_u32(header, at::AGENT)), Outgoing { to, mad: mad.to_vec(), timeout, retries }))
    }

    pub(crate) fn encode(self, record: &UmadRecord) -> Vec<u8> {
        let (status, address, mad) = match &record.incoming {
            Incoming::Mad { from, mad } => (0, *from, mad),
            Incoming::TimedOut { mad } => (Errno::TIMEDOUT.raw_os_error(), record.to.unwrap_or_default(), mad),
        };
        let mut header = [0; Self::WithPKeyIndex as usize];
        let mut put = |offset: usize, bytes: &[u8]| header[offset..][..bytes.len()].copy_from_slice(bytes);
        put(at::AGENT, &record.agent.0.to_ne_bytes());
        put(at::STATUS, &status.to_ne_bytes());
        put(at::LENGTH, &((self.size() + mad.len()) as u32).to_ne_bytes());
        put(at::QUEUE_PAIR, &address.queue_pair_number.to_be_bytes());
        put(at::LID, &address.lid.0.to_be_bytes());
        put(at::SERVICE_LEVEL, &[address.service_level.0, address.path_bits]);
        put(at::PKEY_INDEX, &address.pkey_index.to_ne_bytes());
        if let Some(route) = address.global_route {
            put(at::GRH_PRESENT, &[1, route.local_gid_index, route.hop_limit, route.traffic_class]);
            put(at::GID, &route.remote_gid);
            put(at::FLOW_LABEL, &route.flow_label.to_be_bytes());
        }
        [&header[..self.size()], mad].concat()
    }
}

pub(crate) enum Ioctl {
    /// A first registration switches the descriptor to this header form, unless `EnablePKey` came before it.
    Register(Registration, HeaderForm),
    /// Holds the argument as the kernel hands it back, with the flags that the kernel supports.
    UnknownFlags(Vec<u8>),
    Unregister(AgentId),
    EnablePKey,
}

impl Ioctl {
    pub(crate) fn error_without_device(number: u8) -> Errno {
        if matches!(number, REGISTER_AGENT | REGISTER_AGENT2) { Errno::PIPE } else { Errno::INVAL }
    }

    pub(crate) fn decode(number: u8, argument: &[u8]) -> Result<Self, Errno> {
        match (number, argument.len()) {
            (REGISTER_AGENT, 28) => {
                let [queue_pair, class, class_version, oui @ .., rmpp_version] = field::<7>(argument, 20);
                let registration = Registration {
                    queue_pair: queue_pair_of(queue_pair.into())?,
                    class: ManagementClass::from_code(class),
                    class_version,
                    methods: methods_at(argument, 4),
                    oui: u32::from_be_bytes([0, oui[0], oui[1], oui[2]]),
                    rmpp: rmpp_of(rmpp_version, 0)?,
                };
                Ok(Self::Register(registration, HeaderForm::Old))
            }
            (UNREGISTER_AGENT, 4) => Ok(Self::Unregister(AgentId(native_u32(argument, 0)))),
            (ENABLE_PKEY, 0) => Ok(Self::EnablePKey),
            (REGISTER_AGENT2, 40) => {
                let queue_pair = queue_pair_of(native_u32(argument, 4))?;
                let flags = native_u32(argument, 12);
                let oui = native_u32(argument, 32);
                if flags & !USER_RMPP != 0 {
                    return Ok(Self::UnknownFlags([&argument[..12], &USER_RMPP.to_ne_bytes()].concat()));
                }
                let [class, class_version] = field(argument, 8);
                if class != 0 && oui >> 24 != 0 {
                    return Err(Errno::INVAL);
                }
                let class = ManagementClass::from_code(class);
                let methods = methods_at(argument, 16);
                let rmpp = rmpp_of(argument[36], flags)?;
                let registration = Registration { queue_pair, class, class_version, methods, oui, rmpp };
                Ok(Self::Register(registration, HeaderForm::WithPKeyIndex))
            }
            _ => Err(Errno::NOTTY),
        }
    }
}

fn queue_pair_of(number: u32) -> Result<QueuePair, Errno> {
    match number {
        0 => Ok(QueuePair::Smi),
        1 => Ok(QueuePair::Gsi),
        _ => Err(Errno::INVAL),
    }
}

fn methods_at(argument: &[u8], offset: usize) -> u128 {
    let [low, high] = [offset, offset + 8].map(|offset| u128::from(u64::from_ne_bytes(field(argument, offset))));
    high << 64 | low
}

fn rmpp_of(version: u8, flags: u32) -> Result<Rmpp, Errno> {
    match (version, flags) {
        (0 | 1, USER_RMPP) => Ok(Rmpp::User),
        (0, _) => Ok(Rmpp::Off),
        (1, _) => Ok(Rmpp::Kernel),
        _ => Err(Errno::INVAL),
    }
}
