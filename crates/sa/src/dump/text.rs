//! OpenSM's format: a record on each line, and a blank line after. A group's members follow its line.

use std::fmt;
use std::io::{self, Write};

use weft_mad::sa::{
    GuidInfoRecord, InformInfo, InformInfoRecord, JoinState, McMemberRecord, Record, Selector, ServiceRecord,
};
use weft_mad::transport::Address;
use weft_mad::{Gid, Guid, GuidBlock, Lid, NodeDescription, PKey, QKey, ServiceLevel};

use super::fields::{self, Values, write};
use super::{Dump, Group, Member, Service, Subscription};

const GUID_INFO: &str = "GUIDInfo Record:";
const GROUP: &str = "MC Group";
const MEMBER: &str = "mcm_port:";
const SUBSCRIPTION: &str = "InformInfo Record:";
const SERVICE: &str = "Service Record:";
const PERMANENT: &str = "(well known)";

/// How much of an MCMemberRecord comes before ProxyJoin.
const GROUP_BYTES: usize = 49;
const DAMAGES_KEPT: usize = 100;

/// It never holds the line's text, which may have a ServiceKey in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Unknown,
    Missing(&'static str),
    Invalid(&'static str),
    MemberWithoutGroup,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => {
                write!(f, "expected {GROUP:?}, {MEMBER:?}, {SUBSCRIPTION:?}, {SERVICE:?} or {GUID_INFO:?}")
            }
            Self::Missing(name) => write!(f, "the record has no {name}="),
            Self::Invalid(name) => write!(f, "the record's {name} is not valid"),
            Self::MemberWithoutGroup => f.write_str("the member does not follow a sound group"),
        }
    }
}

/// The lines that were skipped.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Damages {
    /// Numbered from 1.
    pub first: Vec<(usize, Damage)>,
    pub count: usize,
}

impl Dump {
    /// Leases go by the calendar, since they run on while no manager does. `unix_time` is when the dump was taken.
    pub fn write(&self, out: &mut impl Write, unix_time: u32) -> io::Result<()> {
        for (port, record) in &self.aliases {
            out.write_all(GUID_INFO.as_bytes())?;
            let place = [&port.0.to_be_bytes()[..], &record.lid().0.to_be_bytes(), &[record.block()]].concat();
            write(out, fields::GUID_INFO, &[&place, &record.table().0])?;
            out.write_all(b"\n\n")?;
        }
        self.groups.iter().try_for_each(|group| group.write(out))?;
        self.subscriptions.iter().try_for_each(|subscription| subscription.write(out))?;
        self.services.iter().try_for_each(|service| service.write(out, unix_time))
    }

    /// A damaged line costs only its own record, and a damaged group its members.
    pub fn parse(bytes: &[u8], unix_time: u32) -> (Self, Damages) {
        let (mut dump, mut damages, mut is_in_group) = (Self::default(), Damages::default(), false);
        let lines = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split(|&byte| byte == b'\n');
        for (line, number) in lines.map(<[u8]>::trim_ascii).zip(1..) {
            if !matches!(line, [] | [b'#', ..])
                && let Err(damage) = dump.add(line, unix_time, &mut is_in_group)
            {
                damages.count += 1;
                damages.first.extend((damages.count <= DAMAGES_KEPT).then_some((number, damage)));
            }
        }
        (dump, damages)
    }

    fn add(&mut self, line: &[u8], unix_time: u32, is_in_group: &mut bool) -> Result<(), Damage> {
        let opens_with = |title: &str| {
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            title
                .split(' ')
                .all(|expected| words.next().is_some_and(|word| word.eq_ignore_ascii_case(expected.as_bytes())))
        };
        if opens_with(MEMBER) {
            let group = self.groups.last_mut().filter(|_| *is_in_group).ok_or(Damage::MemberWithoutGroup)?;
            group.members.push(Member::read(line)?);
            return Ok(());
        }
        *is_in_group = false;
        if opens_with(GROUP) {
            self.groups.push(Group::read(line)?);
            *is_in_group = true;
        } else if opens_with(SUBSCRIPTION) {
            self.subscriptions.push(Subscription::read(line)?);
        } else if opens_with(SERVICE) {
            self.services.push(Service::read(line, unix_time)?);
        } else if opens_with(GUID_INFO) {
            let (mut values, mut record) = (Values::read(line, fields::GUID_INFO)?, GuidInfoRecord::default());
            let port = Guid(values.u64());
            record.set_lid(Lid(values.u16())).set_block(values.byte()).set_table(GuidBlock(values.bytes()));
            self.aliases.push((port, record));
        } else {
            return Err(Damage::Unknown);
        }
        Ok(())
    }
}

