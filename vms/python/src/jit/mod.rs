//! The JIT of the main interpreter: what happens when that reaches warm code.

pub mod account;
pub mod obstacles;
pub mod record;
pub mod site;
mod warm;
pub mod watch;

use crate::cpython::{Code, Frame, PyFunction, runtime};
use crate::deopt::PythonHost;
use crate::jit::record::{Analysis, Record, must_suspend_events};
use crate::jit::site::Seen;
use crate::jit::warm::Mark;
use crate::jit::watch::Watches;
use crate::tiering::sampler::Sampling;
use crate::translate;
use crate::translate::schema;
use jitd_agent::ir::Pc;
use jitd_agent::{Agent, Assumption, Entry, Tick, Vm};
use pyo3::ffi;
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::{Duration, Instant};

/// Whoever sets a lower threshold wants every function counted, and not only those that are sampled.
const LOWEST_SAMPLED_THRESHOLD: u32 = 200;
/// So many exits, and one for each of its instructions, have a function compiled for their cause.
const DEOPTS_TO_RECOMPILE: u32 = 50;
/// They must come within this time. Rarer exits cost less than code that expects them would.
const DEOPT_WINDOW: Duration = Duration::from_secs(1);

/// The interpreter runs a function of fewer instructions faster than it can enter its unit.
const SMALLEST_ENTERED: u32 = 30;

static JIT: AtomicPtr<Jit> = AtomicPtr::new(std::ptr::null_mut());
/// That of an interpreter that has ended. Only the start of another is worth the time to free its code.
static LAST_VM: AtomicPtr<Vm> = AtomicPtr::new(std::ptr::null_mut());

pub struct Jit {
    pub vm: Vm,
    pub watches: Watches,
    /// Warm code, by whether it has made way for another tool.
    instrumented_code: RefCell<FxHashSet<Code>>,
    suspended_code: RefCell<FxHashSet<Code>>,
    is_on: Cell<bool>,
    pub sampling: Sampling,
}

/// The JIT is on, and the version of the global instrumentation is the one that it knows.
pub fn may_run() -> Assumption {
    Assumption::new(JIT.as_ptr().addr(), 0)
}

