//! Sending: TIDs, duplicates, retries and timeouts.

use std::time::Duration;

use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{Gid, HEADER_SIZE, Lid, MAD_SIZE, MadHeader, ManagementClass, Smp, TransactionId};

use super::rmpp::{self, Progress, Transfer};
use super::{Agent, AgentId, Departure, Descriptor, Kernel, KernelError, Rmpp, checks, class, invalid};
use crate::agenda::{Agenda, Event, Ticket};
use crate::packet::{Mad, header_of, is_local};

/// The longest wait for an RMPP acknowledgement.
const ACK_TIMEOUT: Duration = Duration::from_secs(2);
/// Recent kernels let an agent of the SA class wait for this many responses: 1/32 of the 512 receive buffers. Further
/// requests queue in order, and their timeouts start when they are sent.
const SA_REQUESTS_IN_FLIGHT: usize = 16;

/// No two sends that are in flight may agree in all of this.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SendKey {
    descriptor: Descriptor,
    transaction: TransactionId,
    class: ManagementClass,
    /// Where a response goes. `None` for a request.
    answered: Option<Peer>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Peer {
    Local(Lid),
    Global(Gid),
}

impl SendKey {
    pub(super) fn new(agent: &Agent, header: &MadHeader, answered: Option<&Address>) -> Self {
        let peer = |to: &Address| to.global_route.map_or(Peer::Local(to.lid), |to| Peer::Global(Gid(to.remote_gid)));
        Self {
            descriptor: agent.descriptor,
            transaction: header.transaction(),
            class: header.class(),
            answered: answered.map(peer),
        }
    }
}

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
    pub timer: Ticket,
    header: MadHeader,
    body: Body,
    /// For the response. Zero if none is expected.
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
    /// All that has not been acknowledged, as far as the receiver's window goes.
    fn transmission(&mut self) -> Vec<Mad> {
        match self {
            Self::Single(mad) => vec![**mad],
            Self::Segmented(transfer) => transfer.unacknowledged_segments(),
        }
    }

    fn patience(&self, timeout: Duration) -> Duration {
        match self {
            Self::Segmented(transfer) if !transfer.is_complete() && timeout.is_zero() => ACK_TIMEOUT,
            Self::Segmented(transfer) if !transfer.is_complete() => timeout.min(ACK_TIMEOUT),
            _ => timeout,
        }
    }
}

impl WaitingSend {
    fn transmit(&mut self, key: SendKey, mads: Vec<Mad>, agenda: &mut Agenda) -> Vec<Departure> {
        agenda.cancel(self.timer);
        self.timer = agenda.schedule(self.body.patience(self.timeout), Event::SendTimeout(key));
        mads.into_iter().map(|mad| self.agent.departure(self.to, mad)).collect()
    }
}

impl Kernel {
    pub fn write(
        &mut self,
        descriptor: Descriptor,
        id: AgentId,
        outgoing: &Outgoing,
        agenda: &mut Agenda,
    ) -> Result<Vec<Departure>, KernelError> {
        let agent = self.agent(descriptor, id)?;
        let Outgoing { to, timeout, retries, .. } = *outgoing;
        let (header, body) = prepare(&agent, outgoing)?;
        let key = SendKey::new(&agent, &header, header.method().is_response().then_some(&to));
        // The segments of a program that does its own RMPP all have one TID.
        let is_own_segment = matches!(&body, Body::Single(mad) if rmpp::is_active(mad));
        let is_queued = self.file(descriptor)?.backlog.iter().any(|send| send.key == key);
        if (is_queued || self.waiting_send(key).is_some()) && !is_own_segment {
            return invalid(format!("transaction {} is already in flight", header.transaction()));
        }
        let send = PreparedSend { agent, key, to, header, body, timeout, retries };
        if is_flow_controlled(&agent, &send.body, timeout) && !self.lacks_flow_control {
            self.file_mut(descriptor)?.backlog.push_back(send);
            return Ok(self.send_backlog(descriptor, id, agenda));
        }
        Ok(self.start_send(send, agenda))
    }

