//! The daemon: one thread that serves agents and clients on a Unix socket, and metrics over HTTP.
//!
//! Whoever connects is known only by the kernel's word on who they are. Everything that a peer can
//! make the daemon hold or do is charged to that user, in an [`user::User`].

mod http;
pub mod listeners;
mod metrics;
mod process;
mod profiles;
mod queries;
mod registry;
mod session;
mod socket;
mod user;

use crate::config::Config;
use crate::store::Store;
pub use registry::Registry;
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// After `accept` fails, as it does when descriptors run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Daemon {
    pub registry: RefCell<Registry>,
    store: Option<Store>,
    stopping: watch::Sender<bool>,
}

impl Daemon {
    async fn stopped(&self) {
        // The sender is ours, so this cannot fail.
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }
}

/// Serves until `control` ends, then takes in what peers have already sent.
pub fn run(
    config: Config,
    store: Option<Store>,
    socket: std::os::unix::net::UnixListener,
    http: Option<std::net::TcpListener>,
    control: impl AsyncFnOnce(&Daemon),
) -> io::Result<Registry> {
    raise_descriptor_limit();
    let daemon = Rc::new(Daemon {
        registry: RefCell::new(Registry::new(config)),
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

pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on descriptors");
    }
}

async fn pause_after(error: io::Error) {
    tracing::warn!(%error, "cannot accept a connection");
    tokio::time::sleep(ACCEPT_PAUSE).await;
}

async fn accept_peers(daemon: Rc<Daemon>, listener: UnixListener) {
    let mut sessions = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => _ = sessions.spawn_local(session::serve(daemon.clone(), stream)),
                Err(error) => pause_after(error).await,
            },
            Some(_) = sessions.join_next() => {}
            () = daemon.stopped() => break,
        }
    }
    // A process that has come and gone may still be waiting in the backlog.
    let listener = listener.into_std();
    for stream in listener.iter().flat_map(|listener| listener.incoming().map_while(Result::ok)) {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream))
        {
            sessions.spawn_local(session::serve(daemon.clone(), stream));
        }
    }
    drop(listener);
    while sessions.join_next().await.is_some() {}
}
