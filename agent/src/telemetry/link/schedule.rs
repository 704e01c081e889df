//! When the link's thread runs.
//!
//! While the process is busy, the thread makes a round five times a second, or looks for a daemon.
//! Once the process is idle it goes *dormant*: with a daemon it blocks on the socket, and without one
//! it ends. Compiled code adds to counters without telling anyone. So a VM that finds the link dormant
//! wakes it not only for a change that it knows of, but also when the process has become busy again.

use crate::base::clock::{BusyWatch, coarse_now};
use crate::base::context::Context;
use crate::base::threads::{NoThread, Worker, WorkerThread};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::Duration;

const STACK_BYTES: usize = 512 << 10;
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(1);

/// There has been neither a daemon nor a compile, so a short script has no thread.
const UNUSED: u8 = 0;
const DORMANT: u8 = 1;
const AWAKE: u8 = 2;
/// Awake, with something that the current round may have missed.
const HAS_CHANGES: u8 = 3;

pub(super) struct Schedule {
    context: Arc<Context>,
    worker: Arc<Worker>,
    phase: AtomicU8,
    has_compiled: AtomicBool,
    busy: BusyWatch,
    /// When to ask for a thread again after a refusal, in nanoseconds.
    retry_at: AtomicU64,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Schedule {
    pub fn new(
        context: Arc<Context>,
        work: impl Fn(&WorkerThread) + Send + Sync + 'static,
    ) -> Schedule {
        let worker = Worker::new(c"jitd-link", STACK_BYTES, work);
        let (has_compiled, retry_at) = Default::default();
        Schedule {
            context,
            worker,
            phase: UNUSED.into(),
            has_compiled,
            busy: BusyWatch::new(),
            retry_at,
        }
    }

    /// Returns whether it was unused so far.
    pub fn begin(&self) -> bool {
        self.phase.compare_exchange(UNUSED, DORMANT, SeqCst, SeqCst).is_ok()
    }

    pub fn note_compile(&self) {
        self.has_compiled.store(true, Relaxed);
        self.wake();
    }

    pub fn wake(&self) {
        let was_awake =
            self.phase.load(SeqCst) == HAS_CHANGES || self.phase.swap(HAS_CHANGES, SeqCst) >= AWAKE;
        if was_awake && self.worker.has_thread()
            || nanos(coarse_now()) < self.retry_at.load(Relaxed)
        {
            return;
        }
        if let Err(NoThread::Refused(error)) = self.worker.wake() {
            self.retry_at.store(nanos(coarse_now() + RETRY_AFTER_REFUSAL), Relaxed);
            self.context.log(|| format!("no thread for the link to the daemon: {error}"));
        }
    }

    #[inline]
    pub fn wake_if_busy(&self) {
        let phase = self.phase.load(Relaxed);
        // A thread that was stopped has had no chance to go dormant.
        let is_asleep = phase == DORMANT || phase != UNUSED && !self.worker.has_thread();
        if is_asleep && self.busy.is_busy() {
            self.wake();
        }
    }

    /// Ends the thread's pause, if there is a thread.
    pub fn interrupt(&self) {
        self.worker.wake_if_running();
    }

    /// The child of an attached process wakes at the first sign of life.
    pub fn become_child(&self, was_connected: bool) {
        self.retry_at.store(0, Relaxed);
        if was_connected {
            self.busy.expire()
        } else {
            self.busy.reset()
        }
        self.phase.fetch_min(DORMANT, SeqCst);
    }

    /// Returns whether there has been a compile since the last round.
    pub fn start_round(&self) -> bool {
        self.phase.store(AWAKE, SeqCst);
        self.has_compiled.swap(false, Relaxed)
    }

    /// Fails if a change has been noted since the round began.
    pub fn try_to_go_dormant(&self) -> bool {
        self.busy.reset();
        self.phase.compare_exchange(AWAKE, DORMANT, SeqCst, SeqCst).is_ok()
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        // The thread then finds the link gone, and ends.
        self.interrupt();
    }
}
