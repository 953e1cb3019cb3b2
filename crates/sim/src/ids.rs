//! Identifiers of the kernel's objects, which both the kernel and the event queue use.

use weft_mad::transport::Address;
use weft_mad::{Gid, Lid, MadHeader, ManagementClass, TransactionId};

/// An open umad device. Its number is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Descriptor(pub(crate) u32);

/// The `id` of an `ib_user_mad` header. A new MAD agent gets the lowest that is free in its descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentId(pub u32);

/// Identifies a send. The kernel refuses a send whose key is already in flight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SendKey {
    pub descriptor: Descriptor,
    transaction: TransactionId,
    class: ManagementClass,
    /// The destination of a response. `None` for a request.
    requester: Option<Requester>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Requester {
    Local(Lid),
    Global(Gid),
}

impl SendKey {
    pub(crate) fn new(descriptor: Descriptor, header: &MadHeader, requester: Option<&Address>) -> Self {
        let requester = requester.map(|address| match address.global_route {
            Some(route) => Requester::Global(Gid(route.remote_gid)),
            None => Requester::Local(address.lid),
        });
        Self { descriptor, transaction: header.transaction(), class: header.class(), requester }
    }
}
