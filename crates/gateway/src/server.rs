//! Accepts connections, and acts on signals.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::exchange::{Gateway, Peer};
use crate::limits::MAX_CONNECTIONS;
use crate::secrets::Secrets;
use crate::{Options, StartError, connection, log};

/// The pause after a failure to accept, such as a lack of descriptors.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

struct Server {
    gateway: Arc<Gateway>,
    /// The oldest is first.
    connections: Vec<(Arc<Peer>, JoinHandle<()>)>,
    /// Each connection that may still answer a request has a receiver.
    stop: watch::Sender<()>,
}

pub(crate) async fn run(options: Options) -> Result<(), StartError> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let secrets = Secrets::load(&options)?;
    let address = options.address;
    let listener = listen(address).map_err(|cause| StartError::Listen { address, cause })?;
    let scheme = if secrets.tls.is_some() { "https" } else { "http" };
    log::line(format_args!("Serving {scheme}://{} for {}", listener.local_addr()?, secrets.credentials));
    _ = sd_notify::notify(&[NotifyState::Ready]);

    let gateway = Arc::new(Gateway::new(options, secrets));
    let mut server = Server { gateway, connections: Vec::new(), stop: watch::Sender::new(()) };
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, address)) => server.admit(stream, address).await,
                Err(cause) => {
                    server.gateway.limited_log.line(format_args!("Cannot accept a connection: {cause}"));
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
            },
            _ = hangup.recv() => server.gateway.reload(),
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
        }
    }
    drop(listener);
    server.stop.send_replace(());
    server.stop.closed().await;
    Ok(())
}

/// The default backlog of 128 would make part of a burst of clients wait a second for TCP's retry.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS as u32)
}

impl Server {
    /// At the limit, the oldest connection that has shown no credential is closed, so such connections lock nobody out.
    async fn admit(&mut self, stream: TcpStream, address: SocketAddr) {
        self.connections.retain(|(_, task)| !task.is_finished());
        if self.connections.len() >= MAX_CONNECTIONS {
            let anonymous = self.connections.iter().position(|(peer, _)| !peer.is_known.load(Ordering::Relaxed));
            let closed = anonymous.map(|index| self.connections.remove(index));
            let loser = closed.as_ref().map_or(address, |(peer, _)| peer.address);
            self.gateway
                .limited_log
                .line(format_args!("{loser}: closed at the limit of {MAX_CONNECTIONS} connections"));
            let Some((_, task)) = closed else { return };
            task.abort();
            // The descriptor is free only when the task has ended.
            _ = task.await;
        }
        let peer = Arc::new(Peer { address, is_known: AtomicBool::new(false) });
        let task = tokio::spawn(connection::serve(stream, peer.clone(), self.gateway.clone(), self.stop.subscribe()));
        self.connections.push((peer, task));
    }
}
