//! Divides the process's CPU time among the states.
//!
//! The amounts come from the kernel's clocks, and only their states from samples. So the states always add up to the
//! process's CPU time since the agent was made:
//!
//! - The agent's own threads count as `jit`.
//! - What a guest's thread has used since it was last read goes to the state in which it was last seen.
//! - The rest is the time of threads that run no guest code, and counts as `interpreted`.

use crate::base::clock::{cpu_time, cpu_time_of_thread};
use crate::base::counters::Counters;
use crate::base::threads;
use jitd_proto::costs::State;
use rustc_hash::FxHashMap;
use std::time::Duration;

struct Account {
    /// What the thread's clock showed when its time was last credited.
    credited: Duration,
    state: State,
}

#[derive(Default)]
pub(super) struct Accounts {
    threads: FxHashMap<u32, Account>,
    /// What the process's clock showed when the agent was made. It runs on across an `exec`.
    baseline: Duration,
    /// How much of the time of the agent's threads has been credited.
    own: Duration,
    /// The state of the last sample of any thread.
    latest: Option<State>,
}

impl Accounts {
    pub fn from_now() -> Accounts {
        Accounts { baseline: cpu_time(), ..Accounts::default() }
    }

    /// Credits a thread whose clock shows `now`, and which a sample has found in this state.
    pub fn add_sample(&mut self, counters: &Counters, id: u32, now: Duration, state: State) {
        self.latest = Some(state);
        let account = self.threads.entry(id).or_insert(Account { credited: now, state });
        account.state = state;
        account.credit(counters, now);
    }

    /// Credits all time so far. `has_churn` says that guest threads have come since the last call. Those may have gone
    /// again without a sample, so the rest is then taken to be like the threads that had one.
    pub fn settle(&mut self, counters: &Counters, has_churn: bool) {
        let total = cpu_time().saturating_sub(self.baseline);
        let own = threads::cpu_time().max(self.own);
        counters.add_cpu_time(State::Jit, own - std::mem::replace(&mut self.own, own));
        self.threads.retain(|&id, account| {
            let Some(now) = cpu_time_of_thread(id) else { return false };
            account.credit(counters, now);
            true
        });
        let state = self.latest.filter(|_| has_churn).unwrap_or(State::Interpreted);
        counters.add_cpu_time(state, total.saturating_sub(counters.cpu_time()));
    }

    /// Starts to follow a thread. Its time so far is part of the rest.
    pub fn open(&mut self, id: u32) {
        if let Some(credited) = cpu_time_of_thread(id) {
            let state = self.latest.unwrap_or(State::Interpreted);
            self.threads.entry(id).or_insert(Account { credited, state });
        }
    }
}

impl Account {
    fn credit(&mut self, counters: &Counters, now: Duration) {
        counters.add_cpu_time(self.state, now.saturating_sub(self.credited));
        self.credited = now;
    }
}
