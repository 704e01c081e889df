//! The agent's record of a guest function that has become warm.

use super::attachment::Attachment;
use super::counters::CallCounters;
use super::failures::FailedSpeculations;
use super::footprint;
use super::site::SiteProfile;
use crate::base::fallible_text::try_clipped;
use crate::ir::Pc;
use jitd_proto::message::Place;
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

/// What the agent is told of a guest function.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) token: usize,
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) lines: Vec<u32>,
    is_stack_code: bool,
}

impl FunctionInfo {
    /// `token` is the host's way back to its own record, such as an address or an index. `lines` has
    /// the source line of each instruction, and so says how many there are.
    pub fn new(
        token: usize,
        name: impl Into<String>,
        lines: impl IntoIterator<Item = u32>,
    ) -> FunctionInfo {
        let (name, lines) = (name.into(), lines.into_iter().collect());
        FunctionInfo { token, name, file: "?".into(), line: 0, lines, is_stack_code: false }
    }

    /// Says where the function is defined.
    pub fn defined_at(self, file: impl Into<String>, line: u32) -> FunctionInfo {
        FunctionInfo { file: file.into(), line, ..self }
    }

    /// Says that the bytecode is for a stack machine. That takes about twice as many instructions as a register
    /// machine for the same work, which the inlining budget allows for.
    pub fn for_stack_machine(self) -> FunctionInfo {
        FunctionInfo { is_stack_code: true, ..self }
    }

    pub(crate) fn line_of(&self, pc: Pc) -> u32 {
        self.lines.get(pc as usize).copied().unwrap_or(self.line)
    }
}

/// The agent's record of a guest function: its profile and its code. It serves one [`crate::Vm`], and
/// is a handle that is cheap to clone.
#[derive(Clone)]
pub struct Function(Rc<Record>);

struct Record {
    info: Arc<FunctionInfo>,
    is_enabled: Cell<bool>,
    is_retired: Cell<bool>,
    counters: CallCounters,
    /// [`Function::reached_instructions`], for a host that records all runs through [`Function::count_run`].
    reached: Cell<Option<u32>>,

    // These are saved for warm starts.
    profile: Box<[SiteProfile]>,
    failures: FailedSpeculations,
    escapes: RefCell<Vec<Pc>>,
    marks: RefCell<FxHashSet<u64>>,
    hot_entries: RefCell<FxHashSet<Pc>>,
    has_inherited: Cell<bool>,

    tiering_state: Attachment,
    warm_state: Attachment,
}

impl Record {
    /// Without its sites' observations.
    fn bytes(&self) -> usize {
        let FunctionInfo { name, file, lines, .. } = &*self.info;
        size_of::<(Record, FunctionInfo)>()
            + size_of_val(&*self.profile)
            + size_of_val(&**lines)
            + name.len()
            + file.len()
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        footprint::subtract(self.bytes());
    }
}

pub(crate) struct WeakFunction(Weak<Record>);

impl WeakFunction {
    pub fn upgrade(&self) -> Option<Function> {
        self.0.upgrade().filter(|record| !record.is_retired.get()).map(Function)
    }
}

impl Function {
    /// It takes 20 bytes for each instruction, and about 170 more for each at which something is recorded.
    pub fn new(info: FunctionInfo) -> Function {
        let profile = info.lines.iter().map(|_| SiteProfile::default()).collect();
        let record = Record {
            info: info.into(),
            is_enabled: true.into(),
            is_retired: false.into(),
            counters: CallCounters::default(),
            reached: None.into(),
            profile,
            failures: FailedSpeculations::default(),
            escapes: RefCell::default(),
            marks: RefCell::default(),
            hot_entries: RefCell::default(),
            has_inherited: false.into(),
            tiering_state: Attachment::default(),
            warm_state: Attachment::default(),
        };
        footprint::add(record.bytes());
        Function(Rc::new(record))
    }

    /// What [`FunctionInfo::new`] was given.
    pub fn token(&self) -> usize {
        self.0.info.token
    }

    /// What the interpreter has seen, by pc.
    #[inline]
    pub fn profile(&self) -> &[SiteProfile] {
        &self.0.profile
    }

    pub(crate) fn is(&self, other: &Function) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// For a host that uses [`Vm::count`](crate::Vm::count), before each instruction. While the function is
    /// profiled, it counts the run, and returns the place to record what the instruction sees.
    #[inline]
    pub fn record(&self, pc: Pc) -> Option<&SiteProfile> {
        let site = self.counters().is_profiled.get().then(|| self.profile().get(pc as usize))??;
        site.record_run();
        Some(site)
    }

