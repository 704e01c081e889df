//! What the JIT keeps for a code object.
//!
//! Most code never gets hot, so the cost comes in two steps. Code that has been sampled or called from
//! profiled code is *warm*, and owns a small [`Record`], which counts it and sets its monitoring events.
//! Code that is profiled also gets an [`Analysis`], with the decoded bytecode and the agent's `Function`.

use super::site::{Seen, Site};
use crate::abi;
use crate::bytecode::{Bytecode, Instruction, Opcode::*};
use crate::cpython::{Code, Object, runtime};
use jitd_agent::ir::Pc;
use jitd_agent::{
    Assumption, CostModel, Function, FunctionInfo, ProfileCause, Recording, SiteProfile,
};
use std::cell::{Cell, OnceCell};

const MOST_CHANGES_OF_GLOBALS: u8 = 2;

#[repr(C)]
pub struct Record {
    /// It comes first, since C and compiled code have the record's address.
    shared: abi::Record,

    pub code: Code,
    /// The interpreter is to report its instructions.
    is_profiled: Cell<bool>,
    /// The interpreter is to report its calls and loops.
    is_counted: Cell<bool>,
    /// It reports nothing for now, since another tool has events there or memory is short.
    are_events_suspended: Cell<bool>,
    pub costs: CostModel,
    analysis: OnceCell<Option<Box<Analysis>>>,
}

/// What only code that is profiled needs.
pub struct Analysis {
    pub bytecode: Bytecode,
    pub function: Function,
    /// The address of the last function that was seen with this code.
    pub last_function: Cell<usize>,
    pub has_many_functions: Cell<bool>,
    /// A unit has the address of one of those functions in it.
    pub is_compiled_against: Cell<bool>,
    /// The addresses of its globals and builtins, as last seen.
    pub namespaces: Cell<[usize; 2]>,
    /// The address of the globals that it was last profiled with, and how often those have been others.
    pub last_globals: Cell<usize>,
    pub changes_of_globals: Cell<u8>,
    /// The address of the class that its `super()` starts after.
    pub owner: Cell<usize>,
    /// The address of the last class with a `__len__` in Python that it has passed to `len`.
    pub measured: Cell<usize>,
    /// Likewise for the last key with a `__hash__` in Python that it has looked up.
    pub hashed: Cell<usize>,
    /// The instruction that ran last, while all runs are recorded.
    pub last_profiled: Cell<Option<Pc>>,
    /// It often raises, or has its frame looked at. A generator has a real frame even if it does neither.
    pub resists_inlining: Cell<bool>,
    pub is_switched_off: Cell<bool>,
}

/// What a saved profile keeps of a record, besides its sites.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u64)]
pub enum Mark {
    NeedsRealFrame,
    HasManyFunctions,
}

/// Whether our events have to stay off the code.
pub fn must_suspend_events(code: Code) -> bool {
    runtime::jitd_is_monitored(code) || !runtime::jitd_has_reserve()
}

impl std::ops::Deref for Record {
    type Target = abi::Record;
    fn deref(&self) -> &abi::Record {
        &self.shared
    }
}

