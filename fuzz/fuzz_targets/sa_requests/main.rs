//! Any sequence of SA requests, while time passes and ports come and go. Each request gets at most one valid reply, a
//! refusal changes nothing, and a port without the SA_Key changes only its own records.

#![no_main]

mod dump;
mod fabric;
mod requests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use dump::Dump;
use fabric::{Fabric, Port, Presence};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use requests::RequestBuilder;
use weft_config::Settings;
use weft_mad::sa::*;
use weft_mad::transport::{Address, Incoming, Outgoing};
use weft_mad::*;
use weft_sa::SubnetAdmin;
use weft_subnet::{GroupMember, SaLink};

const SA_KEY: Key = Key(1);
const MAX_STEPS: usize = 100;

static FABRIC: LazyLock<Fabric> = LazyLock::new(Fabric::new);

fuzz_target!(|bytes: &[u8]| {
    let mut input = Unstructured::new(bytes);
    let mut run = Run::new();
    for _ in 0..MAX_STEPS {
        if input.is_empty() || run.step(&mut input).is_err() {
            break;
        }
    }
});

struct Run {
    sa: SubnetAdmin,
    now: Moment,
    hosts: [Presence; Fabric::HOSTS],
    dump: Dump,
    /// The multicast members that the SA has reported to the sweep.
    members: BTreeMap<Lid, Vec<GroupMember>>,
    /// The groups whose MGID the SA assigned, by the port that asked.
    named: BTreeMap<Guid, Vec<Gid>>,
    unanswered_reports: Vec<Outgoing>,
}

impl Run {
    fn new() -> Self {
        let mut run = Self {
            sa: SubnetAdmin::new(&Settings { sa_key: SA_KEY, ..Settings::default() }),
            now: Moment::START,
            hosts: [Presence::Active; Fabric::HOSTS],
            dump: Dump::default(),
            members: BTreeMap::new(),
            named: BTreeMap::new(),
            unanswered_reports: Vec::new(),
        };
        run.sa.update(FABRIC.snapshot(&run.hosts).into());
        run.dump = run.read_dump();
        run
    }

    fn step(&mut self, input: &mut Unstructured) -> Result<()> {
        match input.arbitrary::<u8>()? {
            0..0xd0 => self.request(input)?,
            0xd0..0xe0 => self.now = self.now + Duration::from_millis(input.arbitrary::<u16>()?.into()),
            0xe0..0xf0 => {
                let presence = *input.choose(&[Presence::Absent, Presence::Active, Presence::Rebooted])?;
                self.hosts[input.int_in_range(1..=Fabric::HOSTS - 1)?] = presence;
                self.sa.update(FABRIC.snapshot(&self.hosts).into());
            }
            0xf0..0xf8 => self.end_reports(input)?,
            0xf8..0xfc => {
                let mut notice = Notice(input.arbitrary::<[u8; 8]>()?.repeat(8).try_into().unwrap());
                self.sa.forward_notices(vec![*notice.set_issuer_lid(input.choose(&FABRIC.ports)?.lid)]);
            }
            0xfc..=0xff => self.reconfigure(input)?,
        }
        self.apply_sa_changes();
        self.dump = self.read_dump();
        let told =
            self.members.iter().flat_map(|(&mlid, all)| all.iter().map(move |it| (mlid, it.port_guid, it.receives)));
        assert_eq!(told.collect::<BTreeSet<_>>(), self.dump.forwarding(&FABRIC.ports));

        let reports = self.sa.tick(self.now);
        assert!(reports.iter().all(|report| report.mad.len() == MAD_SIZE && !report.timeout.is_zero()));
        self.unanswered_reports.extend(reports);
        assert!(self.sa.next_deadline().is_none_or(|deadline| deadline > self.now), "time would stand still");
        Ok(())
    }

    fn request(&mut self, input: &mut Unstructured) -> Result<()> {
        let sender = *input.choose(&FABRIC.ports)?;
        let mgids = self.dump.groups.iter().map(|it| it.mgid());
        let aliases = self.dump.aliases().map(|(_, alias)| alias);
        let mad =
            RequestBuilder { input, sender, ports: &FABRIC.ports, mgids: mgids.collect(), aliases: aliases.collect() }
                .request(SA_KEY)?;
        let from = Address { queue_pair_number: input.int_in_range(1..=2)?, ..address(sender) };

        let mut replies = self.exchange(from, mad.clone());
        let has_changes = self.apply_sa_changes();
        replies.extend(self.serve());
        replies.extend(self.sa.due_replies(self.now));
        assert!(replies.len() <= 1);
        let after = self.read_dump();
        let success = replies.pop().filter(|reply| check_reply(from, &mad, reply) == Status::OK);
        let request =
            SaHeader::decode(&mad).ok().filter(|(it, _)| matches!(it.common().method(), Method::Set | Method::Delete));
        let (Some(reply), Some((header, data))) = (success, request) else {
            assert_eq!((&after, has_changes), (&self.dump, false));
            return Ok(());
        };
        let named = self.named.entry(sender.guid).or_default();
        if header.attribute() == SaAttribute::McMemberRecord && McMemberRecord::from_bytes(data).mgid() == Gid::ZERO {
            named.push(McMemberRecord::from_bytes(&reply.mad[SA_HEADER_SIZE..]).mgid());
        }
        if header.sa_key() != SA_KEY {
            self.dump.assert_only_own_changes(&after, &FABRIC.ports, sender, named);
        }
        Ok(())
    }

