//! How much of the time between two samples a compile could have shortened.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// Bytecode gets to a sample sooner. What takes longer is a call to C.
const SLOWEST_ANSWER: Duration = Duration::from_micros(30);

/// The CPU clock of the thread that took the last sample, and its time when the next was asked for.
static CLOCK: AtomicI32 = AtomicI32::new(libc::CLOCK_THREAD_CPUTIME_ID);
static ASKED_AT_NANOS: AtomicU64 = AtomicU64::new(0);

/// Zero if the clock's thread has ended.
fn read(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn note_request() {
    ASKED_AT_NANOS.store(read(CLOCK.load(SeqCst)).as_nanos() as u64, SeqCst);
}

/// This thread's CPU time since its last sample, since one that waits interprets nothing.
/// None if the request found it in C.
pub fn note_answer() -> Option<Duration> {
    thread_local!(static LAST: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let mut clock = libc::CLOCK_THREAD_CPUTIME_ID;
    // SAFETY: the thread is this one, and it writes only to `clock`.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    let now = read(clock);
    let delay = now.saturating_sub(Duration::from_nanos(ASKED_AT_NANOS.load(SeqCst)));
    let (is_same_thread, last) = (CLOCK.swap(clock, SeqCst) == clock, LAST.replace(now));
    (!is_same_thread || delay <= SLOWEST_ANSWER).then(|| now.saturating_sub(last))
}
