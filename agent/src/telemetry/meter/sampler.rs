//! The meter's thread, which waits for the alarms of the guest's threads and samples each as it rings.

use super::Readings;
use super::inspector::{Functions, GuestFrame, Inspector, Located};
use super::stacks::Kept;
use crate::base::activity::{self, GuestThread};
use crate::base::clock::{cpu_time_of_thread, perf_timestamp};
use crate::base::memory;
use crate::base::peek::Memory;
use crate::base::threads::WorkerThread;
use crate::base::threads::alarm::{AT_ONCE, Alarm, Listener, Ring};
use crate::base::threads::placement::{self, Placement};
use jitd_proto::code::StackSample;
use jitd_proto::costs::State;
use rustc_hash::FxHashMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

/// A thread's CPU time between two samples. In a virtual machine, each costs up to 0.1 ms.
const PERIOD: Duration = Duration::from_millis(13);
/// The same while only the program itself could ask for the states.
const UNWATCHED_PERIOD: Duration = Duration::from_millis(53);
/// After a sample, it looks for new threads if it has not for so long.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// While it profiles, it does so this often, with or without samples.
const PROFILING_REVIEW_INTERVAL: Duration = Duration::from_millis(100);
/// Otherwise it ends when no alarm has rung for so long.
const IDLE_TIME: Duration = Duration::from_secs(2);
/// While a profiler prompts it, an alarm gives a stack only after so many periods with no prompt. That is time in the
/// kernel, which the profiler's perf events may not be allowed to see.
const PERIODS_WITHOUT_PROMPT: u32 = 3;
/// A thread that has been off its core for longer than this since its last sample may be asleep at the next.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
const MAX_DEPTH: usize = 1024;
/// A walk fails if the thread, running on another core, has changed its frames meanwhile.
const WALKS: usize = 2;

struct Watched {
    thread: GuestThread,
    alarm: Alarm,
    /// Its clock at its last sample.
    sampled_at: Duration,
    /// The same at its last stack. A first stack has none, and stands for one period.
    walked_at: Option<Duration>,
    /// Its clock when its alarm was last set, and the time then.
    set_at: (Duration, Instant),
    /// A prompt has caused its last stack.
    is_prompted: bool,
    /// That stack, outermost first.
    last_stack: Vec<(GuestFrame, Option<Located>)>,
}

struct Sampler {
    listener: Listener,
    watched: FxHashMap<u32, Watched>,
    memory: Memory,
    functions: Functions,
    placement: Placement,
    /// The period of a profile, while one is being taken.
    profile_period: Option<Duration>,
    reviewed_at: Instant,
    /// When an alarm last rang, or was made.
    active_at: Instant,
    has_warned: bool,
}

/// The work of the meter's thread. Between samples it does not keep the agent alive.
pub(super) fn keep_sampling(readings: &Weak<Readings>, thread: &WorkerThread) {
    let mut sampler = Sampler::new();
    let mut ring = Ring::Nothing;
    while let Some(interval) = readings.upgrade().and_then(|it| sampler.answer(&it, ring)) {
        let Some(next) = thread.wait_for_alarm(interval) else { break };
        ring = next;
    }
    if let Some(readings) = readings.upgrade() {
        readings.note_sampler(0);
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        activity::stop_listening(self.listener.id);
    }
}

impl Sampler {
    fn new() -> Sampler {
        Sampler {
            listener: Listener { id: activity::current_id(), period: PERIOD },
            watched: FxHashMap::default(),
            memory: Memory::new(),
            functions: Functions::default(),
            placement: Placement::new(),
            profile_period: None,
            reviewed_at: Instant::now(),
            active_at: Instant::now(),
            has_warned: false,
        }
    }

