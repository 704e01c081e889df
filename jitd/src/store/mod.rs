//! The store of saved profiles, which lets a process start warm.
//!
//! [`Store`] is the daemon's handle on two threads. The [`writer`] owns this host's database. If
//! the config names a server, [`remote`] shares that database's profiles with other hosts. Both
//! take work from bounded queues, and the daemon never blocks on either queue.
//!
//! Profiles are only hints, so a failure anywhere in here costs warm starts and nothing else. Every
//! wait has a timeout, and work that cannot be queued is dropped.

mod database;
mod error;
mod folder;
mod health;
mod metrics;
mod remote;
mod requests;
mod retention;
mod service;
mod writer;

pub use folder::default_folder;
pub use requests::Answer;
pub use retention::{Retention, now};
pub use service::Service;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender, bounded};
use database::Database;
use jitd_proto::message::{StoreAction, StoreRequest};
use jitd_proto::metrics::Exposition;
use metrics::StoreMetrics;
use remote::{RemoteSync, SyncRequest};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::timeout;
use writer::{StoreWriter, WriterHandle};

const MAX_SYNC_REQUESTS: usize = 4096;
/// How long an answer waits for the fleet's server. An agent runs on while it waits for its answer.
const PULL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for a thread to reply, or for the threads to end.
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Store {
    local: WriterHandle,
    remote: Option<Sender<SyncRequest>>,
    metrics: Arc<StoreMetrics>,
    retention: Retention,
    /// Each thread holds a sender, so this disconnects when all have ended. Unlike a join, waiting
    /// for that can time out.
    running: Receiver<Infallible>,
}

async fn await_reply<T>(reply: writer::Reply<T>) -> Result<T, String> {
    match timeout(TIMEOUT, reply).await {
        Ok(Ok(outcome)) => outcome,
        _ => Err("the store is too busy to answer".into()),
    }
}

/// Starts a thread that holds `running` until `work` returns.
fn spawn(
    name: &str,
    running: Sender<Infallible>,
    work: impl FnOnce() + Send + 'static,
) -> Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(move || {
        work();
        drop(running);
    })?;
    Ok(())
}

/// Returns whether the request was queued, which it is not if there is no server or no room.
fn try_sync(remote: &Option<Sender<SyncRequest>>, request: SyncRequest) -> bool {
    remote.as_ref().is_some_and(|remote| remote.try_send(request).is_ok())
}

impl Store {
    pub fn start(
        folder: PathBuf,
        server: Option<redis::Client>,
        retention: Retention,
    ) -> Result<Store> {
        let metrics = Arc::<StoreMetrics>::default();
        let (is_running, running) = bounded(0);
        let (local, jobs) = writer::queue(metrics.clone());
        let mut remote = None;
        if let Some(server) = server {
            let (sender, requests) = bounded(MAX_SYNC_REQUESTS);
            let sync = RemoteSync::new(server, local.clone(), retention, metrics.clone());
            spawn("jitd-fleet", is_running.clone(), || sync.run(requests))?;
            remote = Some(sender);
        }
        let pushes = remote.clone();
        let writer = StoreWriter::new(folder, retention, metrics.clone(), move |changes| {
            // If the queue is full, the next pull finds these changes again.
            try_sync(&pushes, SyncRequest::Push(changes));
        });
        spawn("jitd-store", is_running, || writer.run(jobs))?;
        Ok(Store { local, remote, metrics, retention, running })
    }

    /// Lets the threads finish what is queued, and waits at most [`TIMEOUT`] for that.
    pub fn stop(self) {
        let Store { local, remote, running, .. } = self;
        // The stop goes through the writer's queue, so that it follows the writer's last push.
        drop(local.call(move |_| Ok(try_sync(&remote, SyncRequest::Stop))));
        drop(local);
        _ = running.recv_timeout(TIMEOUT);
    }

    /// Queues an agent's records to be merged into its service's profiles.
    pub fn save(&self, service: &Service, records: Vec<u8>) {
        self.local.save(service, records);
    }

    async fn read(&self, service: &Service) -> Vec<u8> {
        let service = service.clone();
        await_reply(self.local.call(move |database| database.read(&service)))
            .await
            .unwrap_or_default()
    }

    /// Pulls a service from the fleet's server, and waits a while for that. Returns whether it asked.
    async fn pull(&self, service: Service) -> bool {
        let (done, is_done) = oneshot::channel();
        let is_queued = try_sync(&self.remote, SyncRequest::Pull(service, done));
        if is_queued {
            _ = timeout(PULL_TIMEOUT, is_done).await;
        }
        is_queued
    }

    /// Returns the records for a process that is starting. It waits for the fleet's server only if
    /// this host has none.
    pub async fn load(&self, service: &Service) -> Vec<u8> {
        let mut records = self.read(service).await;
        if !records.is_empty() {
            try_sync(&self.remote, SyncRequest::Refresh(service.clone()));
        } else if self.pull(service.clone()).await {
            records = self.read(service).await;
        }
        let outcome = if records.is_empty() { &self.metrics.misses } else { &self.metrics.hits };
        outcome.fetch_add(1, Relaxed);
        records
    }

    /// Carries out a `jitd store` command, on this host and on the fleet's server.
    pub async fn answer(&self, request: StoreRequest, records: Vec<u8>) -> Result<Answer, String> {
        let StoreRequest { action, user, service } = request.clone();
        if let (StoreAction::Export, Some(user), Some(name)) = (action, &user, &service) {
            self.pull(Service { user: user.clone(), name: name.clone() }).await;
        }
        let reply = self.local.call(move |database| requests::answer(database, &request, &records));
        let mut answer = await_reply(reply).await?;
        try_sync(&self.remote, SyncRequest::Push(std::mem::take(&mut answer.changes)));
        if let (StoreAction::Clear, Some(user), Some(_)) = (action, user, &self.remote) {
            let (done, reply) = oneshot::channel();
            try_sync(&self.remote, SyncRequest::Clear { user, service, done });
            await_reply(reply)
                .await
                .map_err(|why| format!("cleared this host, but not the fleet's store: {why}"))?;
        }
        Ok(answer)
    }

    pub fn expose(&self, page: &mut Exposition) {
        self.metrics.expose(page, self.retention.bytes, self.remote.is_some());
    }
}

/// Carries out a `jitd store` command on a state directory that no daemon has open. Unlike the
/// daemon, it leaves a damaged store where it is.
pub fn answer_in(folder: &Path, request: &StoreRequest, records: &[u8]) -> Result<Answer> {
    let answer = || {
        ensure!(
            request.action == StoreAction::Import || folder::has_database(folder)?,
            "there is none"
        );
        Ok(error::catch_corruption(|| {
            let database = Database::open(folder, Retention::EVERYTHING, Arc::default())?;
            requests::answer(&database, request, records)
        })?)
    };
    answer().with_context(|| format!("cannot use the store in {}", folder.display()))
}
