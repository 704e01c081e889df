//! Measures how much CPU time an interpreter has used between two samples.
//!
//! An interpreter answers a request for a sample between two instructions. So if the answer takes long, its thread
//! was in native code, and the time says nothing about the bytecode.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// Bytecode gets to the answer sooner than this.
const SLOWEST_ANSWER: Duration = Duration::from_micros(30);

pub(crate) struct Stopwatch {
    /// The CPU clock of the thread that gave the last answer.
    clock: AtomicI32,
    /// What that clock showed at the last request, in nanoseconds.
    asked_at: AtomicU64,
}

/// Zero if the clock's thread has ended.
fn read(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Stopwatch {
    pub fn new() -> Stopwatch {
        Stopwatch { clock: libc::CLOCK_THREAD_CPUTIME_ID.into(), asked_at: 0.into() }
    }

    /// For the timer's thread.
    pub fn note_request(&self) {
        self.asked_at.store(read(self.clock.load(SeqCst)).as_nanos() as u64, SeqCst);
    }

    /// This thread's CPU time since its last answer. None if the request found it in native code.
    pub fn note_answer(&self) -> Option<Duration> {
        thread_local!(static LAST: Cell<Duration> = const { Cell::new(Duration::ZERO) });
        let mut clock = libc::CLOCK_THREAD_CPUTIME_ID;
        // SAFETY: the thread is this one, and it writes only to `clock`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        let now = read(clock);
        let delay = now.saturating_sub(Duration::from_nanos(self.asked_at.load(SeqCst)));
        let (is_same_thread, last) = (self.clock.swap(clock, SeqCst) == clock, LAST.replace(now));
        (!is_same_thread || delay <= SLOWEST_ANSWER).then(|| now.saturating_sub(last))
    }
}
