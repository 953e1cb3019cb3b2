//! The files in `/dev/infiniband` that programs have open.

mod umad;

use std::collections::{BTreeMap, VecDeque};

use rustix::io::Errno;
pub(crate) use umad::UmadFile;
use weft_fabric::{NodeId, PortRef};
use weft_sim_protocol::{FileId, Host};

use super::peer::PeerId;
use super::visible_ports;
use crate::{Descriptor, Simulator};

pub(crate) struct DeviceFile {
    pub peer: PeerId,
    pub port: PortRef,
    pub kind: FileKind,
}

pub(crate) enum FileKind {
    UmadFile(UmadFile),
    IsSm,
    /// A blocking open of an issm device that another program holds.
    AwaitsIsSm,
}

#[derive(Default)]
pub(crate) struct Devices {
    files: BTreeMap<FileId, DeviceFile>,
    by_descriptor: BTreeMap<Descriptor, FileId>,
    /// For each port, the file that holds its issm device, then the files that wait for it.
    claims: BTreeMap<PortRef, VecDeque<FileId>>,
}

pub(crate) struct OpenRequest<'a> {
    pub peer: PeerId,
    pub file: FileId,
    pub host: Host,
    pub name: &'a [u8],
    pub blocking: bool,
}

impl Devices {
    pub(crate) fn open(&mut self, simulator: &mut Simulator, request: &OpenRequest) -> Result<&FileKind, Errno> {
        let OpenRequest { peer, file, host, name, blocking } = *request;
        let (kind, number) = name.split_at_checked(4).ok_or(Errno::NOENT)?;
        let mut ports = visible_ports(simulator, host).into_iter().enumerate();
        let (_, (port, local)) = ports.find(|(index, _)| index.to_string().as_bytes() == number).ok_or(Errno::NOENT)?;
        if self.files.contains_key(&file) {
            return Err(Errno::BUSY);
        }
        let kind = match kind {
            b"umad" => {
                let descriptor = simulator.open_device(port).map_err(|_| Errno::NXIO)?;
                self.by_descriptor.insert(descriptor, file);
                FileKind::UmadFile(UmadFile::new(descriptor))
            }
            b"issm" if local.has_smi => {
                let is_held = self.claims.contains_key(&port);
                match (is_held, blocking) {
                    (false, _) => simulator.set_is_sm(port, true).map_err(|_| Errno::NXIO)?,
                    (true, false) => return Err(Errno::AGAIN),
                    (true, true) => {}
                }
                self.claims.entry(port).or_default().push_back(file);
                if is_held { FileKind::AwaitsIsSm } else { FileKind::IsSm }
            }
            _ => return Err(Errno::NOENT),
        };
        Ok(&self.files.entry(file).or_insert(DeviceFile { peer, port, kind }).kind)
    }

    /// Returns the peer whose blocking open succeeds now, if there is one.
    pub(crate) fn close(&mut self, simulator: &mut Simulator, id: FileId) -> Option<PeerId> {
        let DeviceFile { port, kind, .. } = self.files.remove(&id)?;
        if let FileKind::UmadFile(umad) = kind {
            self.by_descriptor.remove(&umad.descriptor);
            simulator.close(umad.descriptor);
            return None;
        }
        let claims = self.claims.get_mut(&port)?;
        claims.retain(|&claim| claim != id);
        if matches!(kind, FileKind::AwaitsIsSm) {
            return None;
        }
        // `set_is_sm` fails only without power, and a node that loses power loses its files too.
        _ = simulator.set_is_sm(port, false);
        let Some(next) = claims.front().and_then(|next| self.files.get_mut(next)) else {
            self.claims.remove(&port);
            return None;
        };
        _ = simulator.set_is_sm(port, true);
        next.kind = FileKind::IsSm;
        Some(next.peer)
    }

    /// Forgets the files of a device that the simulator has removed, and returns their connections.
    pub(crate) fn forget_node(&mut self, node: NodeId) -> Vec<PeerId> {
        let peers = self.files.extract_if(.., |_, file| file.port.node == node).map(|(_, file)| file.peer).collect();
        self.by_descriptor.retain(|_, file| self.files.contains_key(file));
        self.claims.retain(|port, _| port.node != node);
        peers
    }

    pub(crate) fn get_mut(&mut self, id: FileId) -> Option<&mut DeviceFile> {
        self.files.get_mut(&id)
    }

    pub(crate) fn peer_of(&self, descriptor: Descriptor) -> Option<PeerId> {
        Some(self.files.get(self.by_descriptor.get(&descriptor)?)?.peer)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &DeviceFile> {
        self.files.values()
    }
}
