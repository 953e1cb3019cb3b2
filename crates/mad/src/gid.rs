//! Global identifiers, of ports and of multicast groups.

use std::fmt;
use std::net::Ipv6Addr;

use crate::{Guid, PKey, SubnetPrefix};
use serde::{Deserialize, Serialize};

wire_newtype! {
    /// How far a multicast group reaches.
    Scope(u8), "{}"
}

impl Scope {
    pub const LINK_LOCAL: Self = Self(2);
}

wire_enum! {
    /// The second 16-bit word of an MGID, which tells who assigned it.
    Signature(u16) {
        Ipv4 = 0x401b,
        Ipv6 = 0x601b,
        Sa = 0xa01b,
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gid(pub [u8; 16]);

wire_bytes!(Gid);

impl Gid {
    pub const ZERO: Self = Self([0; 16]);

    pub fn new(prefix: SubnetPrefix, guid: Guid) -> Self {
        Self((u128::from(prefix.0) << 64 | u128::from(guid.0)).to_be_bytes())
    }

    /// A transient MGID. `rest` fills the last 96 bits.
    pub fn multicast(scope: Scope, signature: Signature, rest: u128) -> Self {
        let head = (0xff10 | u128::from(scope.0 & 0xf)) << 16 | u128::from(signature.code());
        Self((head << 96 | rest & u128::MAX >> 32).to_be_bytes())
    }

    /// The group that every IPoIB interface of a partition joins first (RFC 4391, section 4).
    pub fn ipoib_broadcast(scope: Scope, pkey: PKey) -> Self {
        Self::multicast(scope, Signature::Ipv4, u128::from(pkey.as_full().0) << 80 | 0xffff_ffff)
    }

    pub fn bits(self) -> u128 {
        u128::from_be_bytes(self.0)
    }

    pub fn prefix(self) -> SubnetPrefix {
        SubnetPrefix((self.bits() >> 64) as u64)
    }

    pub fn guid(self) -> Guid {
        Guid(self.bits() as u64)
    }

    pub fn is_multicast(self) -> bool {
        self.0[0] == 0xff
    }

    /// The scope of an MGID.
    pub fn scope(self) -> Scope {
        Scope(self.0[1] & 0xf)
    }

    /// The signature of an MGID.
    pub fn signature(self) -> Signature {
        Signature::from_code(u16::from_be_bytes([self.0[2], self.0[3]]))
    }

    /// The partition that an IPoIB MGID names.
    pub fn ipoib_pkey(self) -> Option<PKey> {
        let is_ipoib = self.is_multicast() && matches!(self.signature(), Signature::Ipv4 | Signature::Ipv6);
        is_ipoib.then(|| PKey(u16::from_be_bytes([self.0[4], self.0[5]])))
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(self.0).fmt(f)
    }
}

impl fmt::Debug for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gid({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_broadcast_group_has_the_full_members_key() {
        let mgid = Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_LIMITED);
        assert_eq!(mgid.to_string(), "ff12:401b:ffff::ffff:ffff");
        assert_eq!(mgid.ipoib_pkey(), Some(PKey::DEFAULT_FULL));
    }
}
