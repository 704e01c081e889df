//! A timer for a host that finds its hot code by sampling.
//!
//! The thread asks the host for a sample, and the host answers from its interpreter. While the
//! interpreter is blocked the request stays open, so the thread can end: the answer starts the next.
//! For the same reason, a thread that is stopped leaves a request open.

use super::worker::{NoThread, Worker, WorkerThread};
use crate::base::clock::CpuMeter;
use crate::base::fork::{self, Preparation};
use std::io;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A request may be so late. The kernel can then wake the thread at one of its own ticks, and needs no other interrupt,
/// which in a virtual machine is half of what a sample costs.
pub(crate) const SLACK: Duration = Duration::from_millis(2);
const STACK_BYTES: usize = 512 << 10;
/// While the process is idle, each pause is so many times the last, up to the longest.
const BACK_OFF: u32 = 4;
/// The kernel adds up the CPU time of a running thread only at its ticks, which may be 10 ms apart.
/// Over a shorter time than this, a busy process can look idle.
const SHORTEST_READING: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// In a process that is nearly idle, it asks only once a second. Dropping it ends the requests.
pub(crate) struct SampleTimer {
    shared: Arc<Mutex<State>>,
    worker: Arc<Worker>,
}

struct State {
    /// None once the timer has been dropped.
    ask: Option<Box<dyn Fn() -> bool + Send>>,
    period: Duration,
    /// The period, or longer if the process is idle.
    pause: Duration,
    meter: CpuMeter,
    last_reading: Instant,
    /// A request has been made and not answered.
    is_open: bool,
    /// No thread will ask again unless it is woken.
    is_dormant: bool,
}

static TIMERS: Mutex<Vec<Arc<Mutex<State>>>> = Mutex::new(Vec::new());

/// A host's thread must hold off forks while it has the guard.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Leaves a request open in both processes, since only an answer starts a thread in the child.
pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    for state in lock(&TIMERS).iter() {
        lock(state).open_request();
    }
    fork.in_child(|| {
        for state in lock(&TIMERS).iter() {
            let mut state = lock(state);
            // An idle parent says nothing about its child.
            (state.pause, state.is_dormant) = (state.period, true);
            state.open_request();
        }
    });
}

impl State {
    fn open_request(&mut self) {
        self.is_open = self.is_open || self.ask.as_ref().is_some_and(|ask| ask());
    }

    /// Returns whether there will be another round.
    fn take_turn(&mut self) -> bool {
        let waited = self.last_reading.elapsed();
        let pause = std::mem::replace(&mut self.pause, self.period);
        if waited >= SHORTEST_READING {
            self.last_reading = Instant::now();
            if !self.meter.was_busy(pause.min(waited)) {
                self.pause = (pause * BACK_OFF).clamp(SHORTEST_READING, LONGEST_PAUSE);
            }
        }
        self.is_dormant = self.is_open || self.ask.is_none();
        self.open_request();
        !self.is_dormant
    }
}

fn keep_asking(state: &Mutex<State>, thread: &WorkerThread) {
    _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(SLACK.as_nanos() as u64));
    loop {
        let pause = lock(state).pause;
        if !thread.sleep(pause) || !(lock(state).take_turn() || thread.linger()) {
            break;
        }
    }
    let mut state = lock(state);
    state.is_dormant = true;
    state.open_request();
}

impl SampleTimer {
    /// `ask` has the interpreter call [`SampleTimer::answer`] soon, and returns whether it will. It is
    /// called on any thread, first from here, and must not use the agent.
    pub fn new(period: Duration, ask: impl Fn() -> bool + Send + 'static) -> SampleTimer {
        let (ask, meter) = (Some(Box::new(ask) as Box<_>), CpuMeter::default());
        let mut state = State {
            ask,
            period,
            pause: period,
            meter,
            last_reading: Instant::now(),
            is_open: false,
            is_dormant: true,
        };
        state.open_request();
        let is_open = state.is_open;
        let shared = Arc::new(Mutex::new(state));
        let state = shared.clone();
        let work = move |thread: &WorkerThread| keep_asking(&state, thread);
        let worker = Worker::new(c"jitd-sample", STACK_BYTES, work);
        let _no_fork = fork::hold_off();
        lock(&TIMERS).push(shared.clone());
        if !is_open {
            // The thread keeps asking.
            _ = worker.wake();
        }
        SampleTimer { shared, worker }
    }

    /// Closes the open request, and has the next made after `period`. If no thread can be had for that,
    /// there is none until this is called again.
    pub fn answer(&self, period: Duration) -> io::Result<()> {
        let _no_fork = fork::hold_off();
        let mut state = lock(&self.shared);
        (state.period, state.is_open) = (period, false);
        if !std::mem::take(&mut state.is_dormant) {
            return Ok(());
        }
        if state.last_reading.elapsed() > 2 * LONGEST_PAUSE {
            // This is no tick of an idle event loop, so it may be the start of work.
            state.pause = period;
        }
        let woken = self.worker.wake();
        state.is_dormant = woken.is_err();
        match woken {
            Err(NoThread::Refused(error)) => Err(error),
            // The end of a stop starts the thread.
            Ok(()) | Err(NoThread::Stopped) => Ok(()),
        }
    }

    /// Cuts a long pause short, for a host that has other signs of the program being at work.
    pub fn hurry(&self) {
        let _no_fork = fork::hold_off();
        let state = lock(&self.shared);
        if state.pause > BACK_OFF * state.period && !state.is_dormant && !state.is_open {
            self.worker.wake_if_running();
        }
    }
}

impl Drop for SampleTimer {
    fn drop(&mut self) {
        let _no_fork = fork::hold_off();
        lock(&self.shared).ask = None;
        lock(&TIMERS).retain(|state| !Arc::ptr_eq(state, &self.shared));
        self.worker.wake_if_running();
    }
}