impl Group {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mark = if self.is_permanent { format!(" {PERMANENT}") } else { String::new() };
        write!(out, "{GROUP} {:#06x} {mark}:", self.record.mlid().0)?;
        // OpenSM keeps the record of the join that made the group.
        let record = *self.record.clone().set_join_state(JoinState::FULL_MEMBER);
        write(out, fields::GROUP, &[&record.bytes()[..GROUP_BYTES], &[0]])?;
        out.write_all(b"\n\n")?;
        for member in &self.members {
            out.write_all(MEMBER.as_bytes())?;
            let scope_and_state = self.record.scope().0 << 4 | member.state.bits();
            write(out, fields::MEMBER, &[&member.gid.0, &[scope_and_state, member.is_by_proxy.into()]])?;
            out.write_all(b"\n\n")?;
        }
        Ok(())
    }

    fn read(line: &[u8]) -> Result<Self, Damage> {
        let mut record = McMemberRecord::default();
        record.0[..GROUP_BYTES].copy_from_slice(&Values::read(line, fields::GROUP)?.bytes::<GROUP_BYTES>());
        let (scope, pkey) = (record.mgid().scope(), record.pkey().as_full());
        record.set_port_gid(Gid::ZERO).set_join_state(JoinState::empty()).set_scope(scope);
        record.set_mtu_selector(Selector::Exactly).set_rate_selector(Selector::Exactly);
        record.set_lifetime_selector(Selector::Exactly).set_pkey(pkey);
        let checks = [
            ("mgid", record.mgid().is_multicast()),
            ("mlid", record.mlid().is_multicast()),
            ("mtu", record.mtu().bytes().is_some()),
            ("pkey", record.pkey().partition() != 0),
            ("rate", record.rate().megabits().is_some()),
        ];
        match checks.into_iter().find(|&(_, is_valid)| !is_valid) {
            Some((name, _)) => Err(Damage::Invalid(name)),
            None => Ok(Self { record, is_permanent: find(line, PERMANENT).next().is_some(), members: Vec::new() }),
        }
    }
}

impl Member {
    fn read(line: &[u8]) -> Result<Self, Damage> {
        let mut values = Values::read(line, fields::MEMBER)?;
        let (gid, state) = (Gid(values.bytes()), JoinState::from_bits_retain(values.byte() & 0xf));
        let member = Self { gid, state, is_by_proxy: values.byte() != 0 };
        if state.is_empty() { Err(Damage::Invalid("scope_state")) } else { Ok(member) }
    }
}

impl Subscription {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (record, wish, address) = (&self.record, self.record.inform_info().0, &self.address);
        out.write_all(SUBSCRIPTION.as_bytes())?;
        let parts: [&[u8]; _] = [
            &record.subscriber_gid().0,
            &record.number().to_be_bytes(),
            // Without the reserved word between these.
            &wish[..20],
            &wish[22..36],
            &address.lid.0.to_be_bytes(),
            &[address.path_bits, 0],
            &address.queue_pair_number.to_be_bytes(),
            &QKey::GSI.0.to_be_bytes(),
            &address.pkey_index.to_be_bytes(),
            &[address.service_level.0],
        ];
        write(out, fields::SUBSCRIPTION, &parts)?;
        if self.is_trusted {
            write(out, fields::TRUSTED, &[&[1]])?;
        }
        out.write_all(b"\n\n")
    }

    fn read(line: &[u8]) -> Result<Self, Damage> {
        let (mut values, mut record) = (Values::read(line, fields::SUBSCRIPTION)?, InformInfoRecord::default());
        record.set_subscriber_gid(Gid(values.bytes())).set_number(values.u16());
        let wish = [&values.bytes::<20>()[..], &[0; 2], &values.bytes::<14>()].concat();
        record.set_inform_info(InformInfo::from_bytes(&wish));
        let (lid, [path_bits, _rate], queue_pair_number) = (Lid(values.u16()), values.bytes(), values.u32());
        let (_q_key, pkey_index, service_level) = (values.u32(), values.u16(), ServiceLevel(values.byte() & 0xf));
        if !(1..1 << 24).contains(&queue_pair_number) {
            return Err(Damage::Invalid("remote_qp"));
        }
        let address = Address { lid, queue_pair_number, service_level, path_bits, pkey_index, global_route: None };
        let is_trusted = Values::read(line, fields::TRUSTED).is_ok_and(|mut values| values.byte() == 1);
        Ok(Self { record, address, is_trusted })
    }
}

