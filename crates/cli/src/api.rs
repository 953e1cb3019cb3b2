//! `weft api`.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Subcommand;
use weft_gateway::{DEFAULT_RATE, Options, TlsFiles};

use super::Failure;
use super::connection::{DaemonChoice, search};

/// Serve the P_Key REST API that ib-kubernetes and bare-metal managers use
#[derive(clap::Args)]
pub(crate) struct ApiArguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(ServeArguments),
}

/// Serve the API until SIGINT or SIGTERM
///
/// Each request goes to the daemon's control socket, and gets 503 while no daemon runs. Changes and refusals are logged
/// to standard error. SIGHUP reloads the credentials and the certificate.
#[derive(clap::Args)]
struct ServeArguments {
    /// A port of 127.0.0.1, or an IP address and a port. Any address but loopback needs TLS
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = parse_address)]
    listen: SocketAddr,
    /// A private file with a user:password or a token on each line
    #[arg(long, value_name = "FILE")]
    credentials: PathBuf,
    /// The server's certificate in PEM, followed by any intermediate ones
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// A private file with the certificate's key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The most requests per second for each credential
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RATE)]
    max_rate: NonZeroU32,
    #[command(flatten)]
    daemon: DaemonChoice,
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = weft_config::parse_listen_address(text);
    address.ok_or("it must be a port, or an IP address and a port such as 10.0.0.5:443 or [::]:443")
}

pub(crate) fn run(ApiArguments { command: Command::Serve(arguments) }: ApiArguments) -> Result<(), Failure> {
    let ServeArguments { listen, credentials, tls_cert, tls_key, max_rate, daemon } = arguments;
    let find_daemon = Box::new(move |timeout| {
        let found = search::daemons(daemon.guid).and_then(|daemons| search::one_of(daemons, timeout));
        found.map_err(|failure| failure.message)
    });
    let tls = tls_cert.zip(tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
    Ok(weft_gateway::serve(Options { address: listen, credentials, tls, rate: max_rate, find_daemon })?)
}
