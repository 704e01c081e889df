//! The thread that owns the local database.
//!
//! The daemon serves all its peers from one thread, which a slow or failing disk must not block. So
//! every read and write is a job on a bounded queue. Submitting never waits: a job that finds the
//! queue full is dropped, which costs only a warm start. Consecutive saves share one transaction.
//!
//! Jobs run in order, so a read sees every save that was queued before it. After any error the
//! database is closed, and it is reopened at most once a second. Meanwhile jobs fail at once.

use super::database::Database;
use super::error::{StoreError, catch_corruption};
use super::folder;
use super::health::Health;
use super::metrics::StoreMetrics;
use super::retention::Retention;
use super::service::{Changes, Service};
use crossbeam_channel::{Receiver, Sender, bounded, select, tick};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// The length of the queue. A save holds at most one record and one message's worth of bytes.
const MAX_QUEUED: usize = 2048;
const REOPEN_INTERVAL: Duration = Duration::from_secs(1);
/// How often a failed write is retried. Each failure closes the database, so this is long enough
/// to leave it open for reads most of the time.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// Streams of records to merge in one transaction.
type Batch = Vec<(Service, Vec<u8>)>;

enum Job {
    Save(Service, Vec<u8>),
    Call(Box<dyn FnOnce(&mut StoreWriter) + Send>),
}

/// The sending end of the writer's queue. The writer ends when the last handle is dropped.
#[derive(Clone)]
pub struct WriterHandle {
    jobs: Sender<Job>,
    metrics: Arc<StoreMetrics>,
}

/// The receiving end of the writer's queue.
pub struct JobQueue(Receiver<Job>);

impl Drop for JobQueue {
    /// A bounded crossbeam channel keeps its messages for as long as any sender lives. Dropping
    /// them here closes their replies, so that callers do not wait for a writer that has panicked.
    fn drop(&mut self) {
        self.0.try_iter().for_each(drop);
    }
}

/// The result of a call. It is a tokio channel because the daemon's tasks await it.
pub type Reply<T> = oneshot::Receiver<Result<T, String>>;

pub fn queue(metrics: Arc<StoreMetrics>) -> (WriterHandle, JobQueue) {
    let (jobs, receiver) = bounded(MAX_QUEUED);
    (WriterHandle { jobs, metrics }, JobQueue(receiver))
}

impl WriterHandle {
    /// Queues `records` to be merged. If the queue is full, it drops them and counts an error.
    pub fn save(&self, service: &Service, records: Vec<u8>) {
        if self.jobs.try_send(Job::Save(service.clone(), records)).is_err() {
            self.metrics.local.errors.fetch_add(1, Relaxed);
        }
    }

    /// Queues `work` to run on the database. If the queue is full, the reply is closed at once.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        let (answer, reply) = oneshot::channel();
        let job = Job::Call(Box::new(|writer| _ = answer.send(writer.with_database(work))));
        _ = self.jobs.try_send(job);
        reply
    }
}

pub struct StoreWriter {
    folder: PathBuf,
    retention: Retention,
    metrics: Arc<StoreMetrics>,
    /// The open database, or why it is closed.
    database: Result<Database, String>,
    health: Health,
    last_open_attempt: Instant,
    /// The first batch that failed, and when it was last tried. A database on a full disk still
    /// opens, so the store counts as down until this batch has been written.
    failed_batch: Option<(Batch, Instant)>,
    /// Receives the changes of each batch that is written.
    on_change: Box<dyn Fn(Changes) + Send>,
}

impl StoreWriter {
    pub fn new(
        folder: PathBuf,
        retention: Retention,
        metrics: Arc<StoreMetrics>,
        on_change: impl Fn(Changes) + Send + 'static,
    ) -> StoreWriter {
        StoreWriter {
            health: Health::of(folder.display()),
            folder,
            retention,
            metrics,
            database: Err(String::new()),
            last_open_attempt: Instant::now(),
            failed_batch: None,
            on_change: Box::new(on_change),
        }
    }

