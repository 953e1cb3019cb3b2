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

    /// The end ports that share a partition with the requester: the port that has `lid`, or else all of them.
    pub(crate) fn visible_ports(&self, lid: Option<Lid>) -> Vec<EndPort> {
        let mut ports =
            lid.map_or_else(|| self.subnet.end_ports().to_vec(), |lid| Vec::from_iter(self.subnet.by_lid(lid)));
        ports.retain(|&port| self.can_see(port));
        ports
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
