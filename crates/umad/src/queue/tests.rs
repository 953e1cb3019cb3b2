//! Tests of `Queue` against a mock of ib_umad.

use std::collections::VecDeque;

use parking_lot::Mutex;
use weft_mad::Lid;
use weft_mad::transport::Address;

use super::*;

/// Behaves as ib_umad does behind one descriptor.
#[derive(Default)]
struct Kernel {
    registered: Vec<(u8, u8, u8, u64)>,
    written: Mutex<Vec<(AgentId, Outgoing)>>,
    queued: Mutex<VecDeque<(Header, Vec<u8>)>>,
    /// Fails every call but `wait`.
    errno: Option<c_int>,
    broken: bool,
    unlinked: bool,
}

impl Kernel {
    fn check(&self) -> io::Result<()> {
        self.errno.map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
    }

    fn deliver(&self, status: u32, mad: &[u8]) {
        let mut header = Header::addressed(&sender());
        header.status = status;
        self.queued.lock().push_back((header, mad.to_vec()));
    }
}

impl Descriptor for Kernel {
    fn register(&mut self, agent: &Registration) -> io::Result<AgentId> {
        self.check()?;
        self.registered.push((agent.class.code(), agent.class_version, agent.rmpp_version, agent.methods));
        Ok(AgentId(self.registered.len() as c_int - 1))
    }

    fn write(&self, agent: AgentId, record: &mut Record, timeout: Duration, retries: u8) -> io::Result<()> {
        self.check()?;
        let datagram = Outgoing { to: record.header().address(), mad: record.mad().to_vec(), timeout, retries };
        self.written.lock().push((agent, datagram));
        Ok(())
    }

    fn wait(&self, _: Duration) -> io::Result<Readiness> {
        Ok(match (self.broken, self.queued.lock().is_empty()) {
            (true, _) => Readiness::Broken,
            (_, true) => Readiness::Idle,
            (_, false) => Readiness::Readable,
        })
    }

    fn read(&self, record: &mut Record) -> io::Result<ReadOutcome> {
        self.check()?;
        let mut queued = self.queued.lock();
        let Some((header, mad)) = queued.pop_front_if(|(_, mad)| mad.len() <= record.mad().len()) else {
            return Ok(ReadOutcome::BufferTooSmall(queued[0].1.len()));
        };
        *record.header() = header;
        record.mad()[..mad.len()].copy_from_slice(&mad);
        Ok(ReadOutcome::Complete(mad.len()))
    }

    fn is_unlinked(&self) -> bool {
        self.unlinked
    }
}

fn open(queue_pair: QueuePair) -> Queue<Kernel> {
    Queue::register(Kernel::default(), sm_agents(queue_pair)).unwrap()
}

fn sender() -> Address {
    Address { lid: Lid(9), queue_pair_number: 77, ..Address::default() }
}

fn datagram(class: u8) -> Outgoing {
    let mut mad = vec![0x55; MAD_SIZE];
    mad[1] = class;
    Outgoing { to: Address::smi(Lid(4)), mad, timeout: Duration::from_millis(200), retries: 3 }
}

fn receive(queue: &Queue<Kernel>) -> Result<Option<Incoming>, PortError> {
    queue.receive(Duration::ZERO)
}

#[test]
fn each_queue_pair_registers_its_classes() {
    assert_eq!(open(QueuePair::Smi).descriptor.registered, [(0x01, 1, 0, 0xa6), (0x81, 1, 0, 0xa6)]);
    assert_eq!(open(QueuePair::Gsi).descriptor.registered, [(0x03, 2, 1, 0x34_0006)]);
    let performance = Queue::register(Kernel::default(), PERFORMANCE_AGENTS).unwrap();
    assert_eq!(performance.descriptor.registered, [(0x04, 1, 0, 0)]);
}

