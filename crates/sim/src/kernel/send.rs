//! Sending: TIDs, duplicates, retries and timeouts.

use std::time::Duration;

use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{HEADER_SIZE, MAD_SIZE, MadHeader, ManagementClass, Smp, TransactionId};

use super::rmpp::{self, Transfer, TransferProgress};
use super::{Agent, Kernel, KernelError, Rmpp, checks, class, invalid};
use crate::events::{Event, EventId, EventQueue};
use crate::ids::{AgentId, Descriptor, SendKey};
use crate::packet::{Mad, OutboundMad, header_of, is_local, padded};

/// The longest wait for an RMPP acknowledgement.
const ACK_TIMEOUT: Duration = Duration::from_secs(2);
/// Recent kernels let an agent of the SA class wait for this many responses: 1/32 of the 512 receive buffers. Further
/// requests queue in order, and their timeouts start when they are sent.
const SA_REQUESTS_IN_FLIGHT: usize = 16;

pub(super) struct PreparedSend {
    pub agent: Agent,
    key: SendKey,
    to: Address,
    header: MadHeader,
    body: Body,
    timeout: Duration,
    retries: u8,
}

pub(super) struct WaitingSend {
    pub agent: Agent,
    pub to: Address,
    pub timer: EventId,
    header: MadHeader,
    body: Body,
    /// How long to wait for the response. Zero if none is expected.
    timeout: Duration,
    retries: u8,
    retries_left: u8,
}

/// Whether a send counts against [`SA_REQUESTS_IN_FLIGHT`]. RMPP transfers do not.
fn is_flow_controlled(agent: &Agent, body: &Body, timeout: Duration) -> bool {
    agent.registration.class == ManagementClass::SubnetAdministration
        && matches!(body, Body::Single(_))
        && !timeout.is_zero()
}

enum Body {
    Single(Box<Mad>),
    Segmented(Transfer),
}

impl Body {
    /// The MADs that are not yet acknowledged, up to the end of the receiver's window.
    fn transmission(&mut self) -> Vec<Mad> {
        match self {
            Self::Single(mad) => vec![**mad],
            Self::Segmented(transfer) => transfer.unacknowledged_segments(),
        }
    }

    /// How long to wait for the next acknowledgement, or else for the response.
    fn wait_time(&self, timeout: Duration) -> Duration {
        match self {
            Self::Segmented(transfer) if !transfer.is_complete() && timeout.is_zero() => ACK_TIMEOUT,
            Self::Segmented(transfer) if !transfer.is_complete() => timeout.min(ACK_TIMEOUT),
            _ => timeout,
        }
    }
}

impl WaitingSend {
    fn transmit(&mut self, key: SendKey, mads: Vec<Mad>, events: &mut EventQueue) -> Vec<OutboundMad> {
        events.cancel(self.timer);
        self.timer = events.schedule(self.body.wait_time(self.timeout), Event::SendTimeout(key));
        mads.into_iter().map(|mad| self.agent.outbound(self.to, mad)).collect()
    }
}

impl Kernel {
    pub(crate) fn write(
        &mut self,
        descriptor: Descriptor,
        id: AgentId,
        outgoing: &Outgoing,
        events: &mut EventQueue,
    ) -> Result<Vec<OutboundMad>, KernelError> {
        let agent = self.agent(descriptor, id)?;
        let Outgoing { to, timeout, retries, .. } = *outgoing;
        let (header, body) = prepare(&agent, outgoing)?;
        let key = SendKey::new(descriptor, &header, header.method().is_response().then_some(&to));
        // The segments of a program that does its own RMPP all have one TID.
        let is_own_segment = matches!(&body, Body::Single(mad) if rmpp::is_active(mad));
        let is_queued = self.file(descriptor)?.backlog.iter().any(|send| send.key == key);
        if (is_queued || self.waiting_send(key).is_some()) && !is_own_segment {
            return invalid(format!("transaction {} is already in flight", header.transaction()));
        }
        let send = PreparedSend { agent, key, to, header, body, timeout, retries };
        if is_flow_controlled(&agent, &send.body, timeout) && !self.lacks_flow_control {
            self.file_mut(descriptor)?.backlog.push_back(send);
            return Ok(self.send_backlog(descriptor, id, events));
        }
        Ok(self.start_send(send, events))
    }

    /// Sends as much of the agent's backlog as it has room for.
    pub(crate) fn send_backlog(
        &mut self,
        descriptor: Descriptor,
        id: AgentId,
        events: &mut EventQueue,
    ) -> Vec<OutboundMad> {
        let Some(file) = self.files.get_mut(&descriptor) else { return Vec::new() };
        let of_agent = file.waiting.values().filter(|send| send.agent.id == id);
        let in_flight = of_agent.filter(|send| is_flow_controlled(&send.agent, &send.body, send.timeout)).count();
        let mut sends = Vec::new();
        for _ in in_flight..SA_REQUESTS_IN_FLIGHT {
            let Some(oldest) = file.backlog.iter().position(|send| send.agent.id == id) else { break };
            sends.extend(file.backlog.remove(oldest));
        }
        sends.into_iter().flat_map(|send| self.start_send(send, events)).collect()
    }

