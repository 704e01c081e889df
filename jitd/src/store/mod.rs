//! The saved profiles: a database on this host, and optionally a server that a fleet shares.
//! Each has a thread. Whatever fails here costs warm starts and nothing else.

mod database;
mod folder;
mod metrics;
mod remote;
mod requests;
mod retention;
mod writer;

pub use folder::default_folder;
pub use requests::Answer;
pub use retention::{Retention, now};

use anyhow::{Context, Result, ensure};
use database::Database;
use jitd_proto::message::{StoreAction, StoreRequest};
use jitd_proto::metrics::Exposition;
use metrics::{Health, StoreMetrics};
use remote::{RemoteSync, SyncRequest};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::timeout;
use writer::StoreWriter;

const MAX_ERRANDS: usize = 4096;
/// How long an agent's answer waits for the fleet's store. The agent itself does not wait.
const PULL_PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);

/// Users go by name, since their numbers differ from host to host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Service {
    pub user: String,
    pub name: String,
}

pub struct Store {
    local: writer::Handle,
    fleet: Option<mpsc::SyncSender<SyncRequest>>,
    metrics: Arc<StoreMetrics>,
    retention: Retention,
    /// It is disconnected once the threads have ended.
    running: mpsc::Receiver<()>,
}

async fn settled<T>(reply: writer::Reply<T>) -> Result<T, String> {
    timeout(PATIENCE, reply)
        .await
        .ok()
        .and_then(Result::ok)
        .ok_or("the store is too busy to answer")?
}

impl Store {
    pub fn start(
        folder: PathBuf,
        server: Option<redis::Client>,
        retention: Retention,
    ) -> Result<Store> {
        let (metrics, (token, running)) = (Arc::<StoreMetrics>::default(), mpsc::channel());
        let spawn = |name: &str, work: Box<dyn FnOnce() + Send>| {
            let token = token.clone();
            std::thread::Builder::new().name(name.into()).spawn(move || (work(), token)).map(drop)
        };
        let (writer, local) = StoreWriter::new(folder, retention, metrics.clone());
        let (errands, received) = mpsc::sync_channel(MAX_ERRANDS);
        let fleet = server.is_some().then(|| errands.clone());
        if let Some(server) = server {
            let fleet = RemoteSync::new(server, local.clone(), retention, metrics.clone());
            spawn("jitd-fleet", Box::new(|| fleet.run(received)))?;
        }
        // The next pull makes up for a push that finds no room.
        spawn(
            "jitd-store",
            Box::new(|| {
                writer.run(move |changes| _ = errands.try_send(SyncRequest::Push(changes)))
            }),
        )?;
        Ok(Store { local, fleet, metrics, retention, running })
    }

    /// Writes what is queued, if that does not take long.
    pub fn stop(self) {
        let Store { local, fleet, running, .. } = self;
        // By its turn, the writer has passed on all changes.
        let stop = move |_: &Database| Ok(fleet.map(|it| it.try_send(SyncRequest::Stop).is_ok()));
        drop((local.call(stop), local));
        _ = running.recv_timeout(PATIENCE);
    }

    /// Returns whether the fleet's thread has it.
    fn send(&self, errand: SyncRequest) -> bool {
        self.fleet.as_ref().is_some_and(|fleet| fleet.try_send(errand).is_ok())
    }

    pub fn learn(&self, service: &Service, records: Vec<u8>) {
        self.local.learn(service, records);
    }

    async fn read(&self, service: &Service) -> Vec<u8> {
        let service = service.clone();
        settled(self.local.call(move |database| database.read(&service))).await.unwrap_or_default()
    }

    pub async fn recall(&self, service: &Service) -> Vec<u8> {
        let (mut records, (done, is_done)) = (self.read(service).await, oneshot::channel());
        if !records.is_empty() {
            self.send(SyncRequest::Refresh(service.clone()));
        } else if self.send(SyncRequest::Pull(service.clone(), done)) {
            _ = timeout(PULL_PATIENCE, is_done).await;
            records = self.read(service).await;
        }
        self.metrics.recalls[usize::from(!records.is_empty())].fetch_add(1, Relaxed);
        records
    }

    pub async fn answer(&self, request: StoreRequest, records: Vec<u8>) -> Result<Answer, String> {
        let (StoreRequest { action, user, service }, (done, is_done)) =
            (request.clone(), oneshot::channel());
        let named = user.clone().zip(service.clone()).map(|(user, name)| Service { user, name });
        if let Some(service) = named.filter(|_| action == StoreAction::Export)
            && self.send(SyncRequest::Pull(service, done))
        {
            _ = timeout(PULL_PATIENCE, is_done).await;
        }
        let mut answer =
            settled(self.local.call(move |it| requests::answer(it, &request, &records))).await?;
        self.send(SyncRequest::Push(std::mem::take(&mut answer.changes)));
        if let Some(user) = user.filter(|_| action == StoreAction::Clear && self.fleet.is_some()) {
            let (done, reply) = oneshot::channel();
            self.send(SyncRequest::Clear { user, service, done });
            settled(reply)
                .await
                .map_err(|why| format!("cleared this host, but not the fleet's store: {why}"))?;
        }
        Ok(answer)
    }

    pub fn expose(&self, page: &mut Exposition) {
        self.metrics.expose(page, self.retention.bytes, self.fleet.is_some());
    }
}

/// For a state directory that no daemon has open. A damaged store is left where it is.
pub fn answer_in(folder: &Path, request: &StoreRequest, records: &[u8]) -> Result<Answer> {
    let answer = || {
        ensure!(
            request.action == StoreAction::Import || folder::has_database(folder)?,
            "there is none"
        );
        Ok(writer::catch_corruption(|| {
            let database = Database::open(folder, Retention::EVERYTHING, Arc::default())?;
            requests::answer(&database, request, records)
        })?)
    };
    answer().with_context(|| format!("cannot use the store in {}", folder.display()))
}
