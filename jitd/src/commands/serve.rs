//! `jitd serve`: start-up, signals, and what systemd expects of a service.

use crate::config::{Config, DEFAULT_LISTEN, StoreChoice};
use crate::daemon::{self, Daemon, listeners};
use crate::logging::{self, LevelHandle};
use crate::store::{self, Store};
use anyhow::{Context, Result};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tokio::sync::mpsc;

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file, which SIGHUP reads again
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where agents connect [default: jitd/agent.sock under $XDG_RUNTIME_DIR or /run]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Where /metrics is served [default: 127.0.0.1:9833]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Where profiles are stored [default: $STATE_DIRECTORY, or jitd under $XDG_STATE_HOME or ~/.local/state]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Check the config, and exit
    #[arg(long, requires = "config")]
    check: bool,
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(%error, "cannot notify the service manager");
    }
}

fn start_store(config: &Config, folder: Option<PathBuf>) -> Result<Option<Store>> {
    let server = match &config.store {
        StoreChoice::Off => return Ok(None),
        StoreChoice::Local => None,
        StoreChoice::Fleet(url) => Some(redis::Client::open(&**url)?),
    };
    let Some(folder) = folder.or(config.state_dir.clone()).or_else(store::default_folder) else {
        tracing::warn!("keeping no profiles, since the user has no home; set --state-dir");
        return Ok(None);
    };
    // Catch SIGXFSZ, so that a write past the limit on file size fails and does not kill the
    // daemon.
    signal_hook::flag::register(SIGXFSZ, Default::default())?;
    Store::start(folder, server, config.retention()).map(Some)
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let config = Config::load(arguments.config.as_deref())?;
    if arguments.check {
        return Ok(ExitCode::SUCCESS);
    }
    let level = logging::start(&config);
    // This changes the environment, so it must come before any thread starts.
    let (socket, http) = listeners::inherited()?;
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let (socket, _guard) = match socket {
        Some(socket) => (socket, None),
        None => {
            let path = arguments
                .socket
                .or(config.socket.clone())
                .unwrap_or_else(|| jitd_proto::default_sockets().remove(0));
            listeners::bind(&path).map(|(socket, guard)| (socket, Some(guard)))?
        }
    };
    let address = arguments.listen.or(config.listen).unwrap_or(DEFAULT_LISTEN);
    let http = http
        .map_or_else(|| TcpListener::bind(address), Ok)
        .with_context(|| format!("cannot listen on {address}"))?;
    let (listen, path) = (http.local_addr()?, socket.local_addr()?);
    if !listen.ip().is_loopback() && config.token.is_none() {
        tracing::warn!(%listen, "anyone who can reach this address can read the metrics; set token_file");
    }

    let (sender, mut received) = mpsc::unbounded_channel();
    std::thread::spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)));
    // The store survives a panic in redb, so log panics in the log's own format.
    std::panic::set_hook(Box::new(
        |panic| tracing::error!(cause = ?panic.to_string(), "a thread panicked"),
    ));
    let store = start_store(&config, arguments.state_dir)?;
    daemon::run(config, store, socket, Some(http), async |daemon| {
        tracing::info!(socket = ?path.as_pathname().unwrap_or(Path::new("")), %listen, "serving");
        notify(&[NotifyState::Ready]);
        // The thread that serves also pings systemd's watchdog, so that systemd notices if it
        // hangs.
        let watchdog = sd_notify::watchdog_enabled();
        let mut heartbeat = tokio::time::interval(
            watchdog
                .map_or(Duration::from_secs(1), |limit| (limit / 3).max(Duration::from_millis(1))),
        );
        loop {
            tokio::select! {
                _ = heartbeat.tick(), if watchdog.is_some() => notify(&[NotifyState::Watchdog]),
                signal = received.recv() => match signal {
                    Some(SIGHUP) => reload(daemon, arguments.config.as_deref(), &level),
                    _ => break,
                },
            }
        }
        tracing::info!("draining");
        notify(&[NotifyState::Stopping]);
    })?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn reload(daemon: &Daemon, path: Option<&Path>, level: &LevelHandle) {
    notify(
        &[NotifyState::Reloading]
            .into_iter()
            .chain(NotifyState::monotonic_usec_now())
            .collect::<Vec<_>>(),
    );
    match Config::load(path) {
        Ok(mut new) => {
            let old = &mut daemon.registry.borrow_mut().config;
            if new.keep_fixed_settings(old) {
                tracing::warn!(
                    "socket, listen, log_format and the store's settings change only with a restart"
                );
            }
            level.set(new.log_level);
            *old = new;
            tracing::info!("reloaded the config");
        }
        Err(error) => tracing::error!(error = format!("{error:#}"), "kept the old config"),
    }
    notify(&[NotifyState::Ready]);
}