    /// Returns how long to wait for the next ring, or none if the process is idle.
    fn answer(&mut self, readings: &Readings, ring: Ring) -> Option<Duration> {
        if memory::is_short() {
            return None;
        }
        let is_wake = matches!(ring, Ring::Nothing);
        match ring {
            Ring::Alarm(id) => {
                self.active_at = Instant::now();
                if let Some((thread, alarm)) = activity::take_first_alarm(id, self.listener.id) {
                    self.watch(readings, thread, alarm);
                }
                self.sample(readings, id, false);
            }
            // A prompt does not say which thread it is for. The profiler keeps the stack of that one.
            Ring::Prompt => {
                for id in Vec::from_iter(self.watched.keys().copied()) {
                    self.sample(readings, id, true);
                }
            }
            Ring::Nothing => {}
            // Waiting again at once would take the host's signal again.
            Ring::Stray => return None,
        }
        let interval = self.profile_period.map_or(REVIEW_INTERVAL, |_| PROFILING_REVIEW_INTERVAL);
        if is_wake || self.reviewed_at.elapsed() >= interval {
            self.review(readings);
        }
        match self.profile_period {
            Some(_) => Some(PROFILING_REVIEW_INTERVAL),
            None => IDLE_TIME.checked_sub(self.active_at.elapsed()),
        }
    }

    /// Follows the threads that have come and gone, and the requests for a profile.
    fn review(&mut self, readings: &Readings) {
        self.reviewed_at = Instant::now();
        self.memory.refresh();
        let listed = readings.inspector().map(|it| it.threads(&self.memory)).unwrap_or_default();
        let threads = activity::threads().into_iter().chain(listed);
        let threads = FxHashMap::from_iter(threads.map(|it| (it.id, it)));
        self.watched.retain(|id, _| threads.contains_key(id));

        let period = readings.profile_period();
        let has_new_period = std::mem::replace(&mut self.profile_period, period) != period;
        let usual_period = if readings.has_reader() { PERIOD } else { UNWATCHED_PERIOD };
        self.listener.period = period.unwrap_or(usual_period);
        activity::listen(self.listener);
        for (id, thread) in threads {
            match self.watched.get_mut(&id) {
                Some(watched) if has_new_period => watched.restart(thread),
                Some(watched) => watched.thread = thread,
                None => self.discover(readings, thread),
            }
        }
        readings.note_sampler(self.listener.id);
    }

    /// Watches a thread that no alarm has announced.
    fn discover(&mut self, readings: &Readings, thread: GuestThread) {
        if let Some((_, alarm)) = activity::take_first_alarm(thread.id, self.listener.id) {
            self.watch(readings, thread, alarm);
        } else if cpu_time_of_thread(thread.id).is_some() {
            match self.listener.first_alarm(thread.id, 0) {
                Ok(alarm) => self.watch(readings, thread, alarm).restart(thread),
                Err(error) if !std::mem::replace(&mut self.has_warned, true) => {
                    readings.context.log(|| format!("no timer to sample CPU time with: {error}"));
                }
                Err(_) => {}
            }
        }
    }

    fn watch(&mut self, readings: &Readings, thread: GuestThread, alarm: Alarm) -> &mut Watched {
        let sampled_at = cpu_time_of_thread(thread.id).unwrap_or_default();
        readings.accounts().open(thread.id);
        self.active_at = Instant::now();
        self.placement.follow(&self.memory, thread.handle);
        let (walked_at, is_prompted, last_stack) = Default::default();
        // Nothing is known of its past, so it is taken to have slept.
        let set_at = (Duration::MAX, self.active_at);
        let watched =
            Watched { thread, alarm, sampled_at, walked_at, set_at, is_prompted, last_stack };
        self.watched.entry(thread.id).insert_entry(watched).into_mut()
    }

