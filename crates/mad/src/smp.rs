//! Subnet management packets (SMPs), by directed route or by LID.

use crate::{
    Attribute, AttributeId, BASE_VERSION, DecodeError, DirectedPath, HEADER_SIZE, Key, Lid, MAD_SIZE, MadHeader,
    ManagementClass, Method, Payload, PortNum, Status, TransactionId,
};

pub const SMP_CLASS_VERSION: u8 = 1;

const PAYLOAD: usize = 64;
const INITIAL_PATH: usize = 128;
const RETURN_PATH: usize = 192;

wire_struct! {
    Smp[MAD_SIZE] {
        m_key, set_m_key: Key = [24, 0], 64;
        dr_slid, set_dr_slid: Lid = [32, 0], 16;
        dr_dlid, set_dr_dlid: Lid = [34, 0], 16;
    }
}

impl Smp {
    /// Checks what the accessors rely on: length, class, versions and hop count.
    pub fn decode(mad: &[u8]) -> Result<Self, DecodeError> {
        let bytes = mad.first_chunk().ok_or(DecodeError::Truncated { length: mad.len(), needed: MAD_SIZE })?;
        let smp = Self(*bytes);
        let header = smp.header();
        if !header.class().is_subnet_management() {
            return Err(DecodeError::Class(header.class()));
        }
        if (header.base_version(), header.class_version()) != (BASE_VERSION, SMP_CLASS_VERSION) {
            return Err(DecodeError::Version { base: header.base_version(), class: header.class_version() });
        }
        if smp.is_directed() && usize::from(header.hop_count()) > DirectedPath::MAX_HOPS {
            return Err(DecodeError::HopCount(header.hop_count()));
        }
        Ok(smp)
    }

    pub fn lid_routed(method: Method, attribute: AttributeId, modifier: u32, transaction: TransactionId) -> Self {
        let mut smp = Self::default();
        smp.edit_header(|header| {
            header.set_base_version(BASE_VERSION).set_class(ManagementClass::LidRouted);
            header.set_class_version(SMP_CLASS_VERSION).set_method(method).set_transaction(transaction);
            header.set_attribute(attribute).set_modifier(modifier);
        });
        smp
    }

    pub fn directed(
        path: &DirectedPath,
        method: Method,
        attribute: AttributeId,
        modifier: u32,
        transaction: TransactionId,
    ) -> Self {
        let mut smp = Self::lid_routed(method, attribute, modifier, transaction);
        smp.edit_header(|header| {
            header.set_class(ManagementClass::DirectedRoute).set_hop_count(path.hop_count());
        });
        smp.set_dr_slid(Lid::PERMISSIVE).set_dr_dlid(Lid::PERMISSIVE);
        for (slot, egress) in smp.0[INITIAL_PATH + 1..].iter_mut().zip(path.egress_ports()) {
            *slot = egress.0;
        }
        smp
    }

    /// The response to this request. Both paths and the hop pointer stay as they came, as the kernel requires.
    pub fn response(&self, status: Status, payload: &Payload) -> Self {
        let mut response = *self;
        response.edit_header(|header| {
            header.set_method(Method::GetResp).set_status(status).set_returning(self.is_directed());
        });
        response.set_payload(payload);
        response
    }

    /// The TrapRepress for this trap. `m_key` is the M_Key of the port that raised the trap.
    pub fn repress(&self, m_key: Key) -> Self {
        let mut repress = *self;
        repress.edit_header(|header| {
            header.set_method(Method::TrapRepress).set_returning(self.is_directed());
        });
        repress.set_m_key(m_key);
        repress
    }

    pub fn header(&self) -> MadHeader {
        MadHeader(std::array::from_fn(|index| self.0[index]))
    }

    pub fn edit_header(&mut self, edit: impl FnOnce(&mut MadHeader)) {
        let mut header = self.header();
        edit(&mut header);
        self.0[..HEADER_SIZE].copy_from_slice(&header.0);
    }

    pub fn is_directed(&self) -> bool {
        self.header().class() == ManagementClass::DirectedRoute
    }

    pub fn payload(&self) -> Payload {
        std::array::from_fn(|index| self.0[PAYLOAD + index])
    }

    pub fn set_payload(&mut self, payload: &Payload) -> &mut Self {
        self.0[PAYLOAD..INITIAL_PATH].copy_from_slice(payload);
        self
    }

    pub fn attribute<A: Attribute>(&self) -> A {
        A::from_payload(self.payload())
    }

    /// The egress port of each hop, from the requester outwards.
    pub fn initial_path(&self) -> DirectedPath {
        self.path_at(INITIAL_PATH)
    }

    /// The ingress port of each hop, from the requester outwards.
    pub fn return_path(&self) -> DirectedPath {
        self.path_at(RETURN_PATH)
    }

    pub fn set_return_path(&mut self, entries: &DirectedPath) -> &mut Self {
        for (slot, entry) in self.0[RETURN_PATH + 1..].iter_mut().zip(entries.egress_ports()) {
            *slot = entry.0;
        }
        self
    }

    fn path_at(&self, offset: usize) -> DirectedPath {
        let ports = self.0[offset + 1..].iter().take(self.header().hop_count().into());
        ports.fold(DirectedPath::LOCAL, |path, &port| path.then(PortNum(port)).unwrap_or(path))
    }
}
