//! Which parts of its files an SM has seen edited, and which M_Keys the subnet has had. `weftsm-policy` carries
//! both over a restart.
//!
//! ```text
//! 0x0002c90300a1b2c3 partitions 0x9f86d081884c7d65 edited was 0xfd61a03af4f77d87 fabric 0x60303ae22b998861
//! 0x0002c90300a1b2c3 m_key 0x2c26b46b68ffc68f former 0x00000000005ec2e7
//! ```

use std::collections::BTreeMap;

use weft_mad::{Guid, Key};
use weft_subnet::Digest;

use super::PolicyPart;
use crate::configuration::Configuration;
use crate::keys::SPARE_KEYS;
use crate::state_file::{self, guid, number};

/// The first line, with the version of the format.
pub const HEADING: &str = "weftsm-policy 1";

/// Keyed by the SM's port GUID and the part.
pub type LoadedParts = BTreeMap<(Guid, PolicyPart), LoadedPart>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadedPart {
    files: Digest,
    edit: Option<Edit>,
    /// Only for [`PolicyPart::MKey`], the latest first. A port that missed a change still has one of these keys, and a node
    /// with a duplicate GUID may have overwritten that port's entry in `guid2mkey`.
    former_m_keys: [Key; SPARE_KEYS],
}

impl LoadedPart {
    fn former_m_keys(&self) -> Vec<Key> {
        self.former_m_keys.into_iter().filter(|&key| key != Key::NONE).collect()
    }
}

/// An edit that the fabric does not have yet.
///
/// Each field is `None` until it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Edit {
    /// What the files said before, so that undoing the edit does not count as another edit.
    was: Option<Digest>,
    /// What the ports had when the edit was loaded.
    fabric: Option<Digest>,
    /// What the master said was in force when the edit was loaded.
    master: Option<Digest>,
}

impl Edit {
    fn fields(&mut self) -> [(&'static str, &mut Option<Digest>); 3] {
        [("was", &mut self.was), ("fabric", &mut self.fabric), ("master", &mut self.master)]
    }
}

/// The loaded parts and pending edits of one SM.
#[derive(Clone, Debug)]
pub(super) struct Edits {
    own_port: Guid,
    parts: BTreeMap<PolicyPart, LoadedPart>,
    saved: BTreeMap<PolicyPart, LoadedPart>,
}

impl Edits {
    pub(crate) fn new(own_port: Guid, stored: &LoadedParts) -> Self {
        let own = stored.iter().filter(|((port, _), _)| *port == own_port);
        let parts: BTreeMap<_, _> = own.map(|(&(_, part), &loaded)| (part, loaded)).collect();
        Self { own_port, saved: parts.clone(), parts }
    }

    /// Returns whether the part differs from the last load. The first load ever is not an edit.
    pub(crate) fn load(&mut self, part: PolicyPart, files: &Configuration) -> bool {
        let digest = part.digest(files);
        let loaded = self.parts.entry(part).or_insert(LoadedPart {
            files: digest,
            edit: None,
            former_m_keys: Default::default(),
        });
        let is_edited = loaded.files != digest;
        if is_edited {
            let was = loaded.edit.map_or(Some(loaded.files), |edit| edit.was);
            loaded.files = digest;
            loaded.edit = (part.is_given(files) && was != Some(digest)).then_some(Edit { was, ..Edit::default() });
        }
        is_edited
    }

    pub(crate) fn is_pending(&self, part: PolicyPart) -> bool {
        self.parts.get(&part).is_some_and(|loaded| loaded.edit.is_some())
    }

    /// Ends an edit if another master has changed the fabric since it was loaded: that change is the newer one.
    ///
    /// The `master` digest decides if there is one, because the `fabric` digest also changes when a port goes away.
    pub(crate) fn compare_with_fabric(&mut self, part: PolicyPart, fabric: Option<Digest>, master: Option<Digest>) {
        let Some(LoadedPart { files, edit: slot, .. }) = self.parts.get_mut(&part) else { return };
        let Some(edit) = slot else { return };
        let has_changed = match edit.master.zip(master) {
            Some((then, now)) => now != then && now != *files,
            None => master != Some(*files) && edit.fabric.zip(fabric).is_some_and(|(then, now)| now != then),
        };
        edit.fabric = fabric.or(edit.fabric);
        edit.master = master.or(edit.master);
        if has_changed {
            *slot = None;
        }
    }

    /// Keeps the edit pending while it is written to the fabric, so that a restart finishes an interrupted write.
    ///
    /// `before` is the digest of what was in force. An SM that returns and finds a third one has missed a newer change.
    pub(crate) fn begin_writing(&mut self, part: PolicyPart, before: Option<Digest>) {
        let edit = match part {
            // The ports' digest changes with each write.
            PolicyPart::Partitions | PolicyPart::Qos => Edit { master: before, ..Edit::default() },
            _ => Edit { fabric: before, ..Edit::default() },
        };
        self.parts.entry(part).and_modify(|loaded| loaded.edit = Some(edit));
    }

    pub(crate) fn end(&mut self, part: PolicyPart) {
        self.parts.entry(part).and_modify(|loaded| loaded.edit = None);
    }

    pub(crate) fn former_m_keys(&self) -> Vec<Key> {
        self.parts.get(&PolicyPart::MKey).map(LoadedPart::former_m_keys).unwrap_or_default()
    }

