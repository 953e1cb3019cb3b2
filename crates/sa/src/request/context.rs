//! One request, with its sender and the subnet and settings that it is answered from.

use weft_config::Settings;
use weft_mad::sa::{Rate, Record, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Lid, Method, Moment, Status};
use weft_subnet::{BlockRequest, BlockResults, ChangeSerial};

use crate::request::matching::Query;
use crate::subnet::{EndPort, Subnet};

pub(crate) enum Answer {
    Reply(Vec<u8>),
    /// The reply waits until these changes are in the MFTs.
    AfterMfts(ChangeSerial, Vec<u8>),
    /// The request must be handled again once the sweep has read these tables from the ports.
    AfterReadings(Vec<BlockRequest>),
}

pub(crate) struct Context<'a> {
    pub subnet: &'a Subnet,
    pub settings: &'a Settings,
    pub now: Moment,
    pub from: Address,
    pub requester: EndPort,
    /// The request carries the SA_Key.
    pub is_trusted: bool,
    /// The request's source GID is an alias of the requester, as that of a ConnectX-3's virtual function is.
    pub is_from_alias: bool,
    pub header: SaHeader,
    pub data: &'a [u8],
    pub readings: Option<&'a BlockResults>,
}

impl Context<'_> {
    pub(crate) fn method(&self) -> Method {
        self.header.common().method()
    }

    pub(crate) fn query<R: Record>(&self) -> Query<R> {
        let mut query = Query::new(R::from_bytes(self.data), self.header.mask());
        query.wants_capability_bits = self.header.common().modifier() >> 31 == 1;
        query
    }

    pub(crate) fn reply<R: Record>(&self, record: &R) -> Answer {
        Answer::Reply(self.reply_mad(record))
    }

    pub(crate) fn reply_mad<R: Record>(&self, record: &R) -> Vec<u8> {
        self.header.response(Status::OK).set_attribute_offset((R::SIZE / 8) as u16).single_mad(record.bytes())
    }

    pub(crate) fn can_see(&self, port: EndPort) -> bool {
        self.subnet.can_see(self.requester, port)
    }

    pub(crate) fn may_act_for(&self, port: EndPort) -> bool {
        self.is_trusted || port == self.requester
    }

    /// The endpoints that share a partition with the requester: the one that has `lid`, or else all of them.
    pub(crate) fn visible_endpoints(&self, lid: Option<Lid>) -> Vec<EndPort> {
        let mut ports =
            lid.map_or_else(|| self.subnet.end_ports().to_vec(), |lid| Vec::from_iter(self.subnet.by_lid(lid)));
        ports.retain(|&port| self.can_see(port));
        ports
    }

    /// Like [`Self::visible_endpoints`], without virtual ports.
    pub(crate) fn visible_ports(&self, lid: Option<Lid>) -> Vec<EndPort> {
        let mut ports = self.visible_endpoints(lid);
        ports.retain(|port| !port.is_virtual());
        ports
    }

    /// The endpoints that have a NodeRecord and a PortInfoRecord.
    pub(crate) fn listed_endpoints(&self, lid: Option<Lid>) -> Vec<EndPort> {
        let mut ports = self.visible_endpoints(lid);
        ports.retain(|port| !port.is_virtual() || self.settings.enable_virt_rec_ext && port.owns_lids);
        ports
    }

    /// The most of something that one port may have: `usual`, or the enhanced trust model's limit if that is lower.
    pub(crate) fn limit(&self, of_trust_model: Option<u32>, usual: usize) -> usize {
        of_trust_model.filter(|_| self.settings.sa_enhanced_trust_model).map_or(usual, |it| usual.min(it as usize))
    }

    pub(crate) fn visible_switches(&self, lid: Option<Lid>) -> Vec<EndPort> {
        let mut ports = self.visible_ports(lid);
        ports.retain(|&port| self.subnet.node(port).is_switch());
        ports
    }

    /// Whether the settings allow a rate code, and all of `ports` know it.
    pub(crate) fn can_report(&self, rate: Rate, ports: &[EndPort]) -> bool {
        rate.0 <= self.settings.max_rate_enum
            && (rate.0 <= Rate::GBPS_300.0 || !self.settings.use_original_extended_sa_rates_only)
            && ports.iter().all(|&port| rate.is_known_to(self.subnet.info(port)))
    }
}
