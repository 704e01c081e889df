//! The thread that has the database, so that a slow or failing disk holds up nothing else.

use super::database::{Changes, Database};
use super::folder::{self, StoreError};
use super::retention::Retention;
use super::{Health, Service, StoreMetrics};
use jitd_proto::profile::{self, Profile, Record};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// Each is at most a record and a message long.
const MAX_QUEUED: usize = 2048;
const REOPEN_INTERVAL: Duration = Duration::from_secs(1);
/// A write that fails closes the database, so this leaves it open for reads most of the time.
const REWRITE_INTERVAL: Duration = Duration::from_secs(5);
const TIDY_INTERVAL: Duration = Duration::from_secs(60 * 60);

type Lessons = Vec<(Service, Vec<u8>)>;

enum Job {
    Learn(Service, Vec<u8>),
    Call(Box<dyn FnOnce(&mut StoreWriter) + Send>),
}

#[derive(Clone)]
pub struct Handle {
    jobs: SyncSender<Job>,
    metrics: Arc<StoreMetrics>,
}

pub type Reply<T> = oneshot::Receiver<Result<T, String>>;

impl Handle {
    /// It does not wait. `records` are dropped if the disk is too far behind.
    pub fn learn(&self, service: &Service, records: Vec<u8>) {
        if self.jobs.try_send(Job::Learn(service.clone(), records)).is_err() {
            self.metrics.local.errors.fetch_add(1, Relaxed);
        }
    }

    /// `work` comes after all that was given to `learn`.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        let (answer, reply) = oneshot::channel();
        // A job that finds no room is dropped, which the reply shows.
        _ = self
            .jobs
            .try_send(Job::Call(Box::new(|writer| _ = answer.send(writer.with_database(work)))));
        reply
    }
}

pub struct StoreWriter {
    folder: PathBuf,
    retention: Retention,
    metrics: Arc<StoreMetrics>,
    database: Result<Database, String>,
    health: Health,
    last_attempt: Instant,
    /// The first write that failed, and when it was last tried. A database on a full disk still
    /// opens, so the store is down until this has been written.
    unwritten: Option<(Lessons, Instant)>,
    jobs: Receiver<Job>,
}

/// Those that are damaged are counted, and left out.
pub fn decode_profiles<'a>(
    records: &'a [u8],
    metrics: &'a StoreMetrics,
) -> impl Iterator<Item = Profile> + 'a {
    let decoded = profile::records(records).map(|record| record.and_then(Record::decode));
    decoded.filter_map(|it| it.inspect_err(|_| _ = metrics.removed[0].fetch_add(1, Relaxed)).ok())
}

/// The database's library may panic on a damaged file.
pub fn catch_corruption<T>(work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(StoreError::Damaged("reading it panicked".into())))
}

impl StoreWriter {
    pub fn new(
        folder: PathBuf,
        retention: Retention,
        metrics: Arc<StoreMetrics>,
    ) -> (StoreWriter, Handle) {
        let (sender, jobs) = mpsc::sync_channel(MAX_QUEUED);
        let (handle, health) =
            (Handle { jobs: sender, metrics: metrics.clone() }, Health::of(folder.display()));
        let database = Err(String::new());
        (
            StoreWriter {
                folder,
                retention,
                metrics,
                database,
                health,
                last_attempt: Instant::now(),
                unwritten: None,
                jobs,
            },
            handle,
        )
    }

    /// Until the last handle is dropped.
    pub fn run(mut self, report: impl Fn(Changes)) {
        self.open();
        let mut last_tidy = Instant::now();
        loop {
            let first = match self.jobs.recv_timeout(REOPEN_INTERVAL) {
                Err(RecvTimeoutError::Disconnected) => return self.close(String::new()),
                job => job.ok(),
            };
            if self.database.is_err() && self.last_attempt.elapsed() >= REOPEN_INTERVAL {
                self.open();
            }
            let (mut lessons, mut call) = (Vec::new(), None);
            for job in first.into_iter().chain(self.jobs.try_iter().take(MAX_QUEUED)) {
                match job {
                    Job::Learn(service, records) => lessons.push((service, records)),
                    Job::Call(work) => {
                        call = Some(work);
                        break;
                    }
                }
            }
            let is_due = |(_, at): &mut (_, Instant)| at.elapsed() >= REWRITE_INTERVAL;
            if self.database.is_ok()
                && let Some((unwritten, _)) = self.unwritten.take_if(is_due)
                && let Ok(changes) = self.learn(unwritten)
            {
                self.health.note(&self.metrics.local, Ok(()));
                report(changes);
            }
            if !lessons.is_empty() {
                _ = self.learn(lessons).map(&report);
            }
            if let Some(work) = call {
                work(&mut self);
            }
            if last_tidy.elapsed() >= TIDY_INTERVAL {
                last_tidy = Instant::now();
                _ = self.with_database(Database::prune);
            }
        }
    }

    fn learn(&mut self, lessons: Lessons) -> Result<Changes, String> {
        let metrics = self.metrics.clone();
        let profiles = lessons.iter().flat_map(|(service, records)| {
            decode_profiles(records, &metrics).map(move |it| (service, it))
        });
        let mut is_refused = false;
        let outcome = self.with_database(|database| {
            let merged = database.merge(profiles);
            is_refused = matches!(merged, Err(StoreError::Other(_)));
            merged
        });
        if is_refused && self.unwritten.is_none() {
            self.unwritten = Some((lessons, Instant::now()));
        }
        outcome
    }

    fn open(&mut self) {
        self.last_attempt = Instant::now();
        for _ in 0..2 {
            match catch_corruption(|| {
                Database::open(&self.folder, self.retention, self.metrics.clone())
            }) {
                Ok(database) => {
                    self.database = Ok(database);
                    if self.unwritten.is_none() {
                        self.health.note(&self.metrics.local, Ok(()));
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

    /// After an error, the library takes no more writes until it is opened again.
    fn fail(&mut self, problem: &StoreError) {
        self.close(format!("cannot use the store in {}: {problem}", self.folder.display()));
        let outcome =
            matches!(problem, StoreError::Damaged(_)).then(|| folder::set_aside(&self.folder));
        match outcome {
            Some(Ok(aside)) => {
                self.metrics.local.errors.fetch_add(1, Relaxed);
                tracing::error!(%problem, file = ?aside, "set the store aside, to start an empty one");
            }
            Some(Err(error)) => self.health.note(
                &self.metrics.local,
                Err(format!("{problem}, and cannot be set aside: {error}")),
            ),
            None => self.health.note(&self.metrics.local, Err(problem.to_string())),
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
