//! The one [`Jit`] of the main interpreter, and the life of the records that it gives to code.

use super::record::{Analysis, Mark, Record, must_suspend_events};
use super::watch::{self, Watches};
use crate::bytecode::Opcode::FOR_ITER;
use crate::cpython::{Code, Frame, PyFunction, runtime};
use jitd_agent::{Activity, Assumption, Sampler, State, Vm};
use pyo3::ffi;
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, Ordering};

static JIT: AtomicPtr<Jit> = AtomicPtr::new(std::ptr::null_mut());
/// The VM of an interpreter that has ended. To free its code would only slow the process's exit, so
/// that waits until an embedder starts another interpreter.
static LAST_VM: AtomicPtr<Vm> = AtomicPtr::new(std::ptr::null_mut());

pub struct Jit {
    pub vm: Vm,
    pub watches: Watches,
    /// Each warm code object is in one of these two sets, by whether its events are suspended.
    instrumented_code: RefCell<FxHashSet<Code>>,
    suspended_code: RefCell<FxHashSet<Code>>,
    /// The handle on `functools.partial`, once a call of one has been profiled.
    pub partial_class: Cell<usize>,
    /// False from `jitd.disable()` until `jitd.enable()`.
    pub is_enabled: Cell<bool>,
    /// None while all code is counted, and once the interpreter is ending.
    pub sampler: RefCell<Option<Sampler>>,
}

/// The assumption that every unit makes. To invalidate it discards all compiled code.
pub fn may_run() -> Assumption {
    Assumption::new(JIT.as_ptr().addr(), 0)
}

/// Runs `work` for a callback from CPython, which holds the GIL. Returns the default if `work` panics,
/// or if the interpreter is being torn down, since no compiled code runs any more by then.
pub fn with_jit<T: Default>(work: impl FnOnce(&'static Jit) -> T) -> T {
    // SAFETY: CPython calls back with the GIL held.
    let jit = unsafe { Jit::get().filter(|_| ffi::Py_IsFinalizing() == 0) };
    let work = |jit: &'static Jit| {
        let _activity = Activity::enter(State::Jit);
        if let Some(sampler) = &*jit.sampler.borrow() {
            sampler.note_callback();
        }
        work(jit)
    };
    jit.and_then(|jit| catch_unwind(AssertUnwindSafe(|| work(jit))).ok()).unwrap_or_default()
}

