//! Connections: how many there may be, how long they may wait, and how they end without losing a reply.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderValue, Method, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::shutdown::ShutdownPhase;
use super::{App, handle, own_routes, respond};
use crate::protocol::{OpenAiChat, Protocol};
use crate::upstream::TimeoutIo;

/// The pause after a failed `accept`. It fails when file descriptors run out, and they come back.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// The most connections past the limit that get an error reply at once. Any more are closed unanswered.
const MAX_REFUSALS: usize = 256;
/// How long a connection may take to send a request that will be refused, or a last reply to leave.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long bytes that are already on their way may take to arrive.
const IN_FLIGHT: Duration = Duration::from_millis(250);
/// A little more than the page waits between two polls.
const PAGE_POLL: Duration = Duration::from_millis(600);

/// Whether a connection came within the limit.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Admission {
    Granted,
    Refused,
}

/// Returns once the shutdown has begun, and every connection has ended or run out of time.
pub(crate) async fn serve(listener: TcpListener, app: Arc<App>) {
    let permits =
        [(Admission::Granted, app.limits.connections.min(Semaphore::MAX_PERMITS)), (Admission::Refused, MAX_REFUSALS)];
    let permits = permits.map(|(admission, count)| (admission, Arc::new(Semaphore::new(count))));
    let mut connections = JoinSet::new();
    let mut admit = |socket: TcpStream| {
        while connections.try_join_next().is_some() {}
        let free =
            permits.iter().find_map(|(admission, free)| Some((*admission, free.clone().try_acquire_owned().ok()?)));
        if let Some((admission, permit)) = free {
            let app = app.clone();
            connections.spawn(async move {
                serve_connection(socket, app, admission).await;
                drop(permit);
            });
        }
    };

    loop {
        tokio::select! {
            biased;
            () = app.shutdown.reached(ShutdownPhase::Draining) => break,
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => admit(socket),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    backlog(listener, app.limits.connections).into_iter().for_each(admit);

    let out_of_time = async {
        app.shutdown.reached(ShutdownPhase::Over).await;
        sleep(SHORT_TIMEOUT).await;
    };
    tokio::select! {
        () = async { while connections.join_next().await.is_some() {} } => {}
        () = out_of_time => {}
    }
}

/// Closes `listener`. The system has accepted these connections already, so their requests are on the way.
fn backlog(listener: TcpListener, most: usize) -> Vec<TcpStream> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let adopt = |socket: std::net::TcpStream| socket.set_nonblocking(true).and_then(|()| TcpStream::from_std(socket));
    listener.incoming().take(most).map_while(Result::ok).flat_map(adopt).collect()
}

async fn serve_connection(socket: TcpStream, app: Arc<App>, admission: Admission) {
    // Turns off Nagle's algorithm. A failure is harmless: tokens only arrive later.
    let _ = socket.set_nodelay(true);
    let Ok(peer) = socket.peer_addr() else { return };
    let (is_subscription, is_page) = (Arc::new(AtomicBool::new(false)), AtomicBool::new(false));
    let service = service_fn(|request: http::Request<_>| {
        let (app, is_subscription) = (app.clone(), is_subscription.clone());
        let is_poll = request.headers().contains_key(own_routes::FROM_PAGE);
        is_page.store(is_poll, Ordering::Relaxed);
        async move {
            let is_get = request.method() == Method::GET;
            let mut response = handle(&app, request, peer.ip(), admission).await;
            is_subscription.store(is_get && respond::has_type(&response, "text/event-stream"), Ordering::Relaxed);
            if admission == Admission::Refused || (app.shutdown.has_begun() && !is_poll) {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let client_timeout = if admission == Admission::Granted { app.limits.client_timeout } else { SHORT_TIMEOUT };
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(client_timeout)
        .serve_connection(TokioIo::new(TimeoutIo::with_writes(socket, client_timeout)), service);

    let stopping = async {
        app.shutdown.reached(ShutdownPhase::Draining).await;
        // The page can open no new connection now, so it keeps this one to show the running turns until they end.
        while is_page.load(Ordering::Relaxed) && !app.engine.monitor.running().is_empty() {
            sleep(PAGE_POLL).await;
        }
        sleep(IN_FLIGHT).await;
    };
    let ended = tokio::select! {
        ended = &mut connection => ended,
        () = stopping => {
            // A feed of events, such as llama.cpp's `/models/sse`, has no end to wait for.
            if is_subscription.load(Ordering::Relaxed) {
                return;
            }
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };

    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    let mut socket = io.into_inner().into_socket();
    match ended {
        Ok(()) => {}
        // With nothing read, the connection was merely idle.
        Err(error) if error.is_timeout() && !read_buf.is_empty() => {
            let _ = timeout(SHORT_TIMEOUT, socket.write_all(&too_slow(&app))).await;
        }
        // The client left, stopped reading or speaks no HTTP. There is nobody to tell.
        Err(_) => return,
    }
    linger(socket).await;
}

/// The 408 reply for a request head that came too slowly, which hyper does not write.
fn too_slow(app: &App) -> Vec<u8> {
    let body = OpenAiChat.error(&app.limits.client_too_slow());
    let head = "HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: application/json";
    [format!("{head}\r\ncontent-length: {}\r\n\r\n", body.len()).into_bytes(), body].concat()
}

/// Reads on while the client is still sending. Closing with bytes unread would reset the connection, and a client
/// that writes all its request before it reads would never see why it was refused.
async fn linger(mut socket: TcpStream) {
    const LONGEST: Duration = Duration::from_secs(10);
    let _ = socket.shutdown().await;
    let mut scrap = vec![0; 16 << 10];
    let drain = async { while let Ok(Ok(1..)) = timeout(IN_FLIGHT, socket.read(&mut scrap)).await {} };
    let _ = timeout(LONGEST, drain).await;
}
