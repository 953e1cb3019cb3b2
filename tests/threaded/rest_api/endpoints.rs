//! What each endpoint does beyond the clients' usual requests.

use serde_json::{Value, json};
use weft_fabric::shapes;

use super::gateway::{Gateway, LOGIN, PKEYS, request};
use crate::commands::partition::closed_fabric;
use crate::fabric::ThreadedFabric;

#[test]
fn a_partition_is_created_empty_replaced_and_deleted() {
    let (fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let [h1, h2, h3] = ["H1", "H2", "H3"].map(|host| fabric.api_guid(host));
    let creation = json!({"pkey": "0x20", "index0": true, "ip_over_ib": false});
    gateway.call("POST", &format!("{PKEYS}/add"), &creation).ok();
    gateway.call("POST", &format!("{PKEYS}/add/"), &creation).assert_refused(409, "exists already");
    gateway.call("POST", "/ufmRest/actions/remove_guids_from_pkey", json!({"pkey": "0x20", "guids": []})).ok();
    assert_eq!(
        gateway.get(&format!("{PKEYS}/32/?guids_data=True&qos_conf=False")).json(),
        json!({"partition": "api_pkey_0x20", "ip_over_ib": false, "guids": []})
    );

    let spelled = [format!("0x{h1}"), h2.to_uppercase()];
    gateway.call("POST", PKEYS, json!({"pkey": 32, "guids": spelled, "unknown_field": 1})).ok();
    assert_eq!([fabric.pkeys("H1"), fabric.pkeys("H2")], [[0x8020, 0x0010, 0x7fff]; 2]);
    let replacement = json!({"pkey": "32", "guids": [h2, h3], "memberships": ["limited", "full"], "index0": false});
    gateway.call("PUT", PKEYS, replacement).ok();
    assert_eq!(fabric.pkeys("H1"), [0x7fff, 0x0010]);
    assert_eq!([fabric.pkeys("H2"), fabric.pkeys("H3")], [[0x7fff, 0x0010, 0x0020], [0x7fff, 0x0010, 0x8020]]);
    gateway.call("PUT", &format!("{PKEYS}/qos_conf"), json!({"pkey": "0x20", "rate_limit": 2.5})).ok();
    assert_eq!(gateway.get(&format!("{PKEYS}/0x20?qos_conf=true")).json()["qos_conf"]["rate_limit"], 2.5);

    gateway.call("DELETE", &format!("{PKEYS}/0x20/guids/{h1}%2C{h2}"), "").ok();
    assert_eq!((fabric.pkeys("H2").len(), fabric.pkeys("H3").len()), (2, 3));
    for _ in 0..2 {
        gateway.call("DELETE", &format!("{PKEYS}/0x20"), "").ok();
    }
    assert_eq!(fabric.pkeys("H3"), [0x7fff, 0x0010]);

    gateway.call("PUT", PKEYS, json!({"pkey": "0x21", "guids": [h1]})).ok();
    assert_eq!(fabric.pkeys("H1"), [0x7fff, 0x0010, 0x8021]);
    gateway.call("PUT", PKEYS, json!({"pkey": "0x21", "guids": []})).ok();
    assert!(!daemon.export().contains("api_pkey"));
    let count = |query| gateway.get(&format!("/ufmRest/resources/ports{query}")).json().as_array().unwrap().len();
    assert_eq!(["", "?sys_type=Switch"].map(count), [14, 6]);
}

#[test]
fn an_addition_never_turns_ipoib_off() {
    let (fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let has_ipoib_after = |method, hosts: &[&str], ip_over_ib: bool| {
        let guids = Vec::from_iter(hosts.iter().map(|host| fabric.api_guid(host)));
        gateway.call(method, PKEYS, json!({"pkey": "0xa", "guids": guids, "ip_over_ib": ip_over_ib})).ok();
        gateway.get(&format!("{PKEYS}/0xa")).json()["ip_over_ib"].as_bool()
    };
    assert_eq!(has_ipoib_after("POST", &[], true), None);
    assert_eq!(has_ipoib_after("POST", &["H1"], false), Some(false));
    assert_eq!(has_ipoib_after("POST", &[], true), Some(false));
    assert_eq!(has_ipoib_after("POST", &["H2"], true), Some(true));
    assert_eq!(has_ipoib_after("POST", &["H3"], false), Some(true));
    assert!(fabric.pkeys("H3").contains(&0x800a));
    assert_eq!(has_ipoib_after("PUT", &["H3"], false), Some(false));
}

#[test]
fn names_stay_text_and_the_partitions_of_the_file_refuse_changes() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let guid = fabric.api_guid("H1");
    let file = format!("Default=0x7fff : ALL=full; 1e5=0x1 : 0x{guid}; null=0x2 : ; <b>\"\\=0x3 : ; =0x4 : ;");
    let daemon = fabric.bring_up("H0", &["-P", &fabric.sandbox.write("partitions.conf", file)]);
    daemon.weft(&["partition", "create", "true", "--pkey", "5"]).success();
    let gateway = Gateway::beside(&daemon);
    gateway.call("POST", PKEYS, json!({"pkey": "0x5", "guids": [guid]})).ok();
    let answer = gateway.get(&format!("{PKEYS}?guids_data=true"));
    assert!(answer.head.contains("x-content-type-options: nosniff"));
    let listed = answer.json();
    let names = Value::from_iter(listed.as_object().unwrap().values().map(|partition| partition["partition"].clone()));
    assert_eq!(names, json!(["1e5", "null", "<b>\"\\", "api_pkey_0x4", "true", "management"]));
    assert_eq!(listed["0x1"]["guids"], json!([{"guid": guid, "index0": false, "membership": "limited"}]));
    assert_eq!(listed["0x7fff"]["membership"], "full");

    let before = daemon.export();
    for pkey in ["0x1", "0x7fff"] {
        for (method, path) in [
            ("POST", PKEYS.to_owned()),
            ("PUT", PKEYS.to_owned()),
            ("POST", format!("{PKEYS}/add")),
            ("PUT", format!("{PKEYS}/qos_conf")),
            ("POST", "/ufmRest/actions/remove_guids_from_pkey".to_owned()),
            ("DELETE", format!("{PKEYS}/{pkey}")),
            ("DELETE", format!("{PKEYS}/{pkey}/guids/{guid}")),
        ] {
            let body = json!({"pkey": pkey, "guids": [guid], "mtu_limit": 4});
            gateway.call(method, &path, body).assert_refused(409, "defined by the partition file");
        }
    }
    assert_eq!(daemon.export(), before);
}

#[test]
fn keys_that_are_set_show_as_stand_ins() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let keys = "m_key 0x1111aaaa\nsm_key 0x2222bbbb\nsa_key 0x3333cccc\nm_key_per_port TRUE\n";
    let daemon = fabric.bring_up("H0", &["-F", &fabric.sandbox.write("conf", keys)]);
    let gateway = Gateway::beside(&daemon);
    assert_eq!(
        gateway.get("/ufmRest/app/smconf").json(),
        json!({"subnet_prefix": "0xfe80000000000000", "m_key": "0x0000000000000002", "sm_key": "0x0000000000000002",
            "sa_key": "0x0000000000000002", "m_key_per_port": true})
    );
    // Without a partition file, the default partition is open, and no request can change it.
    let open = json!({"0x7fff": {"partition": "management", "ip_over_ib": true, "membership": "full"}});
    assert_eq!(gateway.get(PKEYS).json(), open);
    let removal = json!({"pkey": "0x7fff", "guids": [fabric.api_guid("H1")]});
    assert_eq!(gateway.call("POST", "/ufmRest/actions/remove_guids_from_pkey", removal).status, 409);
    assert_eq!(gateway.call("DELETE", &format!("{PKEYS}/0x7fff"), "").status, 409);
}

