//! Tests of `Sysfs` against folders that imitate `/sys/class`.

use std::fs;

use tempfile::TempDir;

use super::*;

struct Host(TempDir);

impl Host {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    /// An InfiniBand port in Init, without a `link_layer` file.
    fn add_port(&self, device: &str, number: u8, guid: u16, device_files: &[&str]) {
        let folder = format!("infiniband/{device}/ports/{number}");
        self.write(&format!("{folder}/state"), "2: INIT");
        self.write(&format!("{folder}/cap_mask"), "0xa651e848");
        self.write(&format!("{folder}/gids/0"), &format!("fe80:0000:0000:0000:0002:c903:0000:{guid:04x}"));
        for name in device_files {
            self.write("infiniband_mad/abi_version", "5");
            self.write(&format!("infiniband_mad/{name}/ibdev"), device);
            self.write(&format!("infiniband_mad/{name}/port"), &number.to_string());
        }
    }

    fn sysfs(&self) -> Sysfs {
        Sysfs::at(self.0.path())
    }

    /// Each port's device, number, `has_smi` and `has_gsi`.
    fn summary(&self) -> Vec<String> {
        let line = |port: &LocalPort| format!("{} {} {} {}", port.device, port.number, port.has_smi, port.has_gsi);
        self.sysfs().ports().unwrap().iter().map(line).collect()
    }
}

#[test]
fn a_switch_shows_its_port_zero() {
    let host = Host::new();
    host.add_port("switch0", 0, 0xab, &["umad0", "issm0"]);
    let expected = LocalPort {
        device: "switch0".to_owned(),
        number: PortNum(0),
        guid: Guid(0x0002_c903_0000_00ab),
        link_layer: LinkLayer::InfiniBand,
        state: PortState::Init,
        has_smi: true,
        has_gsi: true,
    };
    assert_eq!(host.sysfs().ports(), Ok(vec![expected]));
}

#[test]
fn ports_come_by_device_and_number() {
    let host = Host::new();
    host.add_port("mlx5_1", 1, 1, &["umad0", "issm0"]);
    host.add_port("mlx5_0", 10, 2, &["umad1", "issm1"]);
    host.add_port("mlx5_0", 2, 3, &[]);
    assert_eq!(host.summary(), ["mlx5_0 2 false false", "mlx5_0 10 true true", "mlx5_1 1 true true"]);
}

#[test]
fn an_ethernet_port_is_listed_without_a_gid_or_ib_umad() {
    let host = Host::new();
    host.write("infiniband/rxe0/ports/1/link_layer", "Ethernet");
    host.write("infiniband/rxe0/ports/1/state", "4: ACTIVE");
    assert_eq!(host.summary(), ["rxe0 1 false false"]);
    assert_eq!(host.sysfs().ports().unwrap()[0].link_layer, LinkLayer::Ethernet);
}

#[test]
fn a_multi_plane_hca_splits_its_queue_pairs() {
    let host = Host::new();
    host.add_port("mlx5_0", 1, 1, &["umad0", "issm0"]);
    host.write("infiniband/mlx5_0/ports/1/link_layer", "InfiniBand");
    host.write("infiniband/mlx5_0/ports/1/cap_mask", "0xa651ec48");
    host.add_port("smi0", 1, 1, &["umad1", "issm1"]);
    host.add_port("smi0", 2, 1, &["umad2", "issm2"]);
    assert_eq!(host.summary(), ["mlx5_0 1 false true", "smi0 1 true false", "smi0 2 true false"]);
}

#[test]
fn a_half_removed_device_hides_no_other() {
    let host = Host::new();
    host.write("infiniband/mlx5_0/node_type", "1: CA");
    host.write("infiniband/mlx5_1/ports/1/state", "1: DOWN");
    host.write("infiniband_mad/umad0/ibdev", "mlx5_1");
    host.add_port("mlx5_2", 1, 1, &["umad1", "issm1"]);
    assert_eq!(host.summary(), ["mlx5_2 1 true true"]);
}

#[test]
fn one_port_is_followed_until_its_device_goes() {
    let host = Host::new();
    for number in 1..=2 {
        host.add_port("mlx4_0", number, number.into(), &["umad0"]);
    }
    let sysfs = host.sysfs();
    let ports = sysfs.ports().unwrap();
    host.write("infiniband/mlx4_0/ports/2/state", "1: DOWN");
    assert_eq!([sysfs.state(&ports[0]), sysfs.state(&ports[1])], [Some(PortState::Init), Some(PortState::Down)]);
    fs::remove_dir_all(host.0.path().join("infiniband/mlx4_0")).unwrap();
    assert_eq!(sysfs.state(&ports[0]), None);
}

#[test]
fn a_missing_driver_or_module_is_named() {
    let host = Host::new();
    assert!(matches!(host.sysfs().ports(), Err(PortError::Unavailable(text)) if text.contains("no InfiniBand driver")));
    host.add_port("mlx5_0", 1, 1, &[]);
    assert!(matches!(host.sysfs().ports(), Err(PortError::Unavailable(text)) if text.contains("modprobe ib_umad")));
}

#[test]
fn a_device_file_is_found_by_device_and_port() {
    let host = Host::new();
    host.add_port("mlx4_0", 1, 1, &["umad7", "issm7"]);
    host.add_port("mlx4_0", 2, 2, &["umad3"]);
    let sysfs = host.sysfs();
    let ports = sysfs.ports().unwrap();
    assert_eq!(sysfs.device_file(&ports[0], DeviceFile::IsSm), Ok("/dev/infiniband/issm7".into()));
    assert_eq!(sysfs.device_file(&ports[1], DeviceFile::Umad), Ok("/dev/infiniband/umad3".into()));
    assert!(matches!(sysfs.device_file(&ports[1], DeviceFile::IsSm), Err(PortError::Refused(_))));

    fs::remove_dir_all(host.0.path().join("infiniband/mlx4_0")).unwrap();
    assert_eq!(sysfs.device_file(&ports[0], DeviceFile::Umad), Err(PortError::DeviceGone));
}