#[test]
fn a_refused_registration_says_why() {
    let failure = |errno| Queue::register(Kernel { errno: Some(errno), ..Kernel::default() }, SMI_AGENTS).err();
    assert!(failure(libc::EINVAL).unwrap().to_string().contains("another subnet manager"));
    assert!(failure(libc::EPROTONOSUPPORT).unwrap().to_string().contains("no QP0"));
    assert_eq!(failure(libc::EPIPE), Some(PortError::DeviceGone));
}

#[test]
fn a_mad_goes_through_the_agent_of_its_class_or_not_at_all() {
    let queue = open(QueuePair::Smi);
    queue.send(&datagram(0x81)).unwrap();
    queue.send(&datagram(0x01)).unwrap();
    assert!(matches!(queue.send(&datagram(0x03)), Err(PortError::Refused(_))));
    assert!(matches!(queue.send(&Outgoing { mad: vec![1], ..datagram(0x01) }), Err(PortError::Refused(_))));
    assert_eq!(*queue.descriptor.written.lock(), [(AgentId(1), datagram(0x81)), (AgentId(0), datagram(0x01))]);
}

#[test]
fn a_mad_arrives_with_its_own_length() {
    let queue = open(QueuePair::Gsi);
    for length in [56, MAD_SIZE, MAD_SIZE + 1, MAX_MAD_LENGTH] {
        let mad: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
        queue.descriptor.deliver(0, &mad);
        assert!(receive(&queue) == Ok(Some(Incoming::Mad { from: sender(), mad })), "{length} bytes");
    }
    assert_eq!(receive(&queue), Ok(None));
}

#[test]
fn a_mad_beyond_the_limit_does_not_block_the_next() {
    let queue = open(QueuePair::Gsi);
    queue.descriptor.deliver(0, &vec![1; MAX_MAD_LENGTH + 1]);
    queue.descriptor.deliver(0, &[2; 56]);
    assert!(receive(&queue) == Ok(None));
    assert_eq!(receive(&queue), Ok(Some(Incoming::Mad { from: sender(), mad: vec![2; 56] })));
}

#[test]
fn a_timeout_brings_back_the_header() {
    let queue = open(QueuePair::Smi);
    queue.descriptor.deliver(110, &[7; 24]);
    assert_eq!(receive(&queue), Ok(Some(Incoming::TimedOut { mad: vec![7; 24] })));
}

#[test]
fn an_interrupted_or_empty_read_is_no_failure() {
    let mut queue = open(QueuePair::Smi);
    queue.descriptor.deliver(0, &[0; MAD_SIZE]);
    for errno in [libc::EINTR, libc::EAGAIN] {
        queue.descriptor.errno = Some(errno);
        assert_eq!(receive(&queue), Ok(None));
    }
}

#[test]
fn a_removed_device_is_told_from_a_refusal() {
    let mut queue = open(QueuePair::Smi);
    queue.descriptor.deliver(0, &[0; MAD_SIZE]);
    queue.descriptor.errno = Some(libc::EINVAL);
    assert!(matches!(queue.send(&datagram(0x81)), Err(PortError::Refused(_))));
    assert!(matches!(receive(&queue), Err(PortError::Refused(_))));

    queue.descriptor.errno = Some(libc::EIO);
    assert_eq!(queue.send(&datagram(0x81)), Err(PortError::DeviceGone));
    assert_eq!(receive(&queue), Err(PortError::DeviceGone));

    queue.descriptor = Kernel { broken: true, ..Kernel::default() };
    assert_eq!(receive(&queue), Err(PortError::DeviceGone));
}

#[test]
fn a_removed_device_is_noticed_on_older_kernels() {
    let mut queue = open(QueuePair::Smi);
    queue.descriptor = Kernel { errno: Some(libc::EINVAL), unlinked: true, ..Kernel::default() };
    assert_eq!(queue.send(&datagram(0x81)), Err(PortError::DeviceGone));
    assert_eq!(queue.receive(Duration::from_millis(1)), Err(PortError::DeviceGone));
}
