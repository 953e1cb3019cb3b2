//! One SM's question to another: which port is at the far end of this link?
//!
//! With an M_Key for each port, an SM must know a port's GUID before the port answers. The question is a
//! Get(SMInfo) with data beyond the end of that attribute. Other releases rely on this layout:
//!
//! ```text
//! SMInfo, all zeros (24 bytes) | node GUID (8) | port (1) | far port GUID (8) | far port (1) | signature (8)
//! ```
//!
//! The question carries its signature as its M_Key. Both signatures are made with the secret, so no host can ask or
//! answer.

use std::ops::Range;

use weft_fabric::PortKey;
use weft_mad::{Guid, Key, PAYLOAD_SIZE, Payload, PortNum};

use super::Secret;

const NEAR: Range<usize> = 24..33;
const FAR: Range<usize> = 33..42;
const SIGNATURE: Range<usize> = 42..50;

/// The near end of the link, with its node GUID.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinkQuery(pub PortKey);

impl LinkQuery {
    pub(crate) fn payload(self) -> Payload {
        let mut payload = [0; PAYLOAD_SIZE];
        write_port(&mut payload[NEAR], self.0);
        payload
    }

    pub(crate) fn m_key(self, secret: Secret) -> Key {
        secret.sign("weftsm link query", &self.payload()[NEAR])
    }

    /// `None` unless the SMP is a question from a holder of the secret.
    pub(crate) fn read(payload: &Payload, m_key: Key, secret: Secret) -> Option<Self> {
        read_port(&payload[NEAR]).map(Self).filter(|query| query.m_key(secret) == m_key)
    }

    /// `far` holds a port GUID.
    pub(crate) fn answer(self, far: Option<PortKey>, secret: Secret) -> Payload {
        let mut payload = self.payload();
        if let Some(far) = far {
            write_port(&mut payload[FAR], far);
        }
        let signature = secret.sign("weftsm link answer", &payload[NEAR.start..FAR.end]);
        payload[SIGNATURE].copy_from_slice(&signature.0.to_be_bytes());
        payload
    }

    /// `None` if the other SM knows no such link, or if the answer is forged.
    pub(crate) fn read_answer(self, payload: &Payload, secret: Secret) -> Option<PortKey> {
        read_port(&payload[FAR]).filter(|&far| self.answer(Some(far), secret) == *payload)
    }
}

fn write_port(field: &mut [u8], port: PortKey) {
    field[..8].copy_from_slice(&port.guid.0.to_be_bytes());
    field[8] = port.number.0;
}

fn read_port(field: &[u8]) -> Option<PortKey> {
    let (&guid, rest) = field.split_first_chunk()?;
    let guid = Some(u64::from_be_bytes(guid)).filter(|&guid| guid != 0)?;
    Some(PortKey { guid: Guid(guid), number: PortNum(*rest.first()?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_holder_of_the_secret_can_ask_or_answer() {
        let (secret, other) = (Secret(Key(7)), Secret(Key(8)));
        let port = |guid| PortKey { guid: Guid(guid), number: PortNum(3) };
        let query = LinkQuery(port(1));
        let asks = |m_key| LinkQuery::read(&query.payload(), m_key, secret).is_some();
        assert_eq!([query.m_key(secret), query.m_key(other), secret.key_of(Guid(1))].map(asks), [true, false, false]);

        let far = Some(port(2));
        let answers = [query.answer(far, secret), query.answer(far, other), LinkQuery(port(5)).answer(far, secret)];
        assert_eq!(answers.map(|answer| query.read_answer(&answer, secret)), [far, None, None]);
    }
}