    fn sample(&mut self, readings: &Readings, id: u32, is_prompt: bool) {
        let (Some(watched), Some(now)) = (self.watched.get_mut(&id), cpu_time_of_thread(id)) else {
            return;
        };
        if now == watched.sampled_at && is_prompt {
            return;
        }
        self.memory.refresh();
        let (inspector, root) =
            (readings.inspector().filter(|_| watched.thread.root != 0), watched.thread.root);
        let observed = inspector.and_then(|it| it.observe(&self.memory, root));
        let state = match (activity::state_of(id), observed) {
            (_, Some((State::Gc, _))) => State::Gc,
            (Some(stated), _) | (None, Some((stated, _))) => stated,
            (None, None) => State::Interpreted,
        };
        // Where a thread sleeps says nothing of where it has spent its time. The next sample stands for that.
        if !is_prompt && watched.has_fallen_asleep(now) {
            return watched.set_alarm(now, self.listener.period);
        }
        let time = now.saturating_sub(std::mem::replace(&mut watched.sampled_at, now));

        let unwalked =
            watched.walked_at.map_or(self.listener.true_period(), |then| now.saturating_sub(then));
        let is_due = |period| {
            is_prompt || !watched.is_prompted || unwalked >= period * PERIODS_WITHOUT_PROMPT
        };
        if self.profile_period.is_some_and(is_due) {
            let time = perf_timestamp();
            let walked =
                inspector.map(|it| watched.walk(it, &mut self.memory, &mut self.functions));
            let (frames, is_whole) = walked.unwrap_or((Vec::new(), true));
            let nanoseconds = (!is_prompt).then_some(unwalked.as_nanos() as u64);
            let sample =
                StackSample { time, thread: id, nanoseconds, state, frames: Vec::new(), is_whole };
            readings.stacks().add(Kept { sample, frames });
            (watched.walked_at, watched.is_prompted) = (Some(now), is_prompt);
        }
        if let (Some(inspector), Some((_, frame)), State::Compiled | State::Interpreted) =
            (inspector, observed, state)
            && readings.ledger.has_findings()
            && let Some((function, line)) = self.functions.locate(inspector, &self.memory, frame)
        {
            readings.ledger.add_time(&function, line, time);
        }
        readings.accounts().add_sample(&readings.context.counters, id, now, state);
        let periods = if watched.is_prompted { PERIODS_WITHOUT_PROMPT } else { 1 };
        watched.set_alarm(now, self.listener.period * periods);
        self.placement.follow(&self.memory, watched.thread.handle);
    }
}

impl Watched {
    fn restart(&mut self, thread: GuestThread) {
        self.walked_at = cpu_time_of_thread(thread.id);
        (self.thread, self.is_prompted, self.last_stack) = (thread, false, Vec::new());
        self.alarm.set(AT_ONCE);
    }

    fn set_alarm(&mut self, now: Duration, period: Duration) {
        self.set_at = (now, Instant::now());
        self.alarm.set(period);
    }

    /// Whether it has blocked since its alarm rang. Asking takes three calls, which a busy thread is spared.
    fn has_fallen_asleep(&self, now: Duration) -> bool {
        let (then, time) = self.set_at;
        let has_paused =
            now.checked_sub(then).is_none_or(|used| time.elapsed() > used + LONGEST_PAUSE);
        has_paused && placement::is_asleep(self.thread.id)
    }

    /// Returns its frames, innermost first, and whether they reach the bottom.
    fn walk(
        &mut self,
        inspector: &dyn Inspector,
        memory: &mut Memory,
        functions: &mut Functions,
    ) -> (Vec<(Located, bool)>, bool) {
        let mut frames = Vec::new();
        let mut walk = |attempt| {
            if attempt > 0 {
                memory.refresh();
            }
            frames.clear();
            inspector.walk(memory, self.thread.root, &mut frames, MAX_DEPTH).is_some()
        };
        let is_whole = (0..WALKS).any(&mut walk) && frames.len() < MAX_DEPTH;

        // Most of a stack is as it was at the last sample, and locating a frame costs a system call.
        let unchanged = self
            .last_stack
            .iter()
            .zip(frames.iter().rev())
            .take_while(|(old, new)| old.0 == **new)
            .count();
        self.last_stack.truncate(unchanged);
        for &frame in frames.iter().rev().skip(unchanged) {
            self.last_stack.push((frame, functions.locate(inspector, memory, frame)));
        }
        let located = self
            .last_stack
            .iter()
            .rev()
            .filter_map(|(frame, it)| Some((it.clone()?, frame.is_compiled)));
        (located.collect(), is_whole)
    }
}
