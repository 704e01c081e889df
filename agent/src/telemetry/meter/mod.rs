//! Measures what the process spends, and samples its stacks for a profiler.
//!
//! **Problem.** Control passes between the interpreter and compiled code millions of times a second, partly through
//! code that the host cannot change. So no clock can be read at each passage. And a timer of wall time would mostly
//! find a service asleep, and would wake an idle one.
//!
//! **Approach.** Each guest thread has an alarm on its own CPU clock. When one rings, the meter's thread (`sampler`)
//! asks the host's [`Inspector`] what that thread is doing, and `accounts` credits its time to that state. For a
//! profile, it walks the whole stack, and `stacks` keeps that.
//!
//! **Invariants.** The meter only reads the VM's memory, and through the kernel, so it cannot harm the VM whatever it
//! finds. Its thread ends soon after the process goes idle, and wakes no other thread.

mod accounts;
mod inspector;
mod sampler;
mod stacks;

pub use inspector::{GuestFrame, Inspector};

use super::export;
use super::ledger::Ledger;
use crate::base::activity;
use crate::base::clock::BusyWatch;
use crate::base::context::Context;
use crate::base::fork::{self, Preparation, lock};
use crate::base::memory;
use crate::base::threads::{Worker, placement};
use crate::profile::footprint;
use accounts::Accounts;
use jitd_proto::code::{Record, SAMPLING_THREAD, Stacks};
use jitd_proto::costs::Holding;
use stacks::{StackBuffer, period_of};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

const STACK_BYTES: usize = 256 << 10;

pub(crate) struct Meter {
    readings: Arc<Readings>,
    worker: Arc<Worker>,
    /// [`activity::arrivals`], as of the last wake.
    arrivals: AtomicU64,
}

/// What the meter shares with its thread. No other lock is taken while one of these is held, but that of the threads.
struct Readings {
    context: Arc<Context>,
    ledger: Arc<Ledger>,
    inspector: OnceLock<Box<dyn Inspector>>,
    accounts: Mutex<Accounts>,
    stacks: Mutex<StackBuffer>,
    /// [`activity::arrivals`], as of the last time that the accounts were settled.
    arrivals: AtomicU64,
    busy: BusyWatch,
    has_daemon: Arc<AtomicBool>,
}

impl Meter {
    pub fn new(context: Arc<Context>, ledger: Arc<Ledger>, has_daemon: Arc<AtomicBool>) -> Meter {
        placement::find_rseq();
        let (inspector, stacks, arrivals) = Default::default();
        let (accounts, busy) = (Mutex::new(Accounts::from_now()), BusyWatch::new());
        let readings = Arc::new(Readings {
            context,
            ledger,
            inspector,
            accounts,
            stacks,
            arrivals,
            busy,
            has_daemon,
        });
        let shared = Arc::downgrade(&readings);
        let worker = Worker::new(SAMPLING_THREAD, STACK_BYTES, move |thread| {
            sampler::keep_sampling(&shared, thread)
        });
        Meter { readings, worker, arrivals: 0.into() }
    }

    pub fn inspect_with(&self, inspector: Box<dyn Inspector>) -> bool {
        let _no_fork = fork::hold_off();
        self.readings.inspector.set(inspector).is_ok()
    }

    /// Starts the thread if there is none. Without one, time is still counted, but in the state that was last seen.
    pub fn start(&self) {
        if !self.worker.has_thread() {
            self.wake();
        }
    }

    fn wake(&self) {
        self.arrivals.store(activity::arrivals(), Relaxed);
        self.readings.busy.reset();
        _ = self.worker.wake();
    }

    /// A VM is running. A short script gets no thread, and nor does each tick of an idle event loop.
    #[inline]
    pub fn note_activity(&self) {
        let is_wanted =
            !self.worker.has_thread() || self.arrivals.load(Relaxed) != activity::arrivals();
        if is_wanted && self.readings.have_use() && self.readings.busy.is_busy() {
            self.wake();
        }
    }

