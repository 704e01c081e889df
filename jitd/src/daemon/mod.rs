//! The daemon: one thread that serves agents and clients on a Unix socket, and metrics over HTTP.
//!
//! Any local user can connect, so no peer is trusted, and one user must not be able to starve or
//! observe another. The daemon identifies a peer only by the credentials that the kernel reports.
//! All the memory and time that a peer can cause it to spend is charged to that UID's
//! [`user::User`], which has limits. Anything that may block, such as the disk, runs on another
//! thread.
//!
//! To follow a connection, start at [`dispatch`], which makes the handshake. It hands an agent to
//! [`agent`], and a client's requests to [`queries`] and [`profiles`]. They all talk through a
//! [`session::Session`], and keep what they learn in the [`registry`], from which [`metrics`]
//! renders a scrape.

mod agent;
mod dispatch;
mod http;
pub mod listeners;
mod metrics;
mod process;
mod profiles;
mod queries;
mod ranking;
mod rate_limiter;
mod registry;
mod scrapers;
mod series;
mod session;
mod socket;
mod state;
mod user;

pub use registry::Registry;
pub use state::Daemon;

use crate::config::Config;
use crate::store::Store;
use listeners::pause_after;
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves until `control` returns, and then reads what peers have already sent, so that no counts
/// are lost. Returns the final registry, from which `jitd run` makes its report.
pub fn run(
    config: Config,
    store: Option<Store>,
    socket: std::os::unix::net::UnixListener,
    http: Option<std::net::TcpListener>,
    control: impl AsyncFnOnce(&Daemon),
) -> io::Result<Registry> {
    crate::rlimits::raise_descriptor_limit();
    let daemon = Rc::new(Daemon {
        registry: RefCell::new(Registry::new(config)),
        scrapers: RefCell::default(),
        store,
        stopping: watch::Sender::new(false),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        socket.set_nonblocking(true)?;
        let mut servers = JoinSet::new();
        servers.spawn_local(accept_peers(daemon.clone(), UnixListener::from_std(socket)?));
        if let Some(http) = http {
            http.set_nonblocking(true)?;
            servers.spawn_local(http::serve(daemon.clone(), TcpListener::from_std(http)?));
        }
        control(&daemon).await;
        daemon.stopping.send_replace(true);
        if tokio::time::timeout(DRAIN_TIMEOUT, servers.join_all()).await.is_err() {
            tracing::warn!("some peers did not finish in {DRAIN_TIMEOUT:?}");
        }
        io::Result::Ok(())
    })?;
    let registry = daemon.registry.replace(Registry::new(Config::default()));
    if let Some(store) = Rc::into_inner(daemon).and_then(|daemon| daemon.store) {
        store.stop();
    }
    Ok(registry)
}

async fn accept_peers(daemon: Rc<Daemon>, listener: UnixListener) {
    let mut sessions = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => _ = sessions.spawn_local(dispatch::serve(daemon.clone(), stream)),
                Err(error) => pause_after(error).await,
            },
            Some(_) = sessions.join_next() => {}
            () = daemon.stopped() => break,
        }
    }
    // A short-lived process may have connected, reported and exited while still in the backlog.
    let listener = listener.into_std();
    for stream in listener.iter().flat_map(|listener| listener.incoming().map_while(Result::ok)) {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream))
        {
            sessions.spawn_local(dispatch::serve(daemon.clone(), stream));
        }
    }
    drop(listener);
    while sessions.join_next().await.is_some() {}
}
