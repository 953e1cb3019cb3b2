//! Builds SA requests from the fuzzer's bytes. Values come from small pools, so that most are valid and many collide.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use weft_mad::sa::*;
use weft_mad::*;

use crate::fabric::{PARTITION, Port};

const QUERIES: [u16; 17] =
    [0x01, 0x03, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20, 0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0xf3];
const ALIASES: [u64; 4] = [0x0600_0000_0000_0001, 0x0014_0500_0000_0000, 0x0600_0000_0000_0002, u64::MAX];
const MGIDS: [u128; 7] = [
    0xff12_401b_ffff_0000_0000_0000_ffff_ffff,
    0,
    0xff12_0001 << 96 | 1,
    0xff15_a01b << 96 | 1,
    0xff12_401b_8001_0000_0000_0000_ffff_ffff,
    0xff12_601b_ffff_0000_0000_0001_ff00_0001,
    0xff12_601b_ffff_0000_0000_0001_ff00_0002,
];

pub struct RequestBuilder<'a, 'b> {
    pub input: &'a mut Unstructured<'b>,
    pub sender: Port,
    pub ports: &'a [Port],
    /// The groups and the aliases that exist, including those that the SA has assigned.
    pub mgids: Vec<Gid>,
    pub aliases: Vec<Guid>,
}

impl RequestBuilder<'_, '_> {
    pub fn request(&mut self, sa_key: Key) -> Result<Vec<u8>> {
        let change = *self.input.choose(&[Method::Set, Method::Set, Method::Delete])?;
        let (method, attribute, mask, data) = match self.input.int_in_range(0..=8)? {
            0..=2 => self.membership(change)?,
            3 => self.service(change)?,
            4 => self.alias(change)?,
            5 => self.subscription(change)?,
            6 => self.path()?,
            7 => self.multi_path()?,
            _ => self.query()?,
        };
        let transaction = TransactionId(self.input.int_in_range(0..=3)?);
        let mut header = SaHeader::request::<PathRecord>(method, transaction, ComponentMask(mask));
        header.set_attribute(attribute).set_sa_key(if self.is_rare()? { sa_key } else { Key::NONE });
        let mut mad = [&header.0[..], &data].concat();
        while self.is_rare()? {
            let at = self.input.choose_index(mad.len())?;
            mad[at] ^= self.input.arbitrary::<u8>()?;
        }
        let length = if self.is_rare()? { self.input.int_in_range(0..=9000)? } else { mad.len().max(MAD_SIZE) };
        mad.resize(length, 0);
        Ok(mad)
    }

    fn membership(&mut self, method: Method) -> Result<Parts> {
        let mut record = McMemberRecord::default();
        record.set_mgid(self.mgid()?).set_port_gid(self.gid()?).set_pkey(self.pkey()?).set_q_key(QKey(0x0b1b));
        record.set_join_state(JoinState::from_bits_retain(self.input.arbitrary::<u8>()?.wrapping_add(1) & 0xf));
        record.set_mtu_selector(Selector::Exactly).set_mtu(Mtu::BYTES_2048);
        record.set_rate_selector(Selector::Exactly).set_rate(Rate::GBPS_10);
        Ok(parts(method, *self.input.choose(&[0x1_30c7, 0x1_73f7, 0x1_0083, 0x1_0003])?, &record))
    }

    fn service(&mut self, method: Method) -> Result<Parts> {
        let gid = if self.is_rare()? { self.mgid()? } else { self.gid()? };
        let mut record = ServiceRecord::default();
        record.set_id(self.input.int_in_range(0..=2)?).set_gid(gid).set_pkey(self.pkey()?);
        record.set_lease(self.input.arbitrary::<u8>()?.into()).set_key([self.input.arbitrary()?; 16]);
        Ok(parts(method, *self.input.choose(&[0x27, 0x37, 0x3])?, &record))
    }

    fn alias(&mut self, method: Method) -> Result<Parts> {
        let wish = match self.input.int_in_range(0..=2)? {
            0 => Guid(0),
            1 => Guid(*self.input.choose(&ALIASES)?),
            _ => self.gid()?.guid(),
        };
        let mut record = GuidInfoRecord::default();
        record.set_lid(self.port()?.lid).set_block(self.input.int_in_range(0..=2)?);
        record.set_table(GuidBlock::from_guids([wish; GuidBlock::SLOTS]));
        Ok(parts(method, 0x3 | u64::from(self.input.arbitrary::<u8>()? ^ 2) << 4, &record))
    }

