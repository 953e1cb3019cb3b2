//! `weft reload`.

use std::io::{self, Write};
use std::time::Duration;

use weft_mad::Guid;

use super::{Failure, print};
use crate::log::escape;
use crate::operator::socket::{self, Client, ClientError, Reloaded, Request};

/// Make the running daemons reread their files, and show what has changed
///
/// A daemon applies all of its files or, if any is wrong, none. The command then exits with status 1.
#[derive(clap::Args)]
pub struct Arguments {
    /// Only the daemon on the port with this GUID [default: every daemon]
    #[arg(short, long, value_name = "GUID", value_parser = parse_guid)]
    guid: Option<Guid>,
    /// How long to wait for each daemon
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let folder = socket::folder();
    let ports = socket::instances(&folder);
    let ports = ports.map_err(|cause| Failure::new(format!("cannot look into {}: {cause}", folder.display())))?;
    let (mut has_reloaded, mut failures) = (false, Vec::new());
    for &port in ports.iter().filter(|&&port| arguments.guid.is_none_or(|wanted| wanted == port)) {
        let reload = |client: Client| client.ask(&Request::Reload, Duration::from_secs(arguments.timeout));
        match Client::connect(&folder, port).and_then(|client| client.map(reload).transpose()) {
            Ok(None) => {}
            Ok(Some(reloaded)) => {
                has_reloaded = true;
                print(&report(port, &reloaded))?;
            }
            Err(ClientError::Refused(cause)) => failures.push(format!("{port}: not reloaded: {cause}")),
            Err(cause) => failures.push(format!("{port}: {cause}")),
        }
    }
    if let Some(last) = failures.pop() {
        failures.iter().for_each(|failure| _ = writeln!(io::stderr(), "weft: {}", escape(failure)));
        return Err(Failure::new(escape(&last)));
    }
    if has_reloaded {
        return Ok(());
    }
    let is_live = |port: &&Guid| matches!(Client::connect(&folder, **port), Ok(Some(_)));
    let others: Vec<String> = ports.iter().filter(is_live).map(Guid::to_string).collect();
    let advice = match others.as_slice() {
        [] => "give weft the daemon's WEFTSM_SOCKET_DIR or OSM_CACHE_DIR, if it has one".into(),
        _ => format!("the choices for -g are {}", others.join(", ")),
    };
    let on_port = arguments.guid.map(|port| format!(" on port {port}")).unwrap_or_default();
    Err(Failure::new(format!("no running weftsm{on_port} has a socket in {}; {advice}", folder.display())))
}

fn report(port: Guid, Reloaded { changes, notices }: &Reloaded) -> String {
    let summary = if changes.is_empty() { "reloaded, with no change of a setting" } else { "reloaded" };
    let notices = notices.iter().map(|notice| format!("warning: {notice}"));
    let details: String = changes.iter().cloned().chain(notices).map(|line| format!("  {}\n", escape(&line))).collect();
    format!("{port}: {summary}\n{details}")
}

/// As the daemon's `-g` takes it.
fn parse_guid(text: &str) -> Result<Guid, &'static str> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).map(Guid).map_err(|_| "it must be a port's GUID, such as 0x0002c90300001235")
}