impl Jit {
    pub fn install(new_vm: impl FnOnce() -> Vm, watches: Watches) -> &'static Jit {
        let last = LAST_VM.swap(std::ptr::null_mut(), Ordering::Relaxed);
        if !last.is_null() {
            // SAFETY: it is the box that `uninstall` has left, and none of its code will run again.
            drop(unsafe { Box::from_raw(last) });
        }
        let jit = Box::leak(Box::new(Jit {
            vm: new_vm(),
            watches,
            instrumented_code: Default::default(),
            suspended_code: Default::default(),
            partial_class: 0.into(),
            is_enabled: true.into(),
            sampler: Default::default(),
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

    /// Whether both the program and the agent have the JIT on.
    pub fn is_on(&self) -> bool {
        self.is_enabled.get() && self.vm.cold_count().is_some()
    }

    pub fn switch(&self, is_on: bool) {
        if self.is_enabled.replace(is_on) && !is_on {
            self.invalidate_all("the JIT was switched off");
        }
    }

    pub fn invalidate_all(&self, cause: &str) {
        self.vm.agent().invalidate(may_run(), || cause.into());
    }

    /// The record of warm code. It lives as long as the code, and so as long as the handle is valid.
    pub fn record_of<'a>(&self, code: Code) -> Option<&'a Record> {
        // SAFETY: only `warm` gives code a record.
        unsafe { runtime::jitd_record_of(code).cast::<Record>().as_ref() }
    }

    /// Like [`Jit::record_of`], but also resumes the code's events if the tool that had them suspended
    /// has left.
    pub fn active_record_of<'a>(&self, code: Code) -> Option<&'a Record> {
        let record = self.record_of(code)?;
        if record.are_events_suspended() {
            self.note_tool_change(Some(code), false);
        }
        Some(record)
    }

    /// Makes the code warm if it is not, and returns its record. None if the JIT is off or has no memory.
    pub fn warm<'a>(&self, code: Code) -> Option<&'a Record> {
        if let Some(record) = self.active_record_of(code) {
            return Some(record);
        }
        let countdown =
            self.vm.cold_count().map(|it| if self.vm.counts_all_code() { it } else { 0 })?;
        let make = || Box::into_raw(Box::new(Record::new(code, countdown)));
        let record = self.vm.with_memory_for(1, make)?;
        // SAFETY: the code takes the record and gives it to `forget`, unless there is no memory.
        unsafe {
            if !runtime::jitd_attach_record(code, record.cast()) {
                drop(Box::from_raw(record));
                ffi::PyErr_Clear();
            }
        }
        let record = self.record_of(code)?;
        self.vm.remember(code.address());
        self.code_set_of(record).borrow_mut().insert(code);
        record.set_counted(self.vm.counts_all_code());
        Some(record)
    }

    /// Decodes the record's code on first use. None if it cannot be compiled, or while there is no memory.
    pub fn analyze<'a>(&self, record: &'a Record) -> Option<&'a Analysis> {
        if !record.is_analyzed() {
            self.vm.with_memory_for(record.code.units() as usize, || {
                if let Some(analysis) = record.analyze() {
                    self.introduce(record, analysis);
                }
            });
        }
        record.analysis()
    }

    /// Drops all that refers to a record whose code is being freed.
    pub fn forget(&self, record: &Record) {
        if let Some(analysis) = record.analysis() {
            analysis.function.retire();
        }
        self.code_set_of(record).borrow_mut().remove(&record.code);
        self.vm.object_died(record.code.address());
    }

    fn code_set_of(&self, record: &Record) -> &RefCell<FxHashSet<Code>> {
        if record.are_events_suspended() { &self.suspended_code } else { &self.instrumented_code }
    }

    /// Suspends our events on one code object, or on all, for as long as another tool has any there.
    ///
    /// A program may switch a tracer on and off for each request or test. So when a tool leaves, code
    /// gets its events back only once it is sampled or called from compiled code.
    pub fn note_tool_change(&self, code: Option<Code>, is_tool_coming: bool) {
        let affected = match code {
            Some(code) => vec![code],
            None if is_tool_coming => Vec::from_iter(self.instrumented_code.take()),
            None if self.vm.counts_all_code() => Vec::from_iter(self.suspended_code.take()),
            None => return,
        };
        for record in affected.into_iter().filter_map(|it| self.record_of(it)) {
            self.code_set_of(record).borrow_mut().remove(&record.code);
            record.suspend_events(is_tool_coming || must_suspend_events(record.code));
            self.code_set_of(record).borrow_mut().insert(record.code);
            if let Some(analysis) = record.analysis() {
                self.update_switch(record, analysis);
            }
        }
    }

    /// Keeps code interpreted while `jitd.off`, or another tool's local events, ask for that.
    pub fn update_switch(&self, record: &Record, analysis: &Analysis) {
        let is_enabled =
            !analysis.is_switched_off.get() && !runtime::jitd_has_foreign_events(record.code);
        if analysis.function.is_enabled() != is_enabled {
            self.vm.set_enabled(&analysis.function, is_enabled);
            record.countdown.set(0);
        }
    }

    /// Whether the frame's caller could inline it, and would then drop an exception from it unseen.
    pub fn may_drop_exception_below(&self, frame: Frame) -> bool {
        let waits_in = |caller: Frame| {
            let bytecode = &self.record_of(caller.code())?.analysis()?.bytecode;
            Some((bytecode, bytecode.at(bytecode.pc_at(caller.offset())?)))
        };
        frame
            .caller()
            .and_then(waits_in)
            .is_some_and(|(bytecode, i)| i.op == FOR_ITER || bytecode.may_drop_exception(&i))
    }

    /// Records the globals of a frame that is being profiled.
    pub fn note_globals(&self, analysis: &Analysis, frame: Frame) {
        let Some([globals, _]) = frame.namespaces().filter(|_| !analysis.has_many_globals()) else {
            return;
        };
        // A dict that has died is forgotten, though the next may have its address.
        let last = analysis.last_globals.replace(globals.address());
        if last != 0 && (last != globals.address() || !self.vm.is_remembered(last)) {
            analysis.changes_of_globals.update(|changes| changes + 1);
        }
        if self.watches.namespaces.track(&self.vm, globals).is_none() {
            analysis.last_globals.set(0);
        }
    }

    /// For a tracked function that dies or changes. The next at its address must not pass for it.
    pub fn forget_function(&self, function: PyFunction) {
        const GONE: usize = 1;
        if let Some(analysis) = self.record_of(function.code()).and_then(Record::analysis)
            && analysis.last_function.get() == function.address()
        {
            analysis.last_function.set(GONE);
        }
        self.vm.object_died(function.address());
    }

    /// Records which function runs the code, and with which globals and builtins.
    pub fn note_function(&self, analysis: &Analysis, function: PyFunction) {
        let last = analysis.last_function.replace(function.address());
        let is_other = last != 0 && (last != function.address() || !self.vm.is_remembered(last));
        if is_other && !analysis.has_many_functions.replace(true) {
            analysis.function.mark(Mark::HasManyFunctions as u64);
        }
        watch::track_function(&self.vm, function);
        self.note_namespaces(analysis, function);
    }

    pub(super) fn note_namespaces(&self, analysis: &Analysis, function: PyFunction) {
        let track = |dict| self.watches.namespaces.track(&self.vm, dict).unwrap_or(0);
        analysis.namespaces.set(function.namespaces().map_or([0; 2], |both| both.map(track)));
    }
}
