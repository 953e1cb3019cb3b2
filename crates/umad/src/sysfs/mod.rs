//! The ports of this host, as sysfs lists them.
//!
//! libibumad's own listing is not used: it reads each port's whole P_Key table, which is too much for polling, and it
//! invents a device where there is none.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use weft_mad::transport::{LinkLayer, LocalPort, PortError};
use weft_mad::{Guid, PortNum, PortState};
use weft_text::{parse_digits, parse_hex};

use crate::os::Fd;

#[cfg(test)]
mod tests;

const DEVICE_FILES: &str = "/dev/infiniband";
/// No attribute is longer than a page.
const MAX_ATTRIBUTE_LENGTH: u64 = 4096;
/// IsSMDisabled in CapabilityMask. The main device of a multi-plane HCA sets this bit.
const IS_SM_DISABLED: u32 = 0x400;

/// The two files that ib_umad makes for a port.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeviceFile {
    Umad,
    IsSm,
}

struct DeviceFileEntry {
    name: String,
    kind: DeviceFile,
    device: String,
    port: PortNum,
}

impl DeviceFileEntry {
    fn is(&self, kind: DeviceFile, port: &LocalPort) -> bool {
        self.kind == kind && self.device == port.device && self.port == port.number
    }
}

pub(crate) struct Sysfs {
    devices: PathBuf,
    device_files: PathBuf,
}

impl Sysfs {
    pub(crate) fn at(classes: impl AsRef<Path>) -> Self {
        Self { devices: classes.as_ref().join("infiniband"), device_files: classes.as_ref().join("infiniband_mad") }
    }

    /// Devices come in alphabetical order, as they do for OpenSM, so that both choose the same first port.
    pub(crate) fn ports(&self) -> Result<Vec<LocalPort>, PortError> {
        let Some(devices) = list(&self.devices)? else {
            return Err(PortError::Unavailable(format!(
                "no InfiniBand driver is loaded ({} does not exist)",
                self.devices.display()
            )));
        };
        let mut ports = Vec::new();
        for device in devices {
            let names = list(&self.devices.join(&device).join("ports"))?.unwrap_or_default();
            let mut numbers: Vec<u8> = names.iter().filter_map(|name| parse_u8(name)).collect();
            numbers.sort_unstable();
            for number in numbers {
                ports.extend(skip_if_unreadable(self.port(&device, PortNum(number)))?);
            }
        }
        if ports.iter().any(|port| port.link_layer == LinkLayer::InfiniBand) {
            assign_queue_pairs(&mut ports, &self.device_file_entries()?);
        }
        Ok(ports)
    }

    /// Reads a single file, whereas [`Self::ports`] reads several for each port of the host.
    pub(crate) fn state(&self, port: &LocalPort) -> Option<PortState> {
        attribute(&self.port_folder(&port.device, port.number), "state", parse_state).ok()
    }

    /// The N of `umadN` or `issmN` changes whenever the driver reloads, so it is looked up for each open.
    pub(crate) fn device_file(&self, port: &LocalPort, kind: DeviceFile) -> Result<PathBuf, PortError> {
        if list(&self.port_folder(&port.device, port.number))?.is_none() {
            return Err(PortError::DeviceGone);
        }
        match self.device_file_entries()?.into_iter().find(|entry| entry.is(kind, port)) {
            Some(entry) => Ok(Path::new(DEVICE_FILES).join(entry.name)),
            None => Err(PortError::Refused(match kind {
                DeviceFile::Umad => "the port carries no management datagrams (it has no umad device)".to_owned(),
                DeviceFile::IsSm => "the port cannot host a subnet manager (it has no issm device)".to_owned(),
            })),
        }
    }

    fn port_folder(&self, device: &str, number: PortNum) -> PathBuf {
        self.devices.join(device).join("ports").join(number.to_string())
    }