    pub(crate) fn note_former_m_key(&mut self, key: Key) {
        if let Some(LoadedPart { former_m_keys, .. }) = self.parts.get_mut(&PolicyPart::MKey) {
            let last = former_m_keys.iter().position(|&former| former == key).unwrap_or(SPARE_KEYS - 1);
            former_m_keys[..=last].rotate_right(1);
            former_m_keys[0] = key;
        }
    }

    pub(crate) fn take_unsaved(&mut self) -> LoadedParts {
        let changed = self.parts.iter().filter(|&(part, loaded)| self.saved.get(part) != Some(loaded));
        let changes = changed.map(|(&part, &loaded)| ((self.own_port, part), loaded)).collect();
        self.saved.clone_from(&self.parts);
        changes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a port GUID, a part of the policy and a digest, and perhaps `edited` or `former` with their values")]
pub struct PolicyLineError;

/// Parses any run of whole lines after the heading.
pub fn parse(bytes: &[u8]) -> state_file::Parsed<(Guid, PolicyPart), LoadedPart, PolicyLineError> {
    state_file::parse_entries(bytes, |line| entry(line).ok_or(PolicyLineError))
}

pub fn format(parts: &LoadedParts) -> String {
    let line = |((port, part), loaded): (&(Guid, PolicyPart), &LoadedPart)| {
        let mut line = format!("{port} {} {:#018x}", part.name(), loaded.files.0);
        if let Some(mut edit) = loaded.edit {
            line += " edited";
            line.extend(
                edit.fields().iter().filter_map(|(name, digest)| Some(format!(" {name} {:#018x}", digest.as_ref()?.0))),
            );
        }
        line.extend(loaded.former_m_keys().iter().map(|key| format!(" former {:#018x}", key.0)));
        line + "\n"
    };
    parts.iter().map(line).collect()
}

fn entry(line: &str) -> Option<((Guid, PolicyPart), LoadedPart)> {
    let mut words = line.split_whitespace().peekable();
    let port = guid(words.next()?)?;
    let name = words.next()?;
    let files = Digest(number(words.next()?)?);
    let part = PolicyPart::ALL.into_iter().find(|part| part.name() == name)?;
    let mut edit = words.next_if_eq(&"edited").map(|_| Edit::default());
    for (name, digest) in edit.iter_mut().flat_map(Edit::fields) {
        if words.next_if_eq(&name).is_some() {
            *digest = Some(Digest(number(words.next()?)?));
        }
    }
    let mut former_m_keys = [Key::NONE; SPARE_KEYS];
    for key in &mut former_m_keys {
        if words.next_if_eq(&"former").is_some() {
            *key = Key(number(words.next()?).filter(|&key| key != 0)?);
        }
    }
    words.next().is_none().then_some(((port, part), LoadedPart { files, edit, former_m_keys }))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use weft_config::{Partitions, Policy, Source, parse_conf};

    use super::*;

    /// What version 1 of the format holds for the files of the test below.
    const VERSION_1: &str = "0x0000000000000009 partitions 0x7fc58a86536c69e0\n\
                             0x0000000000000009 part_enforce 0x582967534d0f909d\n\
                             0x0000000000000009 m_key 0x17b157168718730c\n\
                             0x0000000000000009 subnet_prefix 0x589404bd5cb942d8\n\
                             0x0000000000000009 lmc 0x8fad34bbb0c1ed09\n\
                             0x0000000000000009 max_op_vls 0x4e07408562bedb8b\n\
                             0x0000000000000009 qos 0x379c3a6c6336522d\n";

    #[test]
    fn files_that_an_earlier_release_loaded_are_no_edit() {
        let conf = "m_key 0x5ec2e7\nm_key_protection_level 2\nm_key_lease_period 60\nlmc 1\nmax_op_vls 3\n\
                    subnet_prefix 0xfe80000000000011\npart_enforce in\nqos TRUE";
        let text =
            "Default=0x7fff, ipoib, mtu=5 : ALL, SELF=full; lab=0x10, indx0, ipoib, sl=2 : 0x21=full, ALL_CAS=both;";
        let partitions = Partitions::parse(Source { path: Path::new("partitions.conf"), text }, &mut Vec::new());
        let files = Configuration {
            settings: parse_conf(Path::new("opensm.conf"), conf.as_bytes()).unwrap().settings,
            policy: Policy { partitions: partitions.unwrap(), ..Policy::default() }.into(),
            ..Configuration::default()
        };
        let mut edits = Edits::new(Guid(9), &LoadedParts::new());
        assert!(PolicyPart::ALL.iter().all(|&part| !edits.load(part, &files)));
        let written = edits.take_unsaved();
        assert_eq!(format(&written), VERSION_1);
        assert_eq!(parse(VERSION_1.as_bytes()), (written, vec![]));
    }

    #[test]
    fn damage_costs_only_its_own_lines() {
        let sound = "0x0000000000000009 m_key 0x0000000000000001 edited former 0x0000000000000007 former 0x0000000000000008\n\
                     0x0000000000000009 lmc 0x0000000000000002 edited was 0x0000000000000003 master 0x0000000000000004\n";
        let (parts, damaged) =
            parse(format!("9 lmc\r\n9 mtu 1\r\n9 lmc 1 2\r\n9 lmc 1 edited was 2 3\r\n{sound}").as_bytes());
        assert_eq!((format(&parts).as_str(), damaged.len()), (sound, 4));
    }
}
