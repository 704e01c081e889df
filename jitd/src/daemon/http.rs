//! Serves `/metrics` and `/healthz`.

use super::listeners::pause_after;
use super::state::Daemon;
use super::{metrics, scrapers};
use hyper::header::{
    ALLOW, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE,
};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

/// Past this, the oldest connection is closed, so that idle ones cannot keep a scraper out.
const MAX_CONNECTIONS: usize = 32;
/// The time allowed for a connection's one request and its response.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 << 10;

pub async fn serve(daemon: Rc<Daemon>, listener: TcpListener) {
    let (mut connections, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    by_age.retain(|connection| !connection.is_finished());
                    if by_age.len() >= MAX_CONNECTIONS && let Some(oldest) = by_age.pop_front() {
                        oldest.abort();
                    }
                    let connection = serve_connection(daemon.clone(), stream, peer.ip());
                    by_age.push_back(connections.spawn_local(connection));
                }
                Err(error) => pause_after(error).await,
            },
            Some(_) = connections.join_next() => {}
            () = daemon.stopped() => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn serve_connection(daemon: Rc<Daemon>, stream: TcpStream, peer: IpAddr) {
    let service = hyper::service::service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(respond(&daemon, &request, peer)))
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
    if let Ok(Err(error)) =
        tokio::time::timeout(TIMEOUT, server.serve_connection(TokioIo::new(stream), service)).await
    {
        tracing::debug!(%error, "an HTTP request failed");
    }
}

fn is_authorized<B>(request: &Request<B>, token: &str) -> bool {
    let credentials =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer")
            && bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()))
    })
}

fn response(
    status: StatusCode,
    header: Option<(HeaderName, &'static str)>,
    body: impl Into<String>,
) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    for (name, value) in [(CONTENT_TYPE, "text/plain; charset=utf-8")].into_iter().chain(header) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn respond<B>(daemon: &Daemon, request: &Request<B>, peer: IpAddr) -> Response<String> {
    let mut registry = daemon.registry.borrow_mut();
    match request.uri().path() {
        "/metrics" | "/healthz" if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            response(StatusCode::METHOD_NOT_ALLOWED, Some((ALLOW, "GET, HEAD")), "use GET\n")
        }
        "/healthz" => response(StatusCode::OK, None, "ok\n"),
        "/metrics"
            if registry
                .config
                .token
                .as_ref()
                .is_some_and(|token| !is_authorized(request, token)) =>
        {
            response(
                StatusCode::UNAUTHORIZED,
                Some((WWW_AUTHENTICATE, "Bearer")),
                "send the bearer token\n",
            )
        }
        "/metrics" => {
            let (mut scrapers, is_scraper) =
                (daemon.scrapers.borrow_mut(), request.headers().contains_key(scrapers::HEADER));
            let shown_at = scrapers.shown_at(peer).filter(|_| is_scraper);
            let text = metrics::render(&mut registry, daemon.store.as_ref(), shown_at);
            if is_scraper {
                scrapers.note_scrape(peer);
            }
            response(StatusCode::OK, Some((CONTENT_TYPE, jitd_proto::metrics::CONTENT_TYPE)), text)
        }
        _ => response(StatusCode::NOT_FOUND, None, "jitd serves /metrics and /healthz\n"),
    }
}
