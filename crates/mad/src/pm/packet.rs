//! The performance management MAD, and the layouts of PortCounters (IBA 16.1.3) and PortCountersExtended (IBA 16.1.4).

use super::{Counter, PmCapabilities, PmCapabilities2, PmClassPortInfo};
use crate::{BASE_VERSION, MAD_SIZE, MadHeader, ManagementClass, Method, PortNum, Status, TransactionId, wire};

pub const PM_CLASS_VERSION: u8 = 1;
/// Where the attribute starts.
const DATA: usize = 64;

wire_enum! {
    PmAttribute(u16) {
        ClassPortInfo = 0x01,
        PortCounters = 0x12,
        PortCountersExtended = 0x1d,
    }
}

wire_struct! {
    PmMad[MAD_SIZE] {
        header, set_header: MadHeader = [0, 0], 192;
        attribute, set_attribute: PmAttribute = [16, 0], 16;
        class_port_info, set_class_port_info: PmClassPortInfo = [DATA, 0], 576;
        /// Linux's mlx5 driver does not echo it.
        port_select, set_port_select: PortNum = [DATA + 1, 0], 8;
    }
}

/// A counter's position in an attribute, in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterField {
    pub attribute: PmAttribute,
    offset: u16,
    width: u8,
    /// The offset of the counter's bit in CounterSelect or CounterSelect2.
    select: u8,
}

impl CounterField {
    /// The value at which the counter saturates.
    pub fn maximum(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

impl PmAttribute {
    /// `None` if the attribute lacks this counter on a PMA with these capabilities.
    pub fn field(self, counter: Counter, pma: &PmClassPortInfo) -> Option<CounterField> {
        use Counter::*;

        // The offset, width and select bit in PortCounters; the offset and select bit in PortCountersExtended.
        let (narrow, (offset, select)) = match counter {
            SymbolErrorCounter => (Some((32, 16, 31)), (576, 63)),
            LinkErrorRecoveryCounter => (Some((48, 8, 30)), (640, 62)),
            LinkDownedCounter => (Some((56, 8, 29)), (704, 61)),
            PortRcvErrors => (Some((64, 16, 28)), (768, 60)),
            PortRcvRemotePhysicalErrors => (Some((80, 16, 27)), (832, 59)),
            PortRcvSwitchRelayErrors => (Some((96, 16, 26)), (896, 58)),
            PortXmitDiscards => (Some((112, 16, 25)), (960, 57)),
            PortXmitConstraintErrors => (Some((128, 8, 24)), (1024, 56)),
            PortRcvConstraintErrors => (Some((136, 8, 23)), (1088, 55)),
            LocalLinkIntegrityErrors => (Some((152, 4, 22)), (1152, 54)),
            ExcessiveBufferOverrunErrors => (Some((156, 4, 21)), (1216, 53)),
            VL15Dropped => (Some((176, 16, 20)), (1280, 52)),
            PortXmitWait => (Some((320, 32, 151)), (1344, 51)),
            PortXmitData => (Some((192, 32, 19)), (64, 31)),
            PortRcvData => (Some((224, 32, 18)), (128, 30)),
            PortXmitPkts => (Some((256, 32, 17)), (192, 29)),
            PortRcvPkts => (Some((288, 32, 16)), (256, 28)),
            PortUnicastXmitPkts => (None, (320, 27)),
            PortUnicastRcvPkts => (None, (384, 26)),
            PortMulticastXmitPkts => (None, (448, 25)),
            PortMulticastRcvPkts => (None, (512, 24)),
        };
        let has = |any| pma.capabilities().intersects(any);
        let is_extended = has(PmCapabilities::EXTENDED_WIDTH | PmCapabilities::EXTENDED_WIDTH_NO_IETF)
            && (counter > PortXmitWait || pma.capabilities2().contains(PmCapabilities2::ADDITIONAL_EXTENDED))
            && (narrow.is_some() || has(PmCapabilities::EXTENDED_WIDTH));
        let (offset, width, select) = match self {
            _ if counter == PortXmitWait && !has(PmCapabilities::XMIT_WAIT) => return None,
            Self::PortCounters => narrow?,
            Self::PortCountersExtended if is_extended => (offset, 64, select),
            _ => return None,
        };
        Some(CounterField { attribute: self, offset, width, select })
    }
}

impl PmMad {
    /// `None` if the MAD is truncated, or of another class.
    pub fn decode(mad: &[u8]) -> Option<Self> {
        mad.first_chunk().copied().map(Self).filter(|it| it.header().class() == ManagementClass::PerformanceManagement)
    }

    pub fn request(method: Method, attribute: PmAttribute) -> Self {
        let mut header = MadHeader::default();
        header.set_base_version(BASE_VERSION).set_class(ManagementClass::PerformanceManagement);
        header.set_class_version(PM_CLASS_VERSION).set_method(method);
        *Self::default().set_header(header).set_attribute(attribute)
    }

    /// The response to this request, with no data yet.
    pub fn response(&self, status: Status) -> Self {
        *Self::default().set_header(*self.header().set_method(Method::GetResp).set_status(status))
    }

    pub fn set_transaction(&mut self, transaction: TransactionId) -> &mut Self {
        self.set_header(*self.header().set_transaction(transaction))
    }

    pub fn counter(&self, field: CounterField) -> u64 {
        wire::read(&self.0[DATA..], field.offset.into(), field.width.into())
    }

    pub fn set_counter(&mut self, field: CounterField, value: u64) {
        wire::write(&mut self.0[DATA..], field.offset.into(), field.width.into(), value);
    }

    /// A Set clears the counters that it selects.
    pub fn select(&mut self, field: CounterField) {
        wire::write(&mut self.0[DATA..], field.select.into(), 1, 1);
    }

    pub fn selects(&self, field: CounterField) -> bool {
        wire::read(&self.0[DATA..], field.select.into(), 1) != 0
    }
}