#[test]
fn concurrent_changes_lose_nothing() {
    let (_fabric, daemon) = closed_fabric();
    let gateway = Gateway::beside(&daemon);
    let guid = |number: u64| format!("{:016x}", 0x0200_0000_0000_0000 + number);
    let burst = |changes: Vec<(&str, u64)>| {
        let send = |(path, number): (&str, u64)| {
            let body = json!({"pkey": "0xa", "guids": [guid(number)], "ip_over_ib": number % 8 == 7});
            let mut connection = gateway.connect();
            connection.send(request("POST", path, LOGIN, body));
            connection
        };
        for mut connection in Vec::from_iter(changes.into_iter().map(send)) {
            connection.answer().ok();
        }
    };
    burst((0..40).map(|number| (PKEYS, number)).collect());
    burst(
        (0..20)
            .flat_map(|number| [("/ufmRest/actions/remove_guids_from_pkey", number), (PKEYS, 40 + number)])
            .collect(),
    );
    let partition = gateway.get(&format!("{PKEYS}/0xa?guids_data=true")).json();
    let members = Value::from_iter(partition["guids"].as_array().unwrap().iter().map(|member| member["guid"].clone()));
    assert_eq!((members, &partition["ip_over_ib"]), (Value::from_iter((20..60).map(guid)), &json!(true)));
}