    /// Brings the costs on the counter page up to date.
    pub fn settle(&self) {
        self.readings.settle();
    }

    /// Does that for memory alone, before a VM frees its own.
    pub fn note_memory(&self) {
        self.readings.note_memory();
    }

    /// Has stacks sampled for the next few seconds, and returns those from a time on.
    pub fn stacks(&self, frequency: u32, since: u64) -> Stacks {
        if self.readings.stacks().renew_lease(period_of(frequency)) || !self.worker.has_thread() {
            self.wake();
        }
        self.readings.stacks().batch(since)
    }

    /// Writes the samples that the option `sample` has asked for, as the process ends.
    pub fn flush(&self) {
        self.readings.write_stacks();
    }

    pub fn prepare_to_fork(&self, fork: &mut Preparation) {
        let child = self.readings.clone();
        fork.in_child(move || {
            (*child.accounts(), *child.stacks()) = Default::default();
            if child.context.options.sample.is_some() {
                child.busy.expire()
            } else {
                child.busy.reset()
            }
        });
        // SAFETY: the step above keeps the readings alive, and steps are dropped after the guards.
        let readings: &'static Readings = unsafe { &*Arc::as_ptr(&self.readings) };
        fork.hold(|| (readings.accounts(), readings.stacks()));
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        // The thread then finds the readings gone, and ends.
        self.worker.wake_if_running();
    }
}

impl Readings {
    /// A second thread makes the C library's `malloc` take locks, so there is none while it could only find that the
    /// interpreter runs, and would tell that to no one.
    fn have_use(&self) -> bool {
        let Context { options, compile_costs, .. } = &*self.context;
        let may_learn = self.inspector().is_some() || !compile_costs.time().is_zero();
        !options.is_unmetered && (may_learn || self.has_reader() || options.sample.is_some())
    }

    /// Whether a daemon or the option `stats` will show the states.
    fn has_reader(&self) -> bool {
        self.has_daemon.load(Relaxed) || self.context.options.stats.is_some()
    }

    fn inspector(&self) -> Option<&dyn Inspector> {
        self.inspector.get().map(|it| &**it)
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        lock(&self.accounts)
    }

    fn stacks(&self) -> MutexGuard<'_, StackBuffer> {
        lock(&self.stacks)
    }

    fn profile_period(&self) -> Option<Duration> {
        let of_option = self.context.options.sample.map(|frequency| period_of(frequency.get()));
        of_option.or(self.stacks().leased_period())
    }

    /// For each review by the meter's thread, with its ID, and for its end, with zero.
    fn note_sampler(&self, id: u32) {
        self.stacks().sampler = id;
        self.settle();
        self.write_stacks();
        if id == 0 {
            self.busy.reset();
        }
    }

    fn write_stacks(&self) {
        if self.context.options.sample.is_none() || memory::is_short() {
            return;
        }
        let mut stacks = self.stacks();
        let batch = stacks.batch(0);
        stacks.clear();
        drop(stacks);
        let _no_fork = fork::hold_off();
        export::to_code_maps(&self.context, [Record::Stacks(batch)]);
    }

    fn settle(&self) {
        let (counters, arrivals) = (&self.context.counters, activity::arrivals());
        if !self.context.options.is_unmetered {
            self.accounts().settle(counters, self.arrivals.swap(arrivals, Relaxed) != arrivals);
        }
        self.ledger.add_up_advice(counters);
        self.note_memory();
    }

    fn note_memory(&self) {
        let counters = &self.context.counters;
        let profiles = footprint::bytes() as u64;
        let named = profiles + counters.bytes_of(Holding::ExitTables).load(Relaxed);
        counters.bytes_of(Holding::Profiles).store(profiles, Relaxed);
        counters
            .bytes_of(Holding::Heap)
            .store((memory::heap_bytes() as u64).saturating_sub(named), Relaxed);
        counters.note_peak();
    }
}
