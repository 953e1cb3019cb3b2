//! The gateway's options and files, TLS, and SIGHUP.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;

use super::gateway::{Gateway, PASSWORD, PKEYS, TOKEN, request};
use crate::commands::partition::closed_fabric;
use crate::common::{Process, Sandbox};

#[test]
fn the_gateway_does_not_start_unprotected() {
    let sandbox = Sandbox::new();
    sandbox.write_private("good", "admin:secret");
    sandbox.write_private("empty", "# admin:secret\n\n");
    sandbox.write_private("no-password", "admin:secret\nother:\n");
    let [_, key] = sandbox.make_certificate("one");
    sandbox.make_certificate("other");
    for (name, mode) in [("group", 0o640), ("world", 0o604), ("writable", 0o620)] {
        fs::set_permissions(sandbox.write(name, fs::read(&key).unwrap()), Permissions::from_mode(mode)).unwrap();
    }
    let running = Gateway::without_daemon(&[]);
    for (words, cause) in [
        ("0 --credentials missing", "missing: No such file"),
        ("0 --credentials .", "a regular file"),
        ("0 --credentials empty", "empty: it has no credential"),
        ("0 --credentials no-password", "line 2: the password is empty"),
        ("0 --credentials group", "its mode is 640; run chmod 600"),
        ("0 --credentials world", "its mode is 604"),
        ("0 --credentials writable", "its mode is 620"),
        ("0.0.0.0:0 --credentials good", "needs TLS"),
        ("[::]:0 --credentials good", "needs TLS"),
        ("0 --credentials good --tls-cert one.crt --tls-key world", "world: it must be private"),
        ("0 --credentials good --tls-cert one.crt --tls-key other.key", "not for the key in other.key"),
        ("0 --credentials good --tls-cert good --tls-key one.key", "good: it must hold certificates"),
        ("0 --credentials good --tls-cert one.crt --tls-key good", "good: it must hold a private key"),
        (&format!("{} --credentials good", running.address), "cannot listen on 127.0.0.1:"),
    ] {
        let finished = sandbox.weft(&format!("api serve --listen {words}"));
        finished.assert_weft_refused(&[cause]);
        assert!(!finished.stderr.contains("secret"));
    }
    for words in ["0", "0 --credentials good --tls-cert one.crt", "host:80 --credentials good"] {
        assert_eq!(sandbox.weft(&format!("api serve --listen {words}")).status.code(), Some(2));
    }
}

#[test]
fn sighup_reloads_the_credentials_however_they_are_saved() {
    let gateway = Gateway::without_daemon(&[]);
    let is_valid =
        |token: &str| gateway.send(request("GET", "/", &format!("Authorization: Basic {token}\r\n"), "")).status != 401;
    let text = format!("\u{feff}admin:{PASSWORD} \r\n\r\n# Für NICo\r\n\tnew-token");
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for (count, bytes) in (1..).zip([text.into_bytes(), utf16]) {
        gateway.sandbox.write_private("credentials", bytes);
        gateway.process.signal(Signal::HUP);
        gateway.log.wait_for_line("Reloaded 1 password and 1 token", count);
        assert!(gateway.get("/").status == 404 && is_valid("new-token") && !is_valid(TOKEN));
    }
    gateway.sandbox.write_private("credentials", "");
    gateway.process.signal(Signal::HUP);
    gateway.log.wait_for_line("The reload has changed nothing", 1);
    assert!(is_valid("new-token"));
    gateway.stop();
}

#[test]
fn tls_is_served_and_sighup_renews_the_certificate() {
    let (fabric, daemon) = closed_fabric();
    let [certificate, key] = fabric.sandbox.make_certificate("server");
    let gateway = Gateway::start(&daemon.socket_folder, &["--tls-cert", &certificate, "--tls-key", &key]);
    let curl = |scheme: &str, flag: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--cacert", &certificate, "--user", &format!("admin:{PASSWORD}")]);
        Process::start(curl.args(flag.split(' ')).arg(format!("{scheme}://{}{PKEYS}/0xa", gateway.address))).finish()
    };
    assert_eq!(curl("https", "--tlsv1.3").success(), "{}");
    assert_eq!(curl("https", "--tls-max 1.2").success(), "{}");
    assert!(!curl("http", "--fail").status.success());
    gateway.log.wait_for_line("the TLS handshake failed", 1);

    fabric.sandbox.make_certificate("server");
    assert!(!curl("https", "--fail").status.success());
    gateway.process.signal(Signal::HUP);
    gateway.log.wait_for_line("Reloaded", 1);
    assert_eq!(curl("https", "--fail").success(), "{}");
    gateway.stop();
}
