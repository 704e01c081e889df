//! The process's compile threads. They start when there is work, and take the hottest unit first.

use crate::job::Job;
use jitd_compiler::Compiler;
use jitd_proto::counters::{Gauge, Timing};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

struct Queue {
    jobs: Vec<Job>,
    idle_workers: usize,
    stopping: bool,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { jobs: Vec::new(), idle_workers: 0, stopping: false });
static WORK_ARRIVED: Condvar = Condvar::new();
/// Locked before `QUEUE`.
static WORKERS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());
static WAS_STOPPED: AtomicBool = AtomicBool::new(false);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes sure that a thread will take the next job, with at most `limit` of them.
pub(crate) fn start(limit: usize) -> io::Result<()> {
    let mut workers = lock(&WORKERS);
    if !crate::code_memory::can_publish_across_threads() {
        return Err(io::Error::other("membarrier was refused"));
    }
    WAS_STOPPED.store(false, Ordering::Relaxed);
    if workers.len() < limit && lock(&QUEUE).idle_workers == 0 {
        match crate::threads::spawn_thread("jitd-compile", work) {
            Ok(worker) => workers.push(worker),
            Err(error) if workers.is_empty() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(())
}

/// Whether a `fork` has left queued jobs without a thread.
pub(crate) fn was_stopped() -> bool {
    WAS_STOPPED.load(Ordering::Relaxed)
}

pub(crate) fn submit(job: Job) {
    job.agent.counters().gauge(Gauge::QueueLength).fetch_add(1, Ordering::Relaxed);
    lock(&QUEUE).jobs.push(job);
    WORK_ARRIVED.notify_one();
}

fn work() {
    let mut compiler = Compiler::default();
    while let Some(job) = next_job() {
        job.agent.counters().gauge(Gauge::QueueLength).fetch_sub(1, Ordering::Relaxed);
        job.agent.counters().add_time(Timing::QueueWait, job.built.elapsed());
        job.run(&mut compiler);
    }
}

fn next_job() -> Option<Job> {
    let mut queue = lock(&QUEUE);
    queue.idle_workers += 1;
    let wait = WORK_ARRIVED.wait_while(queue, |queue| queue.jobs.is_empty() && !queue.stopping);
    let mut queue = wait.unwrap_or_else(PoisonError::into_inner);
    queue.idle_workers -= 1;
    // A cancelled job takes no time, and holds a place in the queue.
    let urgency = |job: &Job| (job.body.lifecycle.is_invalid(), job.body.heat());
    let first = (0..queue.jobs.len()).max_by_key(|&index| urgency(&queue.jobs[index]))?;
    (!queue.stopping).then(|| queue.jobs.swap_remove(first))
}

/// No compile thread exists while this does, and no other thread is inside the pool.
pub(crate) struct Stopped {
    _queue: MutexGuard<'static, Queue>,
    _workers: MutexGuard<'static, Vec<JoinHandle<()>>>,
}

/// Waits for the compiles in progress. Queued jobs stay queued.
pub(crate) fn stop() -> Stopped {
    let mut workers = lock(&WORKERS);
    lock(&QUEUE).stopping = true;
    WORK_ARRIVED.notify_all();
    for worker in workers.drain(..) {
        // A job catches its own panics, so there is no result to look at.
        let _ = worker.join();
    }
    WAS_STOPPED.store(true, Ordering::Relaxed);
    let mut queue = lock(&QUEUE);
    queue.stopping = false;
    Stopped { _queue: queue, _workers: workers }
}
