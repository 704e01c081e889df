//! The process's compile threads. They exist while there is work, and take the hottest unit first.

use crate::base::threads::{NoThread, Worker, WorkerThread};
use crate::compile::job::Job;
use jitd_compiler::Compiler;
use jitd_proto::counters::{Gauge, Timing};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

const STACK_BYTES: usize = 2 << 20;

struct Pool {
    jobs: Vec<Job>,
    /// Each with whether it is compiling.
    workers: Vec<(Arc<Worker>, bool)>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: Vec::new(), workers: Vec::new() });
/// How many threads will look at the queue before they end.
static ATTENDANTS: AtomicUsize = AtomicUsize::new(0);

fn lock() -> MutexGuard<'static, Pool> {
    crate::base::fork::lock(&POOL)
}

impl Pool {
    /// Makes sure that a thread will take the next job, with at most `limit` of them.
    fn wake(&mut self, limit: usize) -> Result<(), NoThread> {
        if !crate::base::membarrier::synchronize_cores() {
            return Err(io::Error::other("membarrier was refused").into());
        }
        let is_busy = |(_, is_busy): &(_, bool)| *is_busy;
        if self.workers.len() < limit && self.workers.iter().all(is_busy) {
            let index = self.workers.len();
            let work = move |thread: &WorkerThread| work(index, thread);
            self.workers.push((Worker::new(c"jitd-compile", STACK_BYTES, work), false));
        }
        match self.workers.iter().find(|it| !is_busy(it)).map(|(worker, _)| worker.wake()) {
            Some(Err(error)) if !self.workers.iter().any(is_busy) => Err(error),
            _ => Ok(()),
        }
    }

    fn next_job(&mut self) -> Option<Job> {
        // A cancelled job takes no time, and holds a place in the queue.
        let urgency = |job: &Job| (job.body.lifecycle.is_invalid(), job.body.heat());
        let first = (0..self.jobs.len()).max_by_key(|&index| urgency(&self.jobs[index]))?;
        Some(self.jobs.swap_remove(first))
    }
}

/// Whether queued jobs may be without a thread, as in a forked child.
pub(crate) fn is_unattended() -> bool {
    ATTENDANTS.load(Ordering::Relaxed) == 0
}

pub(crate) fn attend() -> Result<(), NoThread> {
    lock().wake(1)
}

/// Queues the job, or gives it back if no thread can take it.
pub(crate) fn submit(job: Job, threads: usize) -> Option<(Job, NoThread)> {
    let mut pool = lock();
    if let Err(error) = pool.wake(threads) {
        return Some((job, error));
    }
    job.agent.counters().gauge(Gauge::QueueLength).fetch_add(1, Ordering::Relaxed);
    pool.jobs.push(job);
    None
}

fn take_job(worker: usize, may_work: bool) -> Option<Job> {
    let mut pool = lock();
    let job = if may_work { pool.next_job() } else { None };
    pool.workers[worker].1 = job.is_some();
    job
}

fn work(index: usize, thread: &WorkerThread) {
    ATTENDANTS.fetch_add(1, Ordering::Relaxed);
    let mut compiler = Compiler::default();
    loop {
        while let Some(job) = take_job(index, thread.may_go_on()) {
            job.agent.counters().gauge(Gauge::QueueLength).fetch_sub(1, Ordering::Relaxed);
            job.agent.counters().add_time(Timing::QueueWait, job.built.elapsed());
            job.run(&mut compiler);
        }
        if !thread.linger() {
            break;
        }
    }
    ATTENDANTS.fetch_sub(1, Ordering::Relaxed);
    drop(compiler);
    crate::base::memory::trim();
}

pub(crate) fn prepare_to_fork(fork: &mut crate::base::fork::Preparation) {
    fork.hold(lock);
}