impl Jit {
    pub fn install(agent: &Agent, watches: Watches) -> &'static Jit {
        let last = LAST_VM.swap(std::ptr::null_mut(), Ordering::Relaxed);
        // SAFETY: it is the box that `uninstall` has left, and none of its code will run again.
        drop((!last.is_null()).then(|| unsafe { Box::from_raw(last) }));
        let vm = Vm::new(agent, schema::schema(), PythonHost);
        let jit = Box::leak(Box::new(Jit {
            vm,
            watches,
            instrumented_code: Default::default(),
            suspended_code: Default::default(),
            is_on: true.into(),
            sampling: Sampling::default(),
        }));
        JIT.store(jit, Ordering::Relaxed);
        jit
    }

    /// # Safety
    ///
    /// The GIL is held, and no thread will return to a caller of [`Jit::get`] or to compiled code.
    pub unsafe fn uninstall() {
        let jit = JIT.swap(std::ptr::null_mut(), Ordering::Relaxed);
        if !jit.is_null() {
            // SAFETY: it is the box that `install` has leaked, and the caller's promise covers its users.
            let Jit { vm, .. } = *unsafe { Box::from_raw(jit) };
            LAST_VM.store(Box::into_raw(Box::new(vm)), Ordering::Relaxed);
        }
    }

    /// # Safety
    ///
    /// The main interpreter's GIL is held while the reference is used.
    pub unsafe fn get() -> Option<&'static Jit> {
        // SAFETY: it lasts as long as the interpreter, and the GIL keeps other threads out.
        unsafe { JIT.load(Ordering::Relaxed).as_ref() }
    }

    pub fn is_on(&self) -> bool {
        self.is_on.get() && self.vm.cold_count().is_some()
    }

    pub fn switch(&self, is_on: bool) {
        if self.is_on.replace(is_on) && !is_on {
            self.vm.agent().invalidate(may_run(), || "the JIT was switched off".into());
        }
    }

    /// Whether all code is counted from its first call, so that runs repeat.
    pub fn counts_all_code(&self) -> bool {
        let options = self.vm.agent().options();
        options.sync || options.threshold.get() < LOWEST_SAMPLED_THRESHOLD
    }

    /// The record lives as long as the code, and so as long as the handle is good.
    pub fn record_of<'a>(&self, code: Code) -> Option<&'a Record> {
        // SAFETY: only `warm` gives code a record.
        unsafe { runtime::jitd_record_of(code).cast::<Record>().as_ref() }
    }

    /// Gives the code a record, or brings back its events if another tool has left.
    pub fn warm<'a>(&self, code: Code) -> Option<&'a Record> {
        self.active_record_of(code).or_else(|| {
            let countdown = self.vm.cold_count()?;
            let make = || Box::into_raw(Box::new(Record::new(code, countdown)));
            let record = self.vm.with_memory_for(1, make)?;
            // SAFETY: the code takes the record and gives it to `forget`, unless there is no memory.
            unsafe {
                if !runtime::jitd_attach_record(code, record.cast()) {
                    drop(Box::from_raw(record));
                    ffi::PyErr_Clear();
                }
            }
            self.record_of(code).inspect(|record| {
                self.vm.remember(code.address());
                self.code_set_of(record).borrow_mut().insert(code);
                record.set_counted(self.counts_all_code());
            })
        })
    }

    /// The record's code is being freed.
    pub fn forget(&self, record: &Record) {
        record.analysis_if_made().inspect(|analysis| analysis.function.retire());
        self.code_set_of(record).borrow_mut().remove(&record.code);
        self.vm.object_died(record.code.address());
    }

    fn code_set_of(&self, record: &Record) -> &RefCell<FxHashSet<Code>> {
        if record.are_events_suspended() { &self.suspended_code } else { &self.instrumented_code }
    }

    fn active_record_of<'a>(&self, code: Code) -> Option<&'a Record> {
        let record = self.record_of(code)?;
        if record.are_events_suspended() {
            self.note_tool_change(Some(code), false);
        }
        Some(record)
    }

    /// Takes our events off one code object, or off all, for as long as another tool has any there.
    ///
    /// A program may switch a tracer on and off for each request or test. So when a tool leaves, code
    /// gets its events back only once it is sampled or called from compiled code.
    pub fn note_tool_change(&self, code: Option<Code>, is_tool_coming: bool) {
        let affected = match code {
            Some(code) => vec![code],
            None if is_tool_coming => Vec::from_iter(self.instrumented_code.take()),
            None if self.counts_all_code() => Vec::from_iter(self.suspended_code.take()),
            None => return,
        };
        for record in affected.into_iter().filter_map(|it| self.record_of(it)) {
            self.code_set_of(record).borrow_mut().remove(&record.code);
            record.suspend_events(is_tool_coming || must_suspend_events(record.code));
            self.code_set_of(record).borrow_mut().insert(record.code);
            record.analysis_if_made().inspect(|analysis| self.update_switch(record, analysis));
        }
    }

    /// Keeps code interpreted while the program, or another tool's events, ask for that.
    pub fn update_switch(&self, record: &Record, analysis: &Analysis) {
        let is_enabled =
            !analysis.is_switched_off.get() && !runtime::jitd_has_foreign_events(record.code);
        if analysis.function.is_enabled() != is_enabled {
            self.vm.set_enabled(&analysis.function, is_enabled);
            record.countdown.set(0);
        }
    }

    pub fn tick(&self, frame: Frame, offset: u32) -> Option<Entry> {
        let record = self.active_record_of(frame.code())?;
        let may_tick = self.is_on.get() && (record.is_counted() || self.earns_profile(record));
        let Some(analysis) = may_tick.then(|| record.analysis()).flatten() else {
            record.countdown.set(self.vm.agent().options().threshold.get());
            return None;
        };
        let pc = if offset == 0 { 0 } else { analysis.bytecode.pc_at(offset)? };
        self.update_switch(record, analysis);
        if runtime::jitd_has_greenlets() {
            self.vm.note_hidden_stacks();
        }
        let mut tick = self.vm.tick(&analysis.function, pc);
        if tick == Tick::Compile {
            if !self.counts_all_code() && !self.is_worth_compiling(record, analysis, pc) {
                return None;
            }
            let started = Instant::now();
            self.vm.compile(&analysis.function, pc, |request| {
                translate::unit(self, request, frame, pc)
            });
            record.account.pay(started.elapsed());
            // For the next time that it has no code.
            analysis.unsettle_profile();
            record.set_counted(true);
            record.is_small.set(
                !self.counts_all_code()
                    && analysis.reached.get() < SMALLEST_ENTERED
                    && !analysis.bytecode.has_loop(),
            );
            tick = self.vm.tick(&analysis.function, pc);
        }
        match tick {
            Tick::Enter(entry) => return Some(entry),
            Tick::Profile if analysis.function.has_inherited() && !record.account.has_paid() => {
                record.profile_lightly()
            }
            Tick::Profile => record.profile_for(2),
            Tick::Rest(ticks) => record.countdown.set(ticks),
            _ => {}
        }
        None
    }

    /// If not, the code is left alone until it is sampled enough, or called enough by compiled code.
    fn is_worth_compiling(&self, record: &Record, analysis: &Analysis, pc: Pc) -> bool {
        if pc != 0 && analysis.yields_often(pc) {
            record.is_entry_useless.set(true);
            return false;
        }
        if pc == 0 && !record.code.is_generator() && !analysis.has_profile_of_start() {
            record.profile_for(1);
            return false;
        }
        // The unit for calls will have the loop in it, so one for the loop has to earn its place.
        if analysis.function.was_hot(Some(pc)) && (pc == 0 || !analysis.function.was_hot(Some(0))) {
            return true;
        }
        record.account.set_price(analysis);
        let is_earned =
            record.account.earn_for(self.vm.agent().options().threshold.get(), record.code);
        if !is_earned {
            record.countdown.set(self.vm.agent().options().threshold.get());
            record.set_counted(false);
        }
        is_earned
    }

    /// For code that only compiled callers count.
    fn earns_profile(&self, record: &Record) -> bool {
        let has_begun = record.has_ticked.get();
        record.has_ticked.set(
            has_begun
                || record.account.earn_for(self.vm.agent().options().threshold.get(), record.code),
        );
        record.has_ticked.get()
    }

    /// Notes which function runs the code, and with which namespaces.
    pub fn note_function(&self, analysis: &Analysis, function: PyFunction) {
        let last = analysis.last_function.replace(function.address());
        let is_other = last != 0 && (last != function.address() || !self.vm.is_remembered(last));
        if is_other && !analysis.has_many_functions.replace(true) {
            analysis.function.mark(Mark::HasManyFunctions as u64);
        }
        watch::track_function(&self.vm, function);
        let remember = |dict| self.watches.namespaces.track(&self.vm, dict).unwrap_or(0);
        analysis.namespaces.set(function.namespaces().map_or([0; 2], |both| both.map(remember)));
    }

    /// Counts an exit, and returns whether there have been too many of late.
    pub fn count_deopt(&self, analysis: &Analysis) -> bool {
        let is_stale = analysis.window_start.get().is_none_or(|it| it.elapsed() > DEOPT_WINDOW);
        if is_stale && !self.counts_all_code() {
            analysis.window_start.set(Some(Instant::now()));
            analysis.recent_deopts.set(0);
        }
        analysis.recent_deopts.update(|recent_deopts| recent_deopts + 1);
        let is_out = analysis.recent_deopts.get()
            >= if self.counts_all_code() {
                2
            } else {
                DEOPTS_TO_RECOMPILE + analysis.reached.get()
            };
        // Other instructions may be about to strike out as well.
        analysis
            .recent_deopts
            .update(|recent_deopts| if is_out { recent_deopts / 2 } else { recent_deopts });
        is_out
    }

    /// Has the code compiled for a frame that others look at, and for what an instruction does.
    pub fn force_recompile(&self, record: &Record, needs_real_frame: bool, at: Option<(Pc, Seen)>) {
        let Some(analysis) = record.analysis() else { return };
        let is_new = at.is_some_and(|(pc, seen)| !analysis.site(pc).saw(seen));
        if is_new || (needs_real_frame && !record.needs_real_frame.get()) {
            at.inspect(|&(pc, seen)| analysis.site(pc).note(seen));
            if needs_real_frame {
                record.needs_real_frame.set(true);
                analysis.function.mark(Mark::NeedsRealFrame as u64);
            }
            let cause = match at {
                Some((_, Seen::RAISES)) => "raises often",
                Some(_) => "runs finalizers often",
                None => "often has its frame looked at",
            };
            self.vm.agent().invalidate(record.strategy_assumption(), || {
                format!("{} {cause}", record.code.name().text())
            });
        }
    }
}
