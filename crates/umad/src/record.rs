//! The buffer for one read or write of a umad descriptor: a header, then the MAD.

use std::collections::TryReserveError;
use std::ffi::c_void;
use std::mem::offset_of;

use weft_mad::transport::{Address, GlobalRoute};
use weft_mad::{Lid, Sl};

/// The well-known Q_Key of QP1.
const GSI_Q_KEY: u32 = 0x8001_0000;

/// `ib_user_mad_t` with its `ib_mad_addr_t`. The byte arrays are big-endian, the integers in host order.
#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    agent_id: u32,
    /// An errno. It is ETIMEDOUT (110) when the kernel hands back a send that it gave up on.
    pub status: u32,
    timeout_ms: u32,
    retries: u32,
    length: u32,
    qpn: [u8; 4],
    qkey: [u8; 4],
    lid: [u8; 2],
    sl: u8,
    path_bits: u8,
    grh_present: u8,
    gid_index: u8,
    hop_limit: u8,
    traffic_class: u8,
    gid: [u8; 16],
    flow_label: [u8; 4],
    pkey_index: u16,
    reserved: [u8; 6],
}

const _: () = {
    assert!(size_of::<Header>() == 64);
    assert!(offset_of!(Header, status) == 4);
    assert!(offset_of!(Header, timeout_ms) == 8);
    assert!(offset_of!(Header, retries) == 12);
    assert!(offset_of!(Header, length) == 16);
    assert!(offset_of!(Header, qpn) == 20);
    assert!(offset_of!(Header, qkey) == 24);
    assert!(offset_of!(Header, lid) == 28);
    assert!(offset_of!(Header, sl) == 30);
    assert!(offset_of!(Header, path_bits) == 31);
    assert!(offset_of!(Header, grh_present) == 32);
    assert!(offset_of!(Header, gid_index) == 33);
    assert!(offset_of!(Header, hop_limit) == 34);
    assert!(offset_of!(Header, traffic_class) == 35);
    assert!(offset_of!(Header, gid) == 36);
    assert!(offset_of!(Header, flow_label) == 52);
    assert!(offset_of!(Header, pkey_index) == 56);
    assert!(offset_of!(Header, reserved) == 58);
};

impl Header {
    pub(crate) fn addressed(to: &Address) -> Self {
        let mut header = Self {
            qpn: to.queue_pair_number.to_be_bytes(),
            qkey: if to.queue_pair_number == 0 { 0 } else { GSI_Q_KEY }.to_be_bytes(),
            lid: to.lid.0.to_be_bytes(),
            sl: to.service_level.0,
            path_bits: to.path_bits,
            pkey_index: to.pkey_index,
            ..Self::default()
        };
        if let Some(route) = to.global_route {
            header.grh_present = 1;
            header.gid = route.remote_gid;
            header.gid_index = route.local_gid_index;
            header.hop_limit = route.hop_limit;
            header.traffic_class = route.traffic_class;
            header.flow_label = route.flow_label.to_be_bytes();
        }
        header
    }

    pub(crate) fn address(&self) -> Address {
        Address {
            lid: Lid(u16::from_be_bytes(self.lid)),
            queue_pair_number: u32::from_be_bytes(self.qpn),
            service_level: Sl(self.sl),
            path_bits: self.path_bits,
            pkey_index: self.pkey_index,
            global_route: (self.grh_present != 0).then_some(GlobalRoute {
                remote_gid: self.gid,
                local_gid_index: self.gid_index,
                hop_limit: self.hop_limit,
                traffic_class: self.traffic_class,
                flow_label: u32::from_be_bytes(self.flow_label),
            }),
        }
    }
}

/// A header followed by a MAD. It is allocated in units of headers, which aligns it as C expects.
pub(crate) struct Record {
    units: Vec<Header>,
    mad_length: usize,
}

impl Record {
    pub(crate) fn zeroed(mad_length: usize) -> Result<Self, TryReserveError> {
        let count = 1 + mad_length.div_ceil(size_of::<Header>());
        let mut units = Vec::new();
        units.try_reserve_exact(count)?;
        units.resize(count, Header::default());
        Ok(Self { units, mad_length })
    }

    pub(crate) fn header(&mut self) -> &mut Header {
        &mut self.units[0]
    }

    pub(crate) fn mad(&mut self) -> &mut [u8] {
        // SAFETY: the units after the first span `mad_length` bytes or more, have no padding, and any bytes are valid.
        unsafe { std::slice::from_raw_parts_mut(self.units[1..].as_mut_ptr().cast(), self.mad_length) }
    }

    pub(crate) fn as_mut_ptr(&mut self) -> *mut c_void {
        self.units.as_mut_ptr().cast()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_byte_orders_of_the_kernel() {
        let route = GlobalRoute {
            remote_gid: [0xee; 16],
            local_gid_index: 7,
            hop_limit: 8,
            traffic_class: 9,
            flow_label: 0x0a_0b0c,
        };
        let address = Address {
            lid: Lid(0x0304),
            queue_pair_number: 0x0102,
            service_level: Sl(5),
            path_bits: 6,
            pkey_index: 0x0d0e,
            global_route: Some(route),
        };
        let header = Header::addressed(&address);
        // SAFETY: a header has no padding.
        let bytes: [u8; 64] = unsafe { std::mem::transmute(header) };
        assert_eq!(bytes[20..36], [0, 0, 1, 2, 0x80, 1, 0, 0, 3, 4, 5, 6, 1, 7, 8, 9]);
        assert_eq!(bytes[36..52], [0xee; 16]);
        assert_eq!(bytes[52..56], [0, 0x0a, 0x0b, 0x0c]);
        assert_eq!(bytes[56..58], 0x0d0e_u16.to_ne_bytes());
        assert_eq!(header.address(), address);
        assert_eq!(Header::addressed(&Address::directed()).address(), Address::directed());
    }
}