    fn subscription(&mut self, change: Method) -> Result<Parts> {
        let trap = TrapNumber::from_code(*self.input.choose(&[0xffff, 64, 65, 66, 144, 256])?);
        let mut wish = InformInfo::default();
        wish.set_first_lid(Lid::PERMISSIVE).set_is_generic(true).set_subscribe((change == Method::Set).into());
        wish.set_notice_type(InformInfo::ANY_TYPE).set_trap_number(trap).set_producer(InformInfo::ANY_PRODUCER);
        Ok(parts(Method::Set, 0, wish.set_gid(if self.is_rare()? { self.gid()? } else { Gid::ZERO })))
    }

    fn path(&mut self) -> Result<Parts> {
        let mut path = PathRecord::from_bytes(&self.input.arbitrary::<[u8; 14]>()?.repeat(5));
        path.set_sgid(self.gid()?).set_dgid(if self.is_rare()? { self.mgid()? } else { self.gid()? });
        path.set_slid(self.port()?.lid).set_dlid(self.port()?.lid).set_pkey(self.pkey()?);
        Ok(parts(self.read_method()?, u64::from(self.input.arbitrary::<u32>()?) ^ 0xc, &path))
    }

    fn multi_path(&mut self) -> Result<Parts> {
        let sources = self.input.int_in_range(1..=8)?;
        let destinations = self.input.int_in_range(1..=8)?;
        let record = *MultiPathRecord::default().set_sgid_count(sources).set_dgid_count(destinations);
        let mut parts = parts(Method::GetMulti, u64::from(self.input.arbitrary::<u32>()?) ^ 0x18_0000, &record);
        for _ in 0..sources + destinations {
            parts.3.extend(self.gid()?.0);
        }
        Ok(parts)
    }

    fn query(&mut self) -> Result<Parts> {
        let attribute = SaAttribute::from_code(*self.input.choose(&QUERIES)?);
        let data = [&self.port()?.lid.0.to_be_bytes()[..], &self.input.arbitrary::<[u8; 4]>()?, &[0; 170]].concat();
        let mask = if self.is_rare()? { self.input.arbitrary()? } else { self.input.int_in_range(0..=15)? };
        Ok((self.read_method()?, attribute, mask, data))
    }

    /// Always false once the input is used up.
    fn is_rare(&mut self) -> Result<bool> {
        Ok(self.input.arbitrary::<u8>()? >= 0xe0)
    }

    fn read_method(&mut self) -> Result<Method> {
        self.input.choose(&[Method::Get, Method::GetTable]).copied()
    }

    fn port(&mut self) -> Result<Port> {
        Ok(if self.input.arbitrary::<u8>()? < 0xa0 { self.sender } else { *self.input.choose(self.ports)? })
    }

    fn gid(&mut self) -> Result<Gid> {
        let is_alias = self.input.arbitrary::<u8>()? >= 0xc0 && !self.aliases.is_empty();
        let guid = if is_alias { *self.input.choose(&self.aliases)? } else { self.port()?.guid };
        Ok(Gid::new(SubnetPrefix::LINK_LOCAL, guid))
    }

    fn mgid(&mut self) -> Result<Gid> {
        let known = MGIDS.iter().map(|mgid| Gid(mgid.to_be_bytes())).chain(self.mgids.iter().copied());
        self.input.choose(&known.collect::<Vec<_>>()).copied()
    }

    fn pkey(&mut self) -> Result<PKey> {
        self.input.choose(&[PKey::DEFAULT_FULL, PKey::DEFAULT_FULL, PKey::DEFAULT_LIMITED, PARTITION]).copied()
    }
}

/// The method, the attribute, the component mask and the data.
type Parts = (Method, SaAttribute, u64, Vec<u8>);

fn parts<R: Record>(method: Method, mask: u64, record: &R) -> Parts {
    (method, R::ID, mask, record.bytes().to_vec())
}