    fn end_reports(&mut self, input: &mut Unstructured) -> Result<()> {
        for Outgoing { to, mut mad, .. } in std::mem::take(&mut self.unanswered_reports) {
            if input.arbitrary()? {
                self.sa.receive(&Incoming::TimedOut { mad }, self.now);
            } else {
                mad[3] = Method::ReportResp.code();
                assert_eq!(self.exchange(to, mad), []);
            }
        }
        Ok(())
    }

    fn reconfigure(&mut self, input: &mut Unstructured) -> Result<()> {
        self.sa.reconfigure(&Settings {
            sa_key: SA_KEY,
            consolidate_ipv6_snm_req: input.arbitrary()?,
            drop_event_subscriptions: input.arbitrary()?,
            ipoib_mcgroup_creation_validation: input.arbitrary()?,
            disable_multicast: input.int_in_range(0..=7)? == 7,
            max_rate_enum: input.int_in_range(2..=63)?,
            ..Settings::default()
        });
        if input.int_in_range(0..=7)? == 7 {
            self.sa.resign();
            self.members.clear();
        }
        self.sa.update(FABRIC.snapshot(&self.hosts).into());
        Ok(())
    }

    /// Takes the SA's changes as the sweep would. Returns whether there was anything to write.
    fn apply_sa_changes(&mut self) -> bool {
        let changes = self.sa.take_changes();
        self.sa.note_mfts_written(changes.serial);
        let readings = self.sa.next_block_requests();
        if !readings.is_empty() {
            self.sa.deliver_blocks(readings.iter().map(|&it| (it, Some([0; PAYLOAD_SIZE]))).collect());
        }
        let has_writes = !changes.members.is_empty() || !changes.guid_blocks.is_empty();
        self.members.extend(changes.members);
        has_writes
    }

    fn exchange(&self, from: Address, mad: Vec<u8>) -> Vec<Outgoing> {
        self.sa.receive(&Incoming::Mad { from, mad }, self.now);
        self.serve()
    }

    fn serve(&self) -> Vec<Outgoing> {
        std::iter::from_fn(|| self.sa.serve(self.now)).filter_map(|served| served.reply).collect()
    }

    fn read_dump(&self) -> Dump {
        Dump {
            groups: self.table(Key::NONE),
            members: self.table(SA_KEY),
            services: self.table(SA_KEY),
            guid_blocks: self.table(SA_KEY),
            subscriptions: self.table(SA_KEY),
        }
    }

    fn table<R: Record>(&self, key: Key) -> Vec<R> {
        let mad = SaHeader::request::<R>(Method::GetTable, TransactionId(0), ComponentMask(0))
            .set_sa_key(key)
            .single_mad(&[]);
        let reply = self.exchange(address(FABRIC.ports[0]), mad.clone()).remove(0);
        assert_eq!(check_reply(reply.to, &mad, &reply), Status::OK);
        reply.mad[SA_HEADER_SIZE..].chunks(R::SIZE).map(R::from_bytes).collect()
    }
}

fn address(port: Port) -> Address {
    Address { lid: port.lid, queue_pair_number: 1, ..Address::default() }
}

fn check_reply(from: Address, request: &[u8], reply: &Outgoing) -> Status {
    let request = MadHeader::decode(request).unwrap();
    let (header, data) = SaHeader::decode(&reply.mad).unwrap();
    let response = header.common();
    // Two SMs that answered responses would never stop.
    assert!(!request.method().is_response() && response.method().is_response());
    assert_eq!((response.transaction(), response.class()), (request.transaction(), request.class()));
    assert_eq!((reply.to, reply.timeout, header.sa_key()), (from, Duration::ZERO, Key::NONE));
    let is_table = response.status() == Status::OK && matches!(request.method(), Method::GetTable | Method::GetMulti);
    assert_eq!((header.rmpp_active(), reply.retries > 0), (is_table, is_table));
    let stride = 8 * usize::from(header.attribute_offset());
    assert!(if is_table { data.len().is_multiple_of(stride) } else { reply.mad.len() == MAD_SIZE });
    response.status()
}
