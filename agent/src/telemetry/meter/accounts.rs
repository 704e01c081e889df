//! Divides the process's CPU time among the states.
//!
//! The amounts come from the kernel's clocks, and only their states from samples. So the states always add up to the
//! process's CPU time since the agent was made:
//!
//! - The agent's own threads count as `jit`.
//! - What a guest's thread has used since it was last read goes to the state in which it was last seen.
//! - While guest threads come and go, the rest is theirs, and is divided as the first samples of such threads were.
//! - Otherwise it is the time of threads that run no guest code, and counts as `interpreted`.

use crate::base::clock::{cpu_time, cpu_time_of_thread};
use crate::base::counters::Counters;
use crate::base::threads;
use jitd_proto::costs::State;
use rustc_hash::FxHashMap;
use std::time::Duration;

/// What a first sample counts for after each later one.
const DECAY: f64 = 0.95;

struct Account {
    /// What the thread's clock showed when its time was last credited.
    credited: Duration,
    /// None until its first sample.
    state: Option<State>,
}

#[derive(Default)]
pub(super) struct Accounts {
    threads: FxHashMap<u32, Account>,
    /// What the process's clock showed when the agent was made. It runs on across an `exec`.
    baseline: Duration,
    /// How much of the time of the agent's threads has been credited.
    own: Duration,
    /// How many first samples have found each state. The older ones count for less.
    first_samples: [f64; State::ALL.len()],
}

impl Accounts {
    pub fn from_now() -> Accounts {
        Accounts { baseline: cpu_time(), ..Accounts::default() }
    }

    /// Credits a thread whose clock shows `now`, and which a sample has found in this state.
    pub fn add_sample(&mut self, counters: &Counters, id: u32, now: Duration, state: State) {
        let account = self.threads.entry(id).or_insert(Account { credited: now, state: None });
        if account.state.replace(state).is_none() {
            self.first_samples = self.first_samples.map(|count| count * DECAY);
            self.first_samples[state as usize] += 1.0;
        }
        counters.add_cpu_time(state, account.advance(now));
    }

    /// Credits all time so far. `has_churn` says that guest threads have come since the last call.
    pub fn settle(&mut self, counters: &Counters, has_churn: bool) {
        let total = cpu_time().saturating_sub(self.baseline);
        let own = threads::cpu_time().max(self.own);
        counters.add_cpu_time(State::Jit, own - std::mem::replace(&mut self.own, own));
        self.threads.retain(|&id, account| {
            let Some(now) = cpu_time_of_thread(id) else { return false };
            let time = account.advance(now);
            if let Some(state) = account.state {
                counters.add_cpu_time(state, time);
            }
            true
        });
        let rest = || total.saturating_sub(counters.cpu_time());
        let samples: f64 = self.first_samples.iter().sum();
        if has_churn && samples > 0.0 {
            let rest = rest();
            for (state, count) in State::ALL.into_iter().zip(self.first_samples) {
                counters.add_cpu_time(state, rest.mul_f64(count / samples));
            }
        }
        counters.add_cpu_time(State::Interpreted, rest());
    }

    /// Starts to follow a thread. Its time so far is part of the rest.
    pub fn open(&mut self, id: u32) {
        if let Some(credited) = cpu_time_of_thread(id) {
            self.threads.entry(id).or_insert(Account { credited, state: None });
        }
    }
}

impl Account {
    /// Returns the time that is yet to be credited.
    fn advance(&mut self, now: Duration) -> Duration {
        now.saturating_sub(std::mem::replace(&mut self.credited, now))
    }
}