    /// Sends as much of the agent's backlog as it has room for.
    pub fn send_backlog(&mut self, descriptor: Descriptor, id: AgentId, agenda: &mut Agenda) -> Vec<Departure> {
        let Some(file) = self.files.get_mut(&descriptor) else { return Vec::new() };
        let of_agent = file.waiting.values().filter(|send| send.agent.id == id);
        let in_flight = of_agent.filter(|send| is_flow_controlled(&send.agent, &send.body, send.timeout)).count();
        let mut sends = Vec::new();
        for _ in in_flight..SA_REQUESTS_IN_FLIGHT {
            let Some(oldest) = file.backlog.iter().position(|send| send.agent.id == id) else { break };
            sends.extend(file.backlog.remove(oldest));
        }
        sends.into_iter().flat_map(|send| self.start_send(send, agenda)).collect()
    }

    fn start_send(&mut self, send: PreparedSend, agenda: &mut Agenda) -> Vec<Departure> {
        let PreparedSend { agent, key, to, header, mut body, timeout, retries } = send;
        let departures = body.transmission().into_iter().map(|mad| agent.departure(to, mad)).collect();
        // The kernel waits whenever it is given a timeout, even after a response.
        let patience = body.patience(timeout);
        if !patience.is_zero() && !matches!(&body, Body::Single(mad) if is_local(mad)) {
            self.end_send(key, agenda);
            let timer = agenda.schedule(patience, Event::SendTimeout(key));
            let send = WaitingSend { agent, to, timer, header, body, timeout, retries, retries_left: retries };
            if let Some(file) = self.files.get_mut(&key.descriptor) {
                file.waiting.insert(key, send);
            }
        }
        departures
    }

    /// What to transmit again. A request that RMPP has delivered is not repeated, whatever its retries.
    pub fn time_out(&mut self, key: SendKey, agenda: &mut Agenda) -> Vec<Departure> {
        let Some(send) = self.waiting_send(key) else { return Vec::new() };
        let mads = send.body.transmission();
        if send.retries_left > 0 && !mads.is_empty() {
            send.retries_left -= 1;
            return send.transmit(key, mads, agenda);
        }
        let (agent, to, header) = (send.agent, send.to, send.header);
        self.end_send(key, agenda);
        self.queue(&agent, Incoming::TimedOut { mad: header.0.to_vec() }, Some(to));
        Vec::new()
    }

    /// Acts on what the receiver of a segmented send says. An aborted send leaves no record.
    pub(super) fn steer_transfer(&mut self, key: SendKey, control: &Mad, agenda: &mut Agenda) -> Vec<Departure> {
        let Some(send) = self.waiting_send(key) else { return Vec::new() };
        let Body::Segmented(transfer) = &mut send.body else { return Vec::new() };
        let mut departures = Vec::new();
        match transfer.steer(control) {
            Progress::None => return departures,
            Progress::Made if transfer.is_complete() && send.timeout.is_zero() => {}
            Progress::Made => {
                send.retries_left = send.retries;
                let mads = transfer.unsent_segments();
                return send.transmit(key, mads, agenda);
            }
            Progress::Stopped => {}
            Progress::Violated(fault) => departures.push(send.agent.departure(send.to, rmpp::abort(control, fault))),
        }
        self.end_send(key, agenda);
        departures
    }

    pub(super) fn waiting_send(&mut self, key: SendKey) -> Option<&mut WaitingSend> {
        self.files.get_mut(&key.descriptor)?.waiting.get_mut(&key)
    }

    pub(super) fn end_send(&mut self, key: SendKey, agenda: &mut Agenda) {
        let Some(file) = self.files.get_mut(&key.descriptor) else { return };
        let Some(send) = file.waiting.remove(&key) else { return };
        agenda.cancel(send.timer);
        if !file.backlog.is_empty() {
            agenda.schedule(Duration::ZERO, Event::BacklogTurn(key.descriptor, send.agent.id));
        }
    }
}

/// Checks what a program wrote, and makes of it what goes on the wire.
fn prepare(agent: &Agent, outgoing: &Outgoing) -> Result<(MadHeader, Body), KernelError> {
    let mut mad = checks::padded(&outgoing.mad);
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
    if header.class() == ManagementClass::DirectedRoute {
        checks::directed_route(&Smp(mad), agent.port.number)?;
    }

    if !header.method().is_response() {
        let sender_half = header.transaction().sender_half();
        header.set_transaction(TransactionId(u64::from(agent.upper_half) << 32 | u64::from(sender_half)));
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
