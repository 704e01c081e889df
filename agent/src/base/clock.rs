//! Clocks, and a meter that tells a busy process from an idle one, so that the agent's periodic work can stop
//! when the program's does.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// An idle event loop still runs its timers. They take less than this, plus a share of the time.
const IDLE_CPU_TIME: Duration = Duration::from_millis(1);
const IDLE_SHARE: u32 = 50;

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// A monotonic time that is good to a few milliseconds, and takes a few nanoseconds to read.
pub(crate) fn coarse_now() -> Duration {
    read(ClockId::MonotonicCoarse)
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
