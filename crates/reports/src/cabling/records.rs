//! The records of `weftsm-cabling.GUID`. Each gives the state of one cable, and overrides the earlier ones for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth};

use super::difference::{Unshared, ends};
use super::{Cabling, End, Link, LostCable, LostCables, absent};

pub const HEADING: &str = "weftsm-cabling 1";
/// Stands for a rate that the file does not give, as for a port with an unknown width.
const UNKNOWN_RATE: LinkRate = LinkRate { width: LinkWidth::Other(0), speed: LinkSpeed::Sdr };

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Record {
    Cable(CableRecord),
    Start { known_since: Timestamp },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CableRecord {
    state: CableState,
    ends: [End; 2],
    rate: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CableState {
    Up,
    MissingSince(Timestamp),
    Forgotten,
}

impl CableRecord {
    fn new(state: CableState, Link { ends, rate }: Link) -> Self {
        Self { state, ends, rate: rate.to_string() }
    }

    fn of_lost(cable: Arc<LostCable>) -> Self {
        Self::new(CableState::MissingSince(cable.since), cable.link.clone())
    }
}

impl Cabling {
    pub fn from_records(records: impl IntoIterator<Item = Record>) -> Self {
        let mut cables = BTreeMap::new();
        let mut lost = LostCables::default();
        for record in records {
            match record {
                Record::Cable(CableRecord { state, ends, rate }) => {
                    let link = Link { ends, rate: rate.parse().unwrap_or(UNKNOWN_RATE) };
                    cables.insert(link.ports(), (state, link));
                }
                Record::Start { known_since } => lost.known_since = Some(known_since),
            }
        }
        let mut present = Vec::new();
        for (state, link) in cables.into_values() {
            match state {
                CableState::Up => present.push(link),
                CableState::MissingSince(since) => lost.add(Arc::new(LostCable { link, since })),
                CableState::Forgotten => {}
            }
        }
        let mut cabling = Self::default();
        cabling.adopt(&absent::restore(&cabling.topology, &present), lost);
        cabling
    }

    /// One record for each cable.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let names = self.names();
        let cables =
            self.topology.links().filter_map(|(port, _)| ends(&self.topology, port).filter(|it| it[0] == port));
        let present = cables.map(move |ends| CableRecord::new(CableState::Up, Link::new(&names, ends)));
        with_start(self.lost.known_since, present.chain(self.lost.all().into_iter().map(CableRecord::of_lost)))
    }

    /// One record for each cable that differs from `earlier`.
    pub fn records_since(&self, earlier: &Self) -> Vec<Record> {
        let links_of = |one: &Self, other: &Self| {
            let names = one.names();
            let unshared = Unshared::of(&one.topology, &other.topology);
            BTreeMap::from_iter(unshared.cables().map(|ends| Link::new(&names, ends)).map(|link| (link.ports(), link)))
        };
        let mut old = links_of(earlier, self);
        let mut new = links_of(self, earlier);
        new.retain(|ports, link| old.remove(ports).as_ref() != Some(link));
        let lost = earlier.lost.changes_to(&self.lost);

        let ended = old.into_values().chain(lost.removed.iter().map(|cable| cable.link.clone()));
        let records = ended
            .map(|link| CableRecord::new(CableState::Forgotten, link))
            .chain(lost.added.into_iter().map(CableRecord::of_lost))
            .chain(new.into_values().map(|link| CableRecord::new(CableState::Up, link)));
        let by_ports = records.map(|record| (record.ends.each_ref().map(|end| end.name.key()), record));
        with_start(lost.known_since, BTreeMap::from_iter(by_ports).into_values()).collect()
    }
}

fn with_start(start: Option<Timestamp>, cables: impl Iterator<Item = CableRecord>) -> impl Iterator<Item = Record> {
    start.map(|known_since| Record::Start { known_since }).into_iter().chain(cables.map(Record::Cable))
}
