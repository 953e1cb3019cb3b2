//! TLS and HTTP/1 on one connection.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::exchange::{Gateway, Peer};
use crate::limits::{CLOSING_TIMEOUT, CONNECTION_LIFETIME, HANDSHAKE_TIMEOUT, HEAD_TIMEOUT, LINGER, MAX_HEAD_BYTES};

pub(crate) async fn serve(
    mut stream: TcpStream,
    peer: Arc<Peer>,
    gateway: Arc<Gateway>,
    mut stop: watch::Receiver<()>,
) {
    let outcome = match gateway.secrets().tls.clone() {
        None => serve_http(&mut stream, &peer, &gateway, &mut stop).await,
        Some(acceptor) => {
            let handshake = tokio::select! {
                handshake = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(&mut stream)) => handshake,
                _ = stop.changed() => return,
            };
            match handshake.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(mut secured) => serve_http(&mut secured, &peer, &gateway, &mut stop).await,
                Err(cause) => Err(format!("the TLS handshake failed: {cause}")),
            }
        }
    };
    drop(stop);
    if let Err(cause) = outcome {
        gateway.limited_log.line(format_args!("{}: {cause}", peer.address));
    }
    // A close with unread input resets the connection, and a client that is still sending would lose its refusal.
    _ = stream.shutdown().await;
    _ = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn serve_http(
    stream: &mut dyn Stream,
    peer: &Peer,
    gateway: &Arc<Gateway>,
    stop: &mut watch::Receiver<()>,
) -> Result<(), String> {
    let service = service_fn(|request| async { Ok::<_, Infallible>(gateway.answer(request, peer).await) });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    // Without this, a client that hangs up would cancel the log line of a change that the daemon still makes.
    builder.half_close(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let outcome = tokio::select! {
        outcome = &mut connection => outcome,
        _ = timeout(CONNECTION_LIFETIME, stop.changed()) => {
            connection.as_mut().graceful_shutdown();
            timeout(CLOSING_TIMEOUT, connection).await.unwrap_or(Ok(()))
        }
    };
    match outcome {
        Err(cause) if cause.is_parse() => Err(format!("the request is not understood: {cause}")),
        // The others are idle connections and clients that have gone.
        _ => Ok(()),
    }
}
