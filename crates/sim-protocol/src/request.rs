//! A request from a client: a header of fixed size, then bytes.

use crate::Host;

/// The most bytes that a request may carry. A table with a NodeRecord for every LID takes a twelfth of it.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Starts every request. Its last character changes whenever the protocol does.
const MAGIC: [u8; 8] = *b"weftsim1";
/// The magic, the length, the kind of request, and four numbers whose meaning depends on the kind.
const HEADER_SIZE: usize = 7 * size_of::<u64>();
const ALL_PORTS: u64 = u64::MAX;

/// Identifies an open device file. The client chooses the ID at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    /// Brings the host's copy of sysfs up to date. The reply is the folder that stands for its root.
    Sysfs(Host),
    /// Opens `/dev/infiniband/NAME`. With `blocking`, the reply for an issm device is delayed until the device is free.
    Open {
        host: Host,
        name: &'a [u8],
        file: FileId,
        blocking: bool,
    },
    Write {
        file: FileId,
        record: &'a [u8],
    },
    /// Reads the record that a [`crate::Slot::Long`] has announced.
    Read {
        file: FileId,
        buffer_size: u64,
    },
    /// The reply is what to copy back over the argument, even with an error.
    Ioctl {
        file: FileId,
        number: u8,
        argument: &'a [u8],
    },
    /// An operator's command. The reply is text, even with an error.
    Command(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MalformedRequest;

impl<'a> Request<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let port_of = |host: Host| host.only_port.map_or(ALL_PORTS, u64::from);
        let (kind, numbers, bytes): (u64, [u64; 4], &[u8]) = match *self {
            Self::Sysfs(host) => (1, [host.node_guid, port_of(host), 0, 0], &[]),
            Self::Open { host, name, file, blocking } => {
                (2, [host.node_guid, port_of(host), file.0, blocking.into()], name)
            }
            Self::Write { file, record } => (3, [file.0, 0, 0, 0], record),
            Self::Read { file, buffer_size } => (4, [file.0, buffer_size, 0, 0], &[]),
            Self::Ioctl { file, number, argument } => (5, [file.0, number.into(), 0, 0], argument),
            Self::Command(words) => (6, [0; 4], words),
        };
        let length = bytes.len() as u64;
        let numbers = numbers.map(u64::to_ne_bytes);
        [&MAGIC, &length.to_ne_bytes(), &kind.to_ne_bytes(), numbers.as_flattened(), bytes].concat()
    }

    /// `None` while the request is incomplete. Bytes after it are an error, because a client must await the reply.
    pub fn decode(input: &'a [u8]) -> Result<Option<Self>, MalformedRequest> {
        if input.iter().zip(MAGIC).any(|(&byte, expected)| byte != expected) {
            return Err(MalformedRequest);
        }
        let Some((header, bytes)) = input.split_first_chunk::<HEADER_SIZE>() else { return Ok(None) };
        let [_, length, kind, first, second, third, fourth] =
            std::array::from_fn(|index| u64::from_ne_bytes(header.as_chunks().0[index]));
        if length > MAX_REQUEST_BYTES as u64 || length < bytes.len() as u64 {
            return Err(MalformedRequest);
        }
        let host = Host { node_guid: first, only_port: second.try_into().ok() };
        let file = FileId(first);
        let request = match kind {
            1 => Self::Sysfs(host),
            2 => Self::Open { host, name: bytes, file: FileId(third), blocking: fourth != 0 },
            3 => Self::Write { file, record: bytes },
            4 => Self::Read { file, buffer_size: second },
            5 => Self::Ioctl { file, number: second.try_into().map_err(|_| MalformedRequest)?, argument: bytes },
            6 => Self::Command(bytes),
            _ => return Err(MalformedRequest),
        };
        Ok((length == bytes.len() as u64).then_some(request))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_decoded_once_it_is_whole() {
        let host = Host { node_guid: u64::MAX, only_port: Some(0) };
        let file = FileId(7);
        for request in [
            Request::Sysfs(Host { only_port: None, ..host }),
            Request::Open { host, name: b"issm0", file, blocking: true },
            Request::Write { file, record: &[9; 320] },
            Request::Read { file, buffer_size: 1 << 40 },
            Request::Ioctl { file, number: 4, argument: &[1, 2] },
            Request::Command(b"show"),
        ] {
            let bytes = request.encode();
            assert_eq!(Request::decode(&bytes), Ok(Some(request)));
            assert!((0..bytes.len()).all(|length| Request::decode(&bytes[..length]) == Ok(None)));
        }
    }

    #[test]
    fn a_wrong_start_length_or_kind_is_malformed() {
        let good = Request::Command(b"show").encode();
        let with = |offset: usize, number: u64| [&good[..offset], &number.to_ne_bytes(), &good[offset + 8..]].concat();
        for bad in [b"GET".to_vec(), with(8, MAX_REQUEST_BYTES as u64 + 1), with(16, 99), good.repeat(2)] {
            assert_eq!(Request::decode(&bad), Err(MalformedRequest));
        }
    }
}