impl Record {
    pub fn new(code: Code, countdown: u32) -> Record {
        Record {
            shared: abi::Record {
                entry: Cell::new(runtime::jitd_decline as *const () as usize),
                countdown: countdown.into(),
                needs_real_frame: (code.is_generator() || !code.is_function()).into(),
                ..Default::default()
            },
            code,
            is_profiled: false.into(),
            is_counted: false.into(),
            are_events_suspended: must_suspend_events(code).into(),
            costs: CostModel::default(),
            analysis: OnceCell::new(),
        }
    }

    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    /// # Safety
    ///
    /// The function is that of a record that still exists.
    pub unsafe fn of<'a>(function: &Function) -> &'a Record {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(function.token()) }
    }

    /// The assumption that nothing changes about how the code is compiled: whether it needs a real
    /// frame, and which of its instructions raise or run finalizers.
    pub fn strategy_assumption(&self) -> Assumption {
        Assumption::new(self.address(), 0)
    }

    /// Whether compiled code handles what an instruction raises. That takes a real frame, and a saved
    /// profile may say that an instruction raises without saying so.
    pub fn catches_at(&self, site: Site) -> bool {
        self.needs_real_frame.get() && site.saw(Seen::RAISES)
    }

    pub fn has_unit(&self) -> bool {
        self.entry.get() != runtime::jitd_decline as *const () as usize
    }

    /// None until [`Record::analyze`], and for code that cannot be compiled.
    pub fn analysis(&self) -> Option<&Analysis> {
        self.analysis.get()?.as_deref()
    }

    pub(super) fn is_analyzed(&self) -> bool {
        self.analysis.get().is_some()
    }

    pub(super) fn analyze(&self) -> Option<&Analysis> {
        self.analysis.get_or_init(|| self.new_analysis()).as_deref()
    }

    /// Has the next call or back edge tick, for code that an earlier process compiled.
    pub fn tick_soon(&self) {
        self.countdown.set(0);
        self.set_counted(true);
    }

    fn new_analysis(&self) -> Option<Box<Analysis>> {
        let (code, bytecode, lines) = (self.code, self.code.decode()?, self.code.lines());
        let assigned = bytecode.instructions().flat_map(|i| i.assigned());
        // A parameter's cell is the callee's, since the value in it may have to die with the call.
        let assigned = assigned.chain(bytecode.cells().iter().copied());
        self.readonly_parameters.set(assigned.fold(code.parameters(), u32::min));
        let line = code.first_line();
        let line_of = |i: Instruction| lines.get(i.offset as usize).copied().unwrap_or(line);
        let lines = bytecode.instructions().map(line_of);
        let info = FunctionInfo::new(self.address(), code.name().text(), lines).for_stack_machine();
        let function = Function::new(info.defined_at(code.file().text(), line));
        Some(Box::new(Analysis {
            bytecode,
            function,
            last_function: 0.into(),
            has_many_functions: false.into(),
            is_compiled_against: false.into(),
            namespaces: [0; 2].into(),
            last_globals: 0.into(),
            changes_of_globals: 0.into(),
            owner: 0.into(),
            measured: 0.into(),
            hashed: 0.into(),
            last_profiled: None.into(),
            resists_inlining: false.into(),
            is_switched_off: false.into(),
        }))
    }

    /// Has the instructions report to the profiler, as far as the agent finds the cause worth it.
    pub fn profile(&self, cause: ProfileCause) {
        let Some(analysis) = self.analysis() else { return };
        match analysis.function.start_recording(cause) {
            Recording::Light => self.set_profiled(true),
            Recording::Thorough => {
                analysis.last_profiled.set(None);
                // Instructions that have stopped reporting start again when their event is set anew.
                self.set_profiled(false);
                self.set_profiled(true);
            }
            _ => {}
        }
    }

    fn set_profiled(&self, is_profiled: bool) {
        self.is_profiled.set(is_profiled);
        self.update_events();
    }

    pub fn is_counted(&self) -> bool {
        self.is_counted.get()
    }

    pub fn set_counted(&self, is_counted: bool) {
        self.is_counted.set(is_counted);
        self.update_events();
    }

    /// Brings the code's instrumentation up to date, by toggling an event. The interpreter does that at a
    /// RESUME, which it does not pass when it resumes after an exit.
    pub fn refresh_events(&self) {
        if !runtime::jitd_has_current_events(self.code) {
            let [counts, profiles] = self.wanted_events();
            runtime::jitd_set_events(self.code, !counts, profiles);
            runtime::jitd_set_events(self.code, counts, profiles);
        }
    }

    pub fn stop_events(&self) {
        if let Some(analysis) = self.analysis() {
            analysis.function.stop_recording();
        }
        self.is_profiled.set(false);
        self.set_counted(false);
    }

    pub fn are_events_suspended(&self) -> bool {
        self.are_events_suspended.get()
    }

    pub fn suspend_events(&self, are_events_suspended: bool) {
        self.are_events_suspended.set(are_events_suspended);
        self.update_events();
    }

    fn wanted_events(&self) -> [bool; 2] {
        [self.is_counted.get(), self.is_profiled.get()]
            .map(|it| it && !self.are_events_suspended.get())
    }

    fn update_events(&self) {
        let [counts, profiles] = self.wanted_events();
        runtime::jitd_set_events(self.code, counts, profiles);
    }

    /// What an instruction loads, if that is a constant.
    pub fn constant_of(&self, i: &Instruction) -> Option<Object> {
        match i.op {
            LOAD_CONST => self.code.constants().item(i.arg),
            LOAD_SMALL_INT => Some(Object::small_int((i.arg as u8).into())),
            LOAD_COMMON_CONSTANT => runtime::jitd_common_constant(i.arg),
            _ => None,
        }
    }

    /// The name that an instruction on a variable or an attribute is about.
    pub fn name_of(&self, i: &Instruction) -> Option<Object> {
        let flag_bits = match i.op {
            LOAD_ATTR | LOAD_GLOBAL => 1,
            LOAD_SUPER_ATTR => 2,
            _ => 0,
        };
        self.code.names().item(i.arg >> flag_bits)
    }
}

impl Analysis {
    /// Whether it keeps being run with other globals, as a rule or a template is. Code that named those would not last.
    pub fn has_many_globals(&self) -> bool {
        self.changes_of_globals.get() > MOST_CHANGES_OF_GLOBALS
    }

    /// Whether the first instruction has been profiled. A profile that began in a loop may lack it.
    pub fn has_profile_of_start(&self) -> bool {
        let first = self.sites().skip_while(|(i, _)| i.op != RESUME).nth(1);
        first.is_none_or(|(_, site)| site.own_runs() > 0)
    }

    pub fn runs_of_start(&self) -> u32 {
        self.sites().skip_while(|(i, _)| i.op != RESUME).nth(1).map_or(0, |(_, site)| site.runs())
    }

    pub fn has_run_loop(&self) -> bool {
        self.bytecode.has_loop()
            && self.sites().any(|(i, site)| i.op == JUMP_BACKWARD && site.runs() > 0)
    }

    /// Whether it has returned what a special method seldom does, such as `NotImplemented`.
    pub fn has_unusual_results(&self) -> bool {
        self.sites().any(|(i, site)| i.op == RETURN_VALUE && Site(site).saw(Seen::UNUSUAL))
    }

    /// The instructions that have run.
    pub fn reached(&self) -> impl Iterator<Item = (Instruction, Site<'_>)> {
        self.sites().map(|(i, site)| (i, Site(site))).filter(|it| it.1.has_run())
    }

    pub fn makes_reentrant_calls(&self) -> bool {
        self.reached().any(|(_, site)| site.saw(Seen::REENTRANT))
    }

    /// Whether at least every other call of it makes one.
    pub fn mostly_reenters(&self) -> bool {
        let calls = self.runs_of_start();
        let is_often =
            |site: &SiteProfile| site.runs() > 0 && site.runs().saturating_mul(2) >= calls;
        self.function.profile().iter().any(|site| Site(site).saw(Seen::REENTRANT) && is_often(site))
    }

    fn sites(&self) -> impl Iterator<Item = (Instruction, &SiteProfile)> {
        self.bytecode.instructions().zip(self.function.profile())
    }

    pub fn site(&self, pc: Pc) -> Site<'_> {
        Site(&self.function.profile()[pc as usize])
    }
}
