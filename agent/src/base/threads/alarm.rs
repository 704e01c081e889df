//! Timers that count a thread's CPU time, and wake a thread of the agent.
//!
//! Such a timer expires only while its thread runs, so it wakes nothing in an idle process. It can only send a signal.
//! That goes to the one waiting thread, which blocks it and takes it with `sigtimedwait`. So there is no handler, and
//! no call of the host's is interrupted.
//!
//! Each thread has its own timer. One for the whole process would make its CPU clock as coarse as the kernel's tick.

use crate::base::clock::{clock_of_thread, tick};
use jitd_proto::code::PROMPT;
use std::ffi::c_int;
use std::io;
use std::time::Duration;

/// Why a wait has ended.
pub(crate) enum Ring {
    /// The alarm of the thread with this ID has expired.
    Alarm(u32),
    /// A profiler's perf event has taken a sample.
    Prompt,
    /// The signal was meant for the host, and has been sent to the process again.
    Stray,
    /// The agent has woken the thread, or the time has passed.
    Nothing,
}

/// An alarm that is set to this rings at the first tick that finds its thread running.
pub(crate) const AT_ONCE: Duration = Duration::from_nanos(1);

/// A timer of the kernel's, by its number.
pub(crate) struct Alarm(c_int);

/// The thread that waits for alarms, and the CPU time that it wants between two of a thread's.
#[derive(Clone, Copy)]
pub(crate) struct Listener {
    pub id: u32,
    pub period: Duration,
}

impl Listener {
    /// The period as the kernel keeps it, in whole ticks.
    pub fn true_period(self) -> Duration {
        tick() * self.ticks()
    }

    fn ticks(self) -> u32 {
        self.period.as_nanos().div_ceil(tick().as_nanos().max(1)).max(1) as u32
    }

    /// Makes and sets the first alarm of a thread. Threads take turns among the ticks of a period, so any moment of
    /// any thread is as likely to be sampled as any other, however short its life is.
    pub fn first_alarm(self, thread: u32, turn: u32) -> io::Result<Alarm> {
        let alarm = Alarm::new(thread, self.id)?;
        alarm.set(AT_ONCE + tick() * (turn % self.ticks()));
        Ok(alarm)
    }
}

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}

impl Alarm {
    /// Older C libraries have the timers in another file, so these are raw calls.
    fn new(id: u32, listener: u32) -> io::Result<Alarm> {
        let mut timer: c_int = 0;
        // SAFETY: the event is plain data, and the call writes only to `timer`.
        let failed = unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, PROMPT);
            event.sigev_notify_thread_id = listener as libc::pid_t;
            event.sigev_value.sival_ptr = std::ptr::without_provenance_mut(id as usize);
            libc::syscall(
                libc::SYS_timer_create,
                clock_of_thread(id),
                &raw mut event,
                &raw mut timer,
            )
        };
        if failed == 0 { Ok(Alarm(timer)) } else { Err(io::Error::last_os_error()) }
    }

    /// Has it expire once, at the first of the kernel's ticks after the thread has run for so long.
    pub fn set(&self, time: Duration) {
        let setting =
            libc::itimerspec { it_interval: timespec(Duration::ZERO), it_value: timespec(time) };
        // SAFETY: the call only reads the setting. It fails if the thread has ended.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.0, 0, &raw const setting, 0usize) };
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// Ends the [`wait`] of one of the agent's threads, or its next.
pub(super) fn interrupt(id: libc::pid_t) {
    // SAFETY: the thread blocks the signal.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, PROMPT) };
}

pub(super) fn wait(time: Duration) -> io::Result<Ring> {
    /// The size of the kernel's set of signals. The C library's wrapper would hide which call has sent the signal.
    const SET_BYTES: usize = 8;
    let (set, time) = (1u64 << (PROMPT - 1), timespec(time));
    // SAFETY: the call writes only to `info`, of which the code says what is set.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let (set, time) = (&raw const set, &raw const time);
        if libc::syscall(libc::SYS_rt_sigtimedwait, set, &raw mut info, time, SET_BYTES) < 0 {
            let error = io::Error::last_os_error();
            let has_waited = matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EINTR));
            return if has_waited { Ok(Ring::Nothing) } else { Err(error) };
        }
        Ok(match info.si_code {
            libc::SI_TIMER => Ring::Alarm(info.si_value().sival_ptr.addr() as u32),
            libc::SI_TKILL => Ring::Nothing,
            libc::SI_USER | libc::SI_QUEUE => {
                libc::kill(libc::getpid(), PROMPT);
                Ring::Stray
            }
            _ => Ring::Prompt,
        })
    }
}
