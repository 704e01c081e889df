//! Measures how much CPU time an interpreter has used between two samples.
//!
//! An interpreter answers a request for a sample between two instructions. So if the answer takes long, its thread
//! was in native code, and the time says nothing about the bytecode.

use super::clock::{cpu_time_of_thread, thread_cpu_time};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// Bytecode gets to the answer sooner than this.
const SLOWEST_ANSWER: Duration = Duration::from_micros(30);

#[derive(Default)]
pub(crate) struct Stopwatch {
    /// The ID of the thread that gave the last answer.
    thread: AtomicU32,
    /// What its CPU clock showed at the last request, in nanoseconds.
    asked_at: AtomicU64,
}

impl Stopwatch {
    /// For the timer's thread.
    pub fn note_request(&self) {
        let time = cpu_time_of_thread(self.thread.load(SeqCst)).unwrap_or_default();
        self.asked_at.store(time.as_nanos() as u64, SeqCst);
    }

    /// This thread's CPU time since its last answer. None if the request found it in native code.
    pub fn note_answer(&self) -> Option<Duration> {
        thread_local!(static LAST: Cell<Duration> = const { Cell::new(Duration::ZERO) });
        let (now, id) = (thread_cpu_time(), rustix::thread::gettid().as_raw_pid() as u32);
        let delay = now.saturating_sub(Duration::from_nanos(self.asked_at.load(SeqCst)));
        let (is_same_thread, last) = (self.thread.swap(id, SeqCst) == id, LAST.replace(now));
        (!is_same_thread || delay <= SLOWEST_ANSWER).then(|| now.saturating_sub(last))
    }
}
