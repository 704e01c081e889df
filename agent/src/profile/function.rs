//! The agent's record of a guest function that has become warm.

use crate::base::fallible_text::try_clipped;
use crate::driver::Pace;
use crate::ir::{Pc, Reason};
use crate::tiering::policy::{EntryPoint, FAILURES_TO_GIVE_UP, FIRST_TERM, Warmth};
use crate::warm::Heritage;
use crate::{Penalty, SiteProfile};
use jitd_proto::message::Place;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

/// What the agent is told of a guest function.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) token: usize,
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) lines: Vec<u32>,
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
        FunctionInfo { token, name, file: "?".into(), line: 0, lines }
    }

    /// Says where the function is defined.
    pub fn defined_at(self, file: impl Into<String>, line: u32) -> FunctionInfo {
        FunctionInfo { file: file.into(), line, ..self }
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
    profile: Box<[SiteProfile]>,
    entries: RefCell<FxHashMap<Pc, EntryPoint>>,
    warmth: Warmth,
    pace: Pace,
    /// How often each speculation has cost a unit its place, whichever unit it was inlined in.
    failures: RefCell<FxHashMap<(Pc, Reason), Failures>>,
    /// The allocations whose objects escape in a loop that they enter.
    escapes: RefCell<Vec<Pc>>,
    marks: RefCell<FxHashSet<u64>>,
    heritage: OnceCell<Heritage>,
    is_retired: Cell<bool>,
}

/// The two are not added up, or else a failure that one recompile mends would be given up on.
#[derive(Clone, Copy, Default)]
struct Failures {
    own: Penalty,
    inherited: Penalty,
}

impl Failures {
    fn worst(self, now: Duration) -> Penalty {
        std::cmp::max_by_key(self.inherited, self.own, |penalty| penalty.strikes(now))
    }
}

pub(crate) struct WeakFunction(Weak<Record>);

impl WeakFunction {
    pub fn upgrade(&self) -> Option<Function> {
        self.0.upgrade().filter(|record| !record.is_retired.get()).map(Function)
    }
}

impl Function {
    /// Takes about 130 bytes for each instruction, so a host with much cold code makes it late.
    pub fn new(info: FunctionInfo) -> Function {
        let profile = info.lines.iter().map(|_| SiteProfile::default()).collect();
        Function(Rc::new(Record {
            info: info.into(),
            is_enabled: true.into(),
            profile,
            entries: RefCell::default(),
            warmth: Warmth::default(),
            pace: Pace::default(),
            failures: RefCell::default(),
            escapes: RefCell::default(),
            marks: RefCell::default(),
            heritage: OnceCell::new(),
            is_retired: false.into(),
        }))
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

    pub(crate) fn entries(&self) -> &RefCell<FxHashMap<Pc, EntryPoint>> {
        &self.0.entries
    }

    #[inline]
    pub(crate) fn pace(&self) -> &Pace {
        &self.0.pace
    }

    pub(crate) fn warmth(&self) -> &Warmth {
        &self.0.warmth
    }

    pub(crate) fn failures(&self, pc: Pc, reason: Reason, now: Duration) -> Penalty {
        self.0.failures.borrow().get(&(pc, reason)).map(|it| it.worst(now)).unwrap_or_default()
    }

    /// Without memory, the failure is forgotten; the entry's setbacks still end the recompiles.
    pub(crate) fn record_failure(&self, pc: Pc, reason: Reason, now: Duration) {
        let mut failures = self.0.failures.borrow_mut();
        if failures.try_reserve(1).is_ok() {
            failures.entry((pc, reason)).or_default().own.strike(now, FIRST_TERM);
        }
    }

    pub(crate) fn all_failures(&self, now: Duration) -> FxHashMap<(Pc, Reason), u32> {
        let failures = self.0.failures.borrow();
        let counts = failures.iter().map(|(&at, failures)| (at, failures.worst(now).strikes(now)));
        counts.filter(|&(_, count)| count > 0).collect()
    }

    pub(crate) fn inherit_failures(&self, pc: Pc, reason: Reason, count: u32, now: Duration) {
        let mut inherited = Penalty::default();
        (0..count.min(FAILURES_TO_GIVE_UP)).for_each(|_| inherited.strike(now, FIRST_TERM));
        self.0.failures.borrow_mut().entry((pc, reason)).or_default().inherited = inherited;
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

    pub(crate) fn heritage(&self) -> Option<&Heritage> {
        self.0.heritage.get()
    }

    pub(crate) fn set_heritage(&self, heritage: Heritage) {
        self.0.heritage.get_or_init(|| heritage);
    }

    pub(crate) fn downgrade(&self) -> WeakFunction {
        WeakFunction(Rc::downgrade(&self.0))
    }

    pub(crate) fn mark_retired(&self) {
        self.0.is_retired.set(true);
    }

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
