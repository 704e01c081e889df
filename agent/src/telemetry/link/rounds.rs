//! When the link's thread runs.
//!
//! While the process is busy, the thread makes a round five times a second, or looks for a daemon.
//! Once the process is idle it goes *dormant*: with a daemon it blocks on the socket, and without one
//! it ends. Compiled code counts without a word, so a VM that finds the link dormant wakes it both for
//! news and when the process has become busy again.

use super::{Link, lock};
use crate::agent::{Agent, WeakAgent};
use crate::base::clock::{CpuMeter, coarse_now, cpu_time};
use crate::base::threads::{NoThread, Worker, WorkerThread};
use rustix::event::PollFlags;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

const STACK_BYTES: usize = 512 << 10;
const REPORT_INTERVAL: Duration = Duration::from_millis(200);
const BACKLOG_INTERVAL: Duration = Duration::from_millis(20);
/// A daemon is often started along with the program.
const SEARCH_AFTER_COMPILE: Duration = Duration::from_secs(1);
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(1);
/// A process counts as busy again once it has used so much.
const WAKING_CPU_TIME: Duration = Duration::from_millis(20);

/// There has been neither a daemon nor a compile, so a short script has no thread.
const UNUSED: u8 = 0;
const DORMANT: u8 = 1;
const AWAKE: u8 = 2;
/// Awake, with something that the current round may have missed.
const HAS_NEWS: u8 = 3;

pub(super) struct Rounds {
    worker: Arc<Worker>,
    phase: AtomicU8,
    has_compiled: AtomicBool,
    /// While it is dormant: the CPU time at which it wakes, and when to read that clock next, which
    /// takes a system call. Both are in nanoseconds.
    wakes_at: AtomicU64,
    next_look: AtomicU64,
    /// When to ask for a thread again after a refusal, in nanoseconds.
    retry_at: AtomicU64,
}

enum Pause {
    Sleep(Duration),
    Listen((RawFd, PollFlags), Option<Duration>),
    End,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Rounds {
    pub fn new(agent: WeakAgent) -> Rounds {
        let worker = Worker::new(c"jitd-link", STACK_BYTES, move |thread| work(&agent, thread));
        let (has_compiled, wakes_at, next_look, retry_at) = Default::default();
        Rounds { worker, phase: UNUSED.into(), has_compiled, wakes_at, next_look, retry_at }
    }

    /// Returns whether it was unused so far.
    pub fn begin(&self) -> bool {
        self.phase.compare_exchange(UNUSED, DORMANT, SeqCst, SeqCst).is_ok()
    }

    pub fn note_compile(&self, agent: &Agent) {
        self.has_compiled.store(true, Relaxed);
        self.wake(agent);
    }

    pub fn wake(&self, agent: &Agent) {
        let was_awake =
            self.phase.load(SeqCst) == HAS_NEWS || self.phase.swap(HAS_NEWS, SeqCst) >= AWAKE;
        if was_awake && self.worker.has_thread()
            || nanos(coarse_now()) < self.retry_at.load(Relaxed)
        {
            return;
        }
        if let Err(NoThread::Refused(error)) = self.worker.wake() {
            self.retry_at.store(nanos(coarse_now() + RETRY_AFTER_REFUSAL), Relaxed);
            agent.log(|| format!("no thread for the link to the daemon: {error}"));
        }
    }

    #[inline]
    pub fn wake_if_busy(&self, agent: &Agent) {
        let phase = self.phase.load(Relaxed);
        // A thread that was stopped has had no chance to go dormant.
        if phase == DORMANT || phase != UNUSED && !self.worker.has_thread() {
            self.look_at_clocks(agent);
        }
    }

    #[cold]
    fn look_at_clocks(&self, agent: &Agent) {
        let now = coarse_now();
        if nanos(now) >= self.next_look.load(Relaxed) {
            self.next_look.store(nanos(now + WAKING_CPU_TIME), Relaxed);
            if nanos(cpu_time()) >= self.wakes_at.load(Relaxed) {
                self.wake(agent);
            }
        }
    }

    pub fn nudge(&self) {
        self.worker.wake_if_running();
    }

    /// The child of an attached process wakes at the first sign of life.
    pub fn become_child(&self, was_connected: bool) {
        self.next_look.store(0, Relaxed);
        self.retry_at.store(0, Relaxed);
        self.wakes_at.store(if was_connected { 0 } else { nanos(WAKING_CPU_TIME) }, Relaxed);
        self.phase.fetch_min(DORMANT, SeqCst);
    }

    /// Fails if news has come since the round began.
    fn try_to_fall_dormant(&self) -> bool {
        self.wakes_at.store(nanos(cpu_time() + WAKING_CPU_TIME), Relaxed);
        self.phase.compare_exchange(AWAKE, DORMANT, SeqCst, SeqCst).is_ok()
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        // The thread finds the agent gone.
        self.nudge();
    }
}

impl Link {
    fn make_round(&self, agent: &Agent, is_busy: bool) -> Pause {
        self.rounds.phase.store(AWAKE, SeqCst);
        let (mut state, now) = (lock(&self.state), Instant::now());
        if self.rounds.has_compiled.swap(false, Relaxed) {
            state.search_until = state.search_until.max(now + SEARCH_AFTER_COMPILE);
        }
        if state.connection.is_none() && state.next_attempt <= now {
            state.connect(agent, &self.ledger);
        }
        let has_received = state.exchange(agent, &self.ledger);
        let Some((connection, profiles)) = &state.connection else {
            // A child has yet to make its first attempt.
            let is_searching = is_busy || now < state.search_until || !state.has_history;
            return match is_searching || !self.rounds.try_to_fall_dormant() {
                true => Pause::Sleep(state.next_attempt.saturating_duration_since(now)),
                false => Pause::End,
            };
        };
        if profiles.is_eager() {
            return Pause::Listen(connection.events(), Some(REPORT_INTERVAL));
        }
        // Sleeping after a message keeps down what a daemon that floods us can cost.
        if is_busy || has_received || !self.rounds.try_to_fall_dormant() {
            let is_behind = connection.has_unsent();
            return Pause::Sleep(if is_behind { BACKLOG_INTERVAL } else { REPORT_INTERVAL });
        }
        // A new epoch has each VM save its changed profiles at its next tick, which wakes us.
        agent.bequest().start_epoch();
        Pause::Listen(connection.events(), None)
    }
}

fn work(agent: &WeakAgent, thread: &WorkerThread) {
    let (mut meter, mut last_round) = (CpuMeter::default(), None);
    loop {
        // Whatever ended a dormant spell may be the start of more.
        let since = last_round.replace(Instant::now()).map(|last: Instant| last.elapsed());
        let is_busy = meter.was_busy(since.unwrap_or_default()) || since.is_none();
        let round = |agent: Agent| agent.link().map(|link| link.make_round(&agent, is_busy));
        let may_go_on = match agent.upgrade().and_then(round).unwrap_or(Pause::End) {
            Pause::Sleep(time) => thread.sleep(time),
            Pause::Listen((socket, events), time) => {
                last_round = None;
                thread.listen(socket, events, time)
            }
            Pause::End => return,
        };
        if !may_go_on {
            return;
        }
    }
}
