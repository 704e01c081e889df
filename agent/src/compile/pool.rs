//! The process's compile threads, and the queue in front of them.
//!
//! The threads exist only while there is work, and take the unit that the interpreter wants most.
//!
//! The queue is a list under a mutex and not a channel, for two reasons. A job's priority keeps changing while it
//! waits, so the next one is chosen when it is taken. And a `fork` must find the queue in a consistent state: a
//! lock can be held across it, but a lock-free channel can be caught in the middle of another thread's send.

use super::job::Job;
use crate::base::fork::{self, Preparation};
use crate::base::threads::{NoThread, Worker, WorkerThread};
use crate::base::{membarrier, memory};
use crate::code::compilation::Compilation;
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
static LIVE_THREADS: AtomicUsize = AtomicUsize::new(0);

fn lock() -> MutexGuard<'static, Pool> {
    fork::lock(&POOL)
}

impl Pool {
    /// Makes sure that a thread will take the next job, with at most `limit` of them.
    fn wake(&mut self, limit: usize) -> Result<(), NoThread> {
        if !membarrier::synchronize_cores() {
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
        // A cancelled job goes first, since it takes no time and holds a place in the queue.
        let urgency =
            |job: &Job| (job.compilation.lifecycle.is_invalid(), job.compilation.priority());
        let first = (0..self.jobs.len()).max_by_key(|&index| urgency(&self.jobs[index]))?;
        Some(self.jobs.swap_remove(first))
    }
}

/// Whether queued jobs may be without a thread, as in a forked child.
pub(crate) fn has_no_thread() -> bool {
    LIVE_THREADS.load(Ordering::Relaxed) == 0
}

/// Starts a thread for a queued compile that has none. If that is refused, the compile is cancelled, so that it is
/// made again on its VM's thread.
pub(crate) fn resume_after_fork(compilation: &Compilation) {
    if has_no_thread() {
        let mut pool = lock();
        if !pool.jobs.is_empty() && matches!(pool.wake(1), Err(NoThread::Refused(_))) {
            compilation.lifecycle.cancel();
        }
    }
}

/// Has the job compiled: in the background, unless the options say `sync` or no thread can be had.
pub(crate) fn submit(job: Job) {
    let options = &job.cache.context.options;
    if options.sync {
        return job.run(&mut Compiler::default());
    }
    let threads = options.threads.get() as usize;
    if let Some((job, error)) = enqueue(job, threads) {
        job.cache.context.log(|| format!("compiling on the VM's thread: {error}"));
        job.run(&mut Compiler::default());
    }
}

/// Gives the job back if no thread can take it.
fn enqueue(job: Job, threads: usize) -> Option<(Job, NoThread)> {
    let mut pool = lock();
    if let Err(error) = pool.wake(threads) {
        return Some((job, error));
    }
    job.cache.context.counters.gauge(Gauge::QueueLength).fetch_add(1, Ordering::Relaxed);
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
    LIVE_THREADS.fetch_add(1, Ordering::Relaxed);
    let mut compiler = Compiler::default();
    loop {
        while let Some(job) = take_job(index, thread.may_go_on()) {
            job.cache.context.counters.gauge(Gauge::QueueLength).fetch_sub(1, Ordering::Relaxed);
            job.cache.context.counters.add_time(Timing::QueueWait, job.built_at.elapsed());
            let _spares = memory::Spares::keep();
            job.run(&mut compiler);
        }
        if !thread.linger() {
            break;
        }
    }
    LIVE_THREADS.fetch_sub(1, Ordering::Relaxed);
    drop(compiler);
    memory::trim();
}

pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    fork.hold(lock);
}
