//! The SA header: the 56 bytes before the records of an SA MAD.

use super::{ComponentMask, Record};
use crate::{
    BASE_VERSION, DecodeError, HEADER_SIZE, Key, MAD_SIZE, MadHeader, ManagementClass, Method, Status, TransactionId,
};

pub const SA_CLASS_VERSION: u8 = 2;
pub const SA_HEADER_SIZE: usize = 56;

wire_enum! {
    /// The attributes of the SA class (IBA 15.2.5).
    SaAttribute(u16) {
        ClassPortInfo = 0x01,
        ReportedNotice = 0x02,
        InformInfo = 0x03,
        NodeRecord = 0x11,
        PortInfoRecord = 0x12,
        SlToVlRecord = 0x13,
        SwitchInfoRecord = 0x14,
        LftRecord = 0x15,
        MftRecord = 0x17,
        SmInfoRecord = 0x18,
        LinkRecord = 0x20,
        GuidInfoRecord = 0x30,
        ServiceRecord = 0x31,
        PKeyTableRecord = 0x33,
        PathRecord = 0x35,
        VlArbitrationRecord = 0x36,
        McMemberRecord = 0x38,
        MultiPathRecord = 0x3a,
        InformInfoRecord = 0xf3,
        /// Not in the standard. Only one weftsm sends it, to another that has said that it serves replicas.
        Replication = 0xff57,
    }
}

/// The statuses that only this class has.
impl Status {
    pub const NO_RESOURCES: Self = Self(0x100);
    pub const REQUEST_INVALID: Self = Self(0x200);
    pub const NO_RECORDS: Self = Self(0x300);
    pub const TOO_MANY_RECORDS: Self = Self(0x400);
    pub const INVALID_GID: Self = Self(0x500);
    pub const INSUFFICIENT_COMPONENTS: Self = Self(0x600);
    pub const REQUEST_DENIED: Self = Self(0x700);
}

wire_bytes!(MadHeader);

wire_struct! {
    SaHeader[SA_HEADER_SIZE] {
        common, set_common: MadHeader = [0, 0], HEADER_SIZE * 8;
        attribute, set_attribute: SaAttribute = [16, 0], 16;
        /// The kernel fills the rest of the RMPP header. Some clients give a version and a type without this flag.
        rmpp_active, set_rmpp_active: bool = [26, 7], 1;
        sa_key, set_sa_key: Key = [36, 0], 64;
        /// The stride of the records, in words of 8 bytes.
        attribute_offset, set_attribute_offset: u16 = [44, 0], 16;
        mask, set_mask: ComponentMask = [48, 0], 64;
    }
}

impl SaHeader {
    /// The header and what follows it.
    pub fn decode(mad: &[u8]) -> Result<(Self, &[u8]), DecodeError> {
        let truncated = DecodeError::Truncated { length: mad.len(), needed: SA_HEADER_SIZE };
        mad.split_first_chunk().map(|(header, data)| (Self(*header), data)).ok_or(truncated)
    }

    pub fn request<R: Record>(method: Method, transaction: TransactionId, mask: ComponentMask) -> Self {
        *Self::request_for(R::ID, method, transaction).set_mask(mask)
    }

    pub fn request_for(attribute: SaAttribute, method: Method, transaction: TransactionId) -> Self {
        let mut common = MadHeader::default();
        common.set_base_version(BASE_VERSION).set_class(ManagementClass::SubnetAdministration);
        common.set_class_version(SA_CLASS_VERSION).set_method(method).set_transaction(transaction);
        *Self::default().set_common(common).set_attribute(attribute)
    }

    /// The header of the response to this request. It has neither the request's SA_Key nor its RMPP header.
    pub fn response(&self, status: Status) -> Self {
        let mut common = self.common();
        let method = match common.method() {
            Method::Set => Method::GetResp,
            method => Method::from_code(method.code() | 0x80),
        };
        common.set_method(method).set_returning(false).set_status(status);
        let mut response = *Self::default().set_common(common).set_mask(self.mask());
        if self.attribute() == SaAttribute::MultiPathRecord {
            response.set_attribute(SaAttribute::PathRecord);
        }
        response
    }

    /// A MAD that needs no RMPP. `data` is cut or padded to fit.
    pub fn single_mad(&self, data: &[u8]) -> Vec<u8> {
        let mut mad = Vec::with_capacity(MAD_SIZE);
        mad.extend_from_slice(&self.0);
        mad.extend_from_slice(&data[..data.len().min(MAD_SIZE - SA_HEADER_SIZE)]);
        mad.resize(MAD_SIZE, 0);
        mad
    }
}
