//! Where to listen for TCP connections.

use std::net::{Ipv4Addr, SocketAddr};

use super::{Form, Syntax, UNSET, is_unset};

/// A port without an address listens on loopback. Host names are refused, because resolving one may hang.
pub fn parse_listen_address(text: &str) -> Option<SocketAddr> {
    let on_loopback = text.parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or(text.parse().ok())
}

pub(crate) struct Listener;

impl Syntax<Option<SocketAddr>> for Listener {
    fn parse(&self, text: &str, _: &Option<SocketAddr>) -> Option<Option<SocketAddr>> {
        if is_unset(text) || text.eq_ignore_ascii_case("off") {
            return Some(None);
        }
        parse_listen_address(text).map(Some)
    }
    fn format(&self, value: &Option<SocketAddr>) -> Vec<String> {
        vec![value.map_or(UNSET.into(), |address| address.to_string())]
    }
    fn expected(&self) -> String {
        "a TCP port, an IP address with a port such as 0.0.0.0:9315 or [::]:9315, or off".to_owned()
    }
    fn form(&self) -> Form {
        Form::Text
    }
}