    /// How many instructions have run while it was profiled, and so would have code in a unit.
    pub fn reached_instructions(&self) -> u32 {
        let count = || self.profile().iter().filter(|site| site.runs() > 0).count() as u32;
        self.0.reached.get().unwrap_or_else(count)
    }

    /// Counts a run of one of its instructions.
    pub(crate) fn count_run(&self, site: &SiteProfile) {
        self.0.reached.set(Some(self.reached_instructions() + u32::from(site.runs() == 0)));
        site.record_run();
    }

    pub(crate) fn instructions_per_operation(&self) -> f32 {
        if self.0.info.is_stack_code { 2.0 } else { 1.0 }
    }

    #[doc(hidden)]
    pub fn countdown(&self) -> &Cell<u32> {
        &self.counters().countdown
    }

    #[doc(hidden)]
    pub fn profiling_flag(&self) -> &Cell<bool> {
        &self.counters().is_profiled
    }

    #[inline]
    pub(crate) fn counters(&self) -> &CallCounters {
        &self.0.counters
    }

    pub(crate) fn failures(&self) -> &FailedSpeculations {
        &self.0.failures
    }

    #[inline]
    pub(crate) fn tiering_state(&self) -> &Attachment {
        &self.0.tiering_state
    }

    pub(crate) fn warm_state(&self) -> &Attachment {
        &self.0.warm_state
    }

    /// Keeps a fact that means something to the host, to be saved with the profile. Without memory,
    /// it is forgotten.
    pub fn mark(&self, fact: u64) {
        let mut marks = self.0.marks.borrow_mut();
        if marks.try_reserve(1).is_ok() {
            marks.insert(fact);
        }
    }

    /// All that were given to [`Function::mark`]. An inherited one may be any number.
    pub fn marks(&self) -> Vec<u64> {
        self.0.marks.borrow().iter().copied().collect()
    }

    /// Whether its profile began as a saved one.
    pub fn has_inherited(&self) -> bool {
        self.0.has_inherited.get()
    }

    pub(crate) fn mark_inherited(&self) {
        self.0.has_inherited.set(true);
        self.0.reached.set(None);
    }

    /// Whether it has inherited a profile, and has been compiled: at this entry, or at any.
    pub fn was_hot(&self, entry: Option<Pc>) -> bool {
        let hot = self.hot_entries().borrow();
        self.has_inherited() && entry.map_or(!hot.is_empty(), |pc| hot.contains(&pc))
    }

    /// The entries that were compiled, in this process or an earlier one.
    pub(crate) fn hot_entries(&self) -> &RefCell<FxHashSet<Pc>> {
        &self.0.hot_entries
    }

    pub(crate) fn downgrade(&self) -> WeakFunction {
        WeakFunction(Rc::downgrade(&self.0))
    }

    pub(crate) fn mark_retired(&self) {
        self.0.is_retired.set(true);
    }

    /// The allocations whose objects escape in a loop that they enter, and so must not be virtual.
    pub(crate) fn escapes(&self) -> &RefCell<Vec<Pc>> {
        &self.0.escapes
    }

    pub(crate) fn info(&self) -> Arc<FunctionInfo> {
        self.0.info.clone()
    }

    /// False while [`crate::Vm::set_enabled`] has switched it off. A host must not inline it then.
    pub fn is_enabled(&self) -> bool {
        self.0.is_enabled.get()
    }

    pub(crate) fn mark_enabled(&self, is_enabled: bool) {
        self.0.is_enabled.set(is_enabled);
    }

    /// Where an instruction is, or with none, the function itself. Gives none without memory.
    pub fn place(&self, pc: Option<Pc>) -> Option<Place> {
        let FunctionInfo { name, file, line, .. } = &*self.0.info;
        Some(Place::new(
            try_clipped(name)?,
            try_clipped(file)?,
            pc.map_or(*line, |pc| self.0.info.line_of(pc)),
        ))
    }

    /// Like `area shapes.lua:12`, or `area shapes.lua:12 (loop at line 15)`.
    pub(crate) fn describe_entry(&self, pc: Pc) -> String {
        let FunctionInfo { name, file, line, .. } = &*self.0.info;
        match pc {
            0 => format!("{name} {file}:{line}"),
            _ => format!("{name} {file}:{line} (loop at line {})", self.0.info.line_of(pc)),
        }
    }
}