    fn start_send(&mut self, send: PreparedSend, events: &mut EventQueue) -> Vec<OutboundMad> {
        let PreparedSend { agent, key, to, header, mut body, timeout, retries } = send;
        let outbound_mads = body.transmission().into_iter().map(|mad| agent.outbound(to, mad)).collect();
        // The kernel waits whenever it is given a timeout, even after a response.
        let wait_time = body.wait_time(timeout);
        if !wait_time.is_zero() && !matches!(&body, Body::Single(mad) if is_local(mad)) {
            self.end_send(key, events);
            let timer = events.schedule(wait_time, Event::SendTimeout(key));
            let send = WaitingSend { agent, to, timer, header, body, timeout, retries, retries_left: retries };
            if let Some(file) = self.files.get_mut(&key.descriptor) {
                file.waiting.insert(key, send);
            }
        }
        outbound_mads
    }

    /// Returns the MADs to send again. A request that RMPP has delivered is not repeated, even with retries left.
    pub(crate) fn time_out(&mut self, key: SendKey, events: &mut EventQueue) -> Vec<OutboundMad> {
        let Some(send) = self.waiting_send(key) else { return Vec::new() };
        let mads = send.body.transmission();
        if send.retries_left > 0 && !mads.is_empty() {
            send.retries_left -= 1;
            return send.transmit(key, mads, events);
        }
        let agent = send.agent;
        let to = send.to;
        let header = send.header;
        self.end_send(key, events);
        self.queue(&agent, Incoming::TimedOut { mad: header.0.to_vec() }, Some(to));
        Vec::new()
    }

    /// Handles an acknowledgement, stop or abort of a segmented send. An aborted send leaves no record.
    pub(super) fn handle_rmpp_control(
        &mut self,
        key: SendKey,
        control: &Mad,
        events: &mut EventQueue,
    ) -> Vec<OutboundMad> {
        let Some(send) = self.waiting_send(key) else { return Vec::new() };
        let Body::Segmented(transfer) = &mut send.body else { return Vec::new() };
        let mut outbound_mads = Vec::new();
        match transfer.handle_control(control) {
            TransferProgress::None => return outbound_mads,
            TransferProgress::Made if transfer.is_complete() && send.timeout.is_zero() => {}
            TransferProgress::Made => {
                send.retries_left = send.retries;
                let mads = transfer.unsent_segments();
                return send.transmit(key, mads, events);
            }
            TransferProgress::Stopped => {}
            TransferProgress::Violated(fault) => {
                outbound_mads.push(send.agent.outbound(send.to, rmpp::abort(control, fault)))
            }
        }
        self.end_send(key, events);
        outbound_mads
    }

    pub(super) fn waiting_send(&mut self, key: SendKey) -> Option<&mut WaitingSend> {
        self.files.get_mut(&key.descriptor)?.waiting.get_mut(&key)
    }

    pub(super) fn end_send(&mut self, key: SendKey, events: &mut EventQueue) {
        let Some(file) = self.files.get_mut(&key.descriptor) else { return };
        let Some(send) = file.waiting.remove(&key) else { return };
        events.cancel(send.timer);
        if !file.backlog.is_empty() {
            events.schedule(Duration::ZERO, Event::BacklogReady(key.descriptor, send.agent.id));
        }
    }
}

/// Checks the MAD that a program wrote, and converts it to its form on the wire.
fn prepare(agent: &Agent, outgoing: &Outgoing) -> Result<(MadHeader, Body), KernelError> {
    let mut mad = padded(&outgoing.mad);
    let mut header = header_of(&mad);
    let has_kernel_rmpp = agent.registration.rmpp == Rmpp::Kernel;
    let is_segmented = has_kernel_rmpp && rmpp::is_active(&mad);
    checks::length(&outgoing.mad, if is_segmented { rmpp::MAX_MESSAGE_SIZE } else { MAD_SIZE })?;
    if has_kernel_rmpp && !class::has_rmpp(header.class()) {
        return invalid(format!("class {} cannot pass through an agent with RMPP", header.class()));
    }
    if outgoing.to.global_route.is_some() && agent.registration.queue_pair == QueuePair::Smi {
        return invalid("QP0 cannot send a global route header");
    }
    if outgoing.to.global_route.is_none() && !agent.at.is_physical() {
        return invalid("a virtual port needs a global route header");
    }
    if header.class() == ManagementClass::DirectedRoute {
        checks::directed_route(&Smp(mad), agent.at.port.number)?;
    }

    if !header.method().is_response() {
        let sender_half = header.transaction().sender_half();
        header.set_transaction(TransactionId(u64::from(agent.hi_tid) << 32 | u64::from(sender_half)));
    }
    if is_segmented {
        return Ok((header, Body::Segmented(Transfer::new(&header, &outgoing.mad))));
    }
    mad[..HEADER_SIZE].copy_from_slice(&header.0);
    if has_kernel_rmpp {
        mad[rmpp::HEADER].fill(0);
    }
    Ok((header, Body::Single(Box::new(mad))))
}
