//! The operator's commands, on a served fabric.

use std::os::unix::net::UnixStream;

use weft_fabric::shapes;
use weft_sim::Simulator;
use weft_sim::serve::{Client, FaultCommand, Server, SocketPath};

use super::*;

#[test]
fn the_operator_adds_shows_and_removes_virtual_ports() {
    let folder = std::env::temp_dir().join(format!("weft-sim-vports-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let socket = SocketPath::new(&folder.join("sim")).unwrap();
    let server = Server::bind(Simulator::new(shapes::fat_tree2(64), 1), &socket).unwrap();
    let (stop, stopped) = UnixStream::pair().unwrap();
    let serving = std::thread::spawn(move || server.run(stopped));
    let client = Client::connect(&socket).unwrap();
    let add = |target: &str, index| FaultCommand::AddVPort {
        target: target.into(),
        index: VPortIndex(index),
        guid: Some(Guid(0xa1)),
    };
    let remove = FaultCommand::RemoveVPort { target: "H1".into(), index: VPortIndex(2) };
    let add_many = |target: Option<&str>, count| FaultCommand::AddVPorts { target: target.map(Into::into), count };

    for refused in [add("H1", 0), add("S0:1", 1), remove.clone(), add_many(Some("H1"), 1025), add_many(None, 24)] {
        assert!(client.inject(refused).is_err());
    }
    assert!(!client.show().unwrap().contains("VIRTUAL"));
    client.inject(add("H1", 2)).unwrap();
    assert!(client.show().unwrap().contains("0x00000000000000a1     2     0 Down"));
    client.inject(add_many(None, 16)).unwrap();
    client.inject(remove).unwrap();
    let shown = client.show().unwrap();
    let guids = shown.lines().filter(|line| line.ends_with("P_Keys 0xffff")).map(|line| &line[..18]);
    assert_eq!(std::collections::BTreeSet::from_iter(guids).len(), 2048 * 16);

    drop(stop);
    serving.join().unwrap().unwrap();
    std::fs::remove_dir_all(folder).unwrap();
}