    /// The port as the driver describes it, before its device files are considered.
    fn port(&self, device: &str, number: PortNum) -> io::Result<LocalPort> {
        let folder = self.port_folder(device, number);
        let link_layer = match attribute(&folder, "link_layer", |text| Some(matches!(text, "InfiniBand" | "IB"))) {
            Ok(true) => LinkLayer::InfiniBand,
            Ok(false) => LinkLayer::Ethernet,
            // Kernels that support only InfiniBand have no `link_layer` file.
            Err(error) if error.kind() == io::ErrorKind::NotFound => LinkLayer::InfiniBand,
            Err(error) => return Err(error),
        };
        let state = attribute(&folder, "state", parse_state)?;
        let guid = attribute(&folder, "gids/0", parse_guid);
        let (guid, has_smi) = match link_layer {
            LinkLayer::InfiniBand => (guid?, attribute(&folder, "cap_mask", parse_mask)? & IS_SM_DISABLED == 0),
            // An Ethernet port has no GID until its network interface is up.
            LinkLayer::Ethernet => (guid.unwrap_or_default(), false),
        };
        let has_gsi = link_layer == LinkLayer::InfiniBand;
        Ok(LocalPort { device: device.to_owned(), number, guid, link_layer, state, has_smi, has_gsi })
    }

    fn device_file_entries(&self) -> Result<Vec<DeviceFileEntry>, PortError> {
        let Some(names) = list(&self.device_files)? else {
            return Err(PortError::Unavailable(
                "the kernel module ib_umad is not loaded; run `modprobe ib_umad`".to_owned(),
            ));
        };
        let mut entries = Vec::new();
        for name in names {
            let kind = match name.get(..4) {
                Some("umad") => DeviceFile::Umad,
                Some("issm") => DeviceFile::IsSm,
                _ => continue,
            };
            let folder = self.device_files.join(&name);
            let entry = attribute(&folder, "ibdev", |text| Some(text.to_owned())).and_then(|device| {
                let port = PortNum(attribute(&folder, "port", parse_u8)?);
                Ok(DeviceFileEntry { name, kind, device, port })
            });
            entries.extend(skip_if_unreadable(entry)?);
        }
        Ok(entries)
    }
}

fn assign_queue_pairs(ports: &mut [LocalPort], entries: &[DeviceFileEntry]) {
    for port in ports.iter_mut() {
        let has = |kind| entries.iter().any(|entry| entry.is(kind, port));
        let has_umad = has(DeviceFile::Umad);
        let has_issm = has(DeviceFile::IsSm);
        port.has_smi &= has_umad && has_issm;
        port.has_gsi &= has_umad;
    }
    // A multi-plane HCA keeps QP1 on its main device. The ports that share that GUID have only QP0.
    let main_ports: Vec<Guid> =
        ports.iter().filter(|port| port.has_gsi && !port.has_smi).map(|port| port.guid).collect();
    for port in ports.iter_mut().filter(|port| port.has_smi && main_ports.contains(&port.guid)) {
        port.has_gsi = false;
    }
}

/// Skips a vanishing or broken device, so that it does not hide the others. Running out of descriptors or memory is
/// not the device's fault, and stays an error.
fn skip_if_unreadable<T>(result: io::Result<T>) -> Result<Option<T>, PortError> {
    match result {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)) => {
            Err(PortError::Refused(format!("cannot read sysfs: {error}")))
        }
        other => Ok(other.ok()),
    }
}

/// The sorted names in a folder, or `None` if it does not exist.
fn list(folder: &Path) -> Result<Option<Vec<String>>, PortError> {
    let names = std::fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<io::Result<Vec<_>>>()
    });
    match names {
        Ok(mut names) => {
            names.sort_unstable();
            Ok(Some(names))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(PortError::Refused(format!("cannot list {}: {error}", folder.display()))),
    }
}

fn attribute<T>(folder: &Path, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> io::Result<T> {
    let mut text = String::new();
    Fd::open(&folder.join(name), libc::O_RDONLY)?.take(MAX_ATTRIBUTE_LENGTH).read_to_string(&mut text)?;
    parse(text.trim()).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

fn parse_u8(text: &str) -> Option<u8> {
    parse_digits(text, 10)?.try_into().ok()
}

/// Parses a port state such as `4: ACTIVE`.
fn parse_state(text: &str) -> Option<PortState> {
    /// An active port that is recovering from a link error.
    const ACTIVE_DEFER: u8 = 5;
    let code = parse_u8(text.split(':').next()?)?;
    Some(if code == ACTIVE_DEFER { PortState::Active } else { PortState::from_code(code) })
}

/// `0xa651e848`
fn parse_mask(text: &str) -> Option<u32> {
    parse_hex(text)?.try_into().ok()
}

/// The lower half of `fe80:0000:0000:0000:0002:c903:0001:0203`.
fn parse_guid(text: &str) -> Option<Guid> {
    text.parse::<std::net::Ipv6Addr>().ok().map(|gid| Guid(gid.to_bits() as u64))
}