impl Service {
    fn write(&self, out: &mut impl Write, unix_time: u32) -> io::Result<()> {
        let record = &self.record;
        out.write_all(SERVICE.as_bytes())?;
        let (id, pkey, lease) =
            (record.id().to_be_bytes(), record.pkey().0.to_be_bytes(), record.lease().to_be_bytes());
        write(out, fields::SERVICE_BEFORE_NAME, &[&id, &record.gid().0, &pkey, &lease, &record.key()])?;
        // OpenSM stops at a quote or after 63 bytes, and then searches for the next field.
        let name = record.name().to_string().replace('\'', r"\x27").replace("data8=", r"data8\x3d");
        write!(out, " name='{name}'")?;
        write(
            out,
            fields::SERVICE_AFTER_NAME,
            &[&record.data(), &unix_time.to_be_bytes(), &self.lease_left.to_be_bytes()],
        )?;
        if let Some(owner) = self.owner {
            write(out, fields::OWNER, &[&owner.0.to_be_bytes()])?;
        }
        out.write_all(b"\n\n")
    }

    fn read(line: &[u8], unix_time: u32) -> Result<Self, Damage> {
        const OPENING: &str = "name='";
        // OpenSM escapes nothing, so its names end at the last quote.
        let opening = find(line, OPENING).next().ok_or(Damage::Missing("name"))?;
        let (before, rest) = (&line[..opening], &line[opening + OPENING.len()..]);
        let (name, after) = rest.split_at(find(rest, "'").next_back().ok_or(Damage::Invalid("name"))?);

        let (mut values, mut record) = (Values::read(before, fields::SERVICE_BEFORE_NAME)?, ServiceRecord::default());
        record.set_id(values.u64()).set_gid(Gid(values.bytes())).set_pkey(PKey(values.u16()));
        record.set_lease(values.u32()).set_key(values.bytes()).set_name(unescape(name));
        let mut values = Values::read(after, fields::SERVICE_AFTER_NAME)?;
        record.set_data(values.bytes());
        let (modified, period) = (values.u32(), values.u32());
        let lease_left = match record.lease() {
            ServiceRecord::ENDLESS_LEASE => ServiceRecord::ENDLESS_LEASE,
            lease => period.min(lease).saturating_sub(unix_time.saturating_sub(modified)),
        };
        let owner = Values::read(after, fields::OWNER).ok().map(|mut values| Guid(values.u64()));
        Ok(Self { record, lease_left, owner })
    }
}

fn find(line: &[u8], text: &str) -> impl DoubleEndedIterator<Item = usize> {
    line.windows(text.len()).enumerate().filter(move |(_, window)| *window == text.as_bytes()).map(|(at, _)| at)
}

fn unescape(mut text: &[u8]) -> NodeDescription {
    let mut name = NodeDescription::default();
    for byte in &mut name.0 {
        let digits = text.strip_prefix(br"\x").and_then(|rest| str::from_utf8(rest.get(..2)?).ok());
        (*byte, text) = match (digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()), text) {
            (Some(escaped), _) => (escaped, &text[4..]),
            (None, [plain, rest @ ..]) => (*plain, rest),
            (None, []) => break,
        };
        if *byte == 0 {
            break;
        }
    }
    name
}
