//! Clocks, and a meter that tells a busy process from an idle one, so that the agent's periodic work can stop
//! when the program's does.

use rustix::time::{ClockId, clock_getres, clock_gettime};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// An idle event loop still runs its timers. They take less than this, plus a share of the time.
const IDLE_CPU_TIME: Duration = Duration::from_millis(1);
const IDLE_SHARE: u32 = 50;
/// An idle process counts as busy again once it has used so much CPU time.
const WAKING_CPU_TIME: Duration = Duration::from_millis(20);

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// A monotonic time that is good to a few milliseconds, and takes a few nanoseconds to read.
pub(crate) fn coarse_now() -> Duration {
    read(ClockId::MonotonicCoarse)
}

/// The time between two of the kernel's ticks, at which alone it looks at timers of CPU time.
pub(crate) fn tick() -> Duration {
    clock_getres(ClockId::MonotonicCoarse).try_into().unwrap_or(Duration::from_millis(4))
}

/// In nanoseconds of the clock that `perf record -k mono` uses.
pub(crate) fn perf_timestamp() -> u64 {
    read(ClockId::Monotonic).as_nanos() as u64
}

/// The CPU time of the whole process. It starts again from zero in a forked child.
pub(crate) fn cpu_time() -> Duration {
    read(ClockId::ProcessCPUTime)
}

pub(crate) fn thread_cpu_time() -> Duration {
    read(ClockId::ThreadCPUTime)
}

/// The CPU clock of one of this process's threads, as `pthread_getcpuclockid` would make it from a handle.
pub(crate) fn clock_of_thread(id: u32) -> libc::clockid_t {
    const PER_THREAD_AND_PRECISE: libc::clockid_t = 4 | 2;
    !(id as libc::clockid_t) << 3 | PER_THREAD_AND_PRECISE
}

/// None if the thread has ended.
pub(crate) fn cpu_time_of_thread(id: u32) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    let has_read = id != 0 && unsafe { libc::clock_gettime(clock_of_thread(id), &mut time) } == 0;
    has_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Tells a VM's thread when an idle process has become busy again, and mostly without a system call.
pub(crate) struct BusyWatch {
    /// The CPU time at which it is, and when to read that clock next. Both are in nanoseconds.
    busy_at: AtomicU64,
    next_look: AtomicU64,
}

impl BusyWatch {
    pub fn new() -> BusyWatch {
        BusyWatch { busy_at: (WAKING_CPU_TIME.as_nanos() as u64).into(), next_look: 0.into() }
    }

    /// The process is idle now.
    pub fn reset(&self) {
        self.set(cpu_time() + WAKING_CPU_TIME);
    }

    /// The process is to count as busy at the next look.
    pub fn expire(&self) {
        self.set(Duration::ZERO);
    }

    fn set(&self, busy_at: Duration) {
        self.busy_at.store(busy_at.as_nanos() as u64, Relaxed);
        self.next_look.store(0, Relaxed);
    }

    #[cold]
    pub fn is_busy(&self) -> bool {
        let now = coarse_now();
        if (now.as_nanos() as u64) < self.next_look.load(Relaxed) {
            return false;
        }
        self.next_look.store((now + WAKING_CPU_TIME).as_nanos() as u64, Relaxed);
        cpu_time().as_nanos() as u64 >= self.busy_at.load(Relaxed)
    }
}

/// Keeps the last reading of [`cpu_time`].
#[derive(Default)]
pub(crate) struct CpuMeter(Duration);

impl CpuMeter {
    /// Whether the process has been at work since the last reading, which was about `time` ago.
    pub fn was_busy(&mut self, time: Duration) -> bool {
        let now = cpu_time();
        let used = now.checked_sub(std::mem::replace(&mut self.0, now)).unwrap_or(now);
        used > IDLE_CPU_TIME + time / IDLE_SHARE
    }
}