    /// Runs jobs until the last handle is dropped and the queue is empty.
    pub fn run(mut self, queue: JobQueue) {
        self.open();
        let (jobs, prune) = (&queue.0, tick(PRUNE_INTERVAL));
        loop {
            select! {
                recv(jobs) -> job => {
                    let Ok(first) = job else { return self.close(String::new()) };
                    self.recover();
                    self.run_batch([first].into_iter().chain(jobs.try_iter().take(MAX_QUEUED)));
                }
                recv(prune) -> _ => drop(self.with_database(Database::prune)),
                default(REOPEN_INTERVAL) => self.recover(),
            }
        }
    }

    /// Takes saves from `jobs` up to the first call, writes them together, and then runs that call.
    fn run_batch(&mut self, jobs: impl Iterator<Item = Job>) {
        let (mut batch, mut call) = (Batch::new(), None);
        for job in jobs {
            match job {
                Job::Save(service, records) => batch.push((service, records)),
                Job::Call(work) => {
                    call = Some(work);
                    break;
                }
            }
        }
        if !batch.is_empty() {
            self.write(batch);
        }
        if let Some(work) = call {
            work(self);
        }
    }

    /// Reopens a closed database and retries a failed batch, if either is due.
    fn recover(&mut self) {
        if self.database.is_err() && self.last_open_attempt.elapsed() >= REOPEN_INTERVAL {
            self.open();
        }
        let is_due = |(_, tried_at): &mut (_, Instant)| tried_at.elapsed() >= RETRY_INTERVAL;
        if self.database.is_ok()
            && let Some((batch, _)) = self.failed_batch.take_if(is_due)
            && self.write(batch)
        {
            self.health.record(&self.metrics.local, Ok(()));
        }
    }

    /// Merges the batch into the database, and returns whether that succeeded.
    fn write(&mut self, batch: Batch) -> bool {
        let metrics = self.metrics.clone();
        let profiles = batch.iter().flat_map(|(service, records)| {
            metrics.decode_counting_damage(records).map(move |it| (service, it))
        });
        let mut is_retryable = false;
        let outcome = self.with_database(|database| {
            let merged = database.merge(profiles);
            is_retryable = matches!(merged, Err(StoreError::Other(_)));
            merged
        });
        if is_retryable && self.failed_batch.is_none() {
            self.failed_batch = Some((batch, Instant::now()));
        }
        let Ok(changes) = outcome else { return false };
        (self.on_change)(changes);
        true
    }

    fn open(&mut self) {
        self.last_open_attempt = Instant::now();
        // If the first try finds damage and sets the store aside, the second makes an empty one.
        for _ in 0..2 {
            match catch_corruption(|| {
                Database::open(&self.folder, self.retention, self.metrics.clone())
            }) {
                Ok(database) => {
                    self.database = Ok(database);
                    if self.failed_batch.is_none() {
                        self.health.record(&self.metrics.local, Ok(()));
                    }
                    return;
                }
                Err(problem @ StoreError::Damaged(_)) => self.fail(&problem),
                Err(problem) => return self.fail(&problem),
            }
        }
    }

    fn close(&mut self, why: String) {
        let database = std::mem::replace(&mut self.database, Err(why));
        _ = catch_unwind(AssertUnwindSafe(|| drop(database)));
    }

    /// Closes the database, since redb takes no more writes after an error until it is reopened. A
    /// damaged one is also set aside.
    fn fail(&mut self, problem: &StoreError) {
        self.close(format!("cannot use the store in {}: {problem}", self.folder.display()));
        let outcome =
            matches!(problem, StoreError::Damaged(_)).then(|| folder::set_aside(&self.folder));
        match outcome {
            Some(Ok(aside)) => {
                self.metrics.local.errors.fetch_add(1, Relaxed);
                tracing::error!(%problem, file = ?aside, "set the store aside, to start an empty one");
            }
            Some(Err(error)) => self.health.record(
                &self.metrics.local,
                Err(format!("{problem}, and cannot be set aside: {error}")),
            ),
            None => self.health.record(&self.metrics.local, Err(problem.to_string())),
        }
    }

    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&Database) -> Result<T, StoreError>,
    ) -> Result<T, String> {
        let database = self.database.as_ref().map_err(String::clone)?;
        catch_corruption(|| work(database)).map_err(|problem| {
            self.fail(&problem);
            self.database.as_ref().err().cloned().unwrap_or_default()
        })
    }
}
