//! OpenSM's console, on standard input or on a TCP port of the loopback interface.

mod answer;
mod balance;
mod command;
mod connection;
mod nodes;
mod perfmgr;
mod port_status;
mod status;

use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;

use connection::Connection;
use tracing::{info, warn};
use weft_config::Settings;
use weft_state::thread::spawn;

use super::acceptor::{Acceptor, Slots};
use crate::handle::Handle;
use crate::service_faults::{Service, ServiceFaults};

const MAX_CLIENTS: usize = 8;

/// Who can reach the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    /// Whoever started the daemon.
    Local,
    /// Any user of this host, or a program that can be made to connect, such as a browser.
    Loopback,
}

/// The running console. Dropping it closes the TCP port.
pub(crate) struct Console {
    _acceptor: Option<Acceptor>,
}

impl Console {
    /// A failure is only logged, because the SM can run without a console.
    pub(crate) fn open(settings: &Settings, daemon: Handle, faults: &ServiceFaults) -> Option<Self> {
        let opened = match settings.console {
            weft_config::Console::Off => return None,
            weft_config::Console::Socket => {
                warn!("The console is off: socket would open it to the network without a login. Use loopback");
                return None;
            }
            weft_config::Console::Local if settings.daemon => {
                warn!("The console is off: local needs a standard input, which a daemon lacks. Use loopback");
                return None;
            }
            weft_config::Console::Local => read_standard_input(daemon).map(|()| None),
            weft_config::Console::Loopback => listen(settings.console_port, daemon).map(Some),
        };
        faults
            .note(Service::Console, "Running without the console", opened)
            .map(|acceptor| Self { _acceptor: acceptor })
    }
}

fn read_standard_input(daemon: Handle) -> io::Result<()> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let serve_client = move || match Connection::new(&input, &output, Access::Local, &daemon).hold() {
        Ok(()) => info!("The console is closed: its input has ended"),
        Err(cause) => warn!("The console is closed: {cause}"),
    };
    spawn("console", serve_client).map(drop)
}

fn listen(port: u16, daemon: Handle) -> io::Result<Acceptor> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(|cause| io::Error::other(format!("cannot listen on port {port}: {cause}")))?;
    info!("Console listening on port {}", listener.local_addr()?.port());
    let slots = Slots::new(MAX_CLIENTS);
    Acceptor::start("console", listener.into(), move |client| {
        let daemon = daemon.clone();
        let serve_client =
            move |client: &File, _: &_| Connection::new(client, client, Access::Loopback, &daemon).hold();
        if let Some(mut client) = slots.serve(client, serve_client) {
            _ = client.write_all(format!("The console has {MAX_CLIENTS} connections already\n").as_bytes());
        }
    })
}
