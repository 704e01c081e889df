//! The agent's record of a guest function that has become warm.

use crate::SiteProfile;
use crate::fallible_text::try_clipped;
use crate::ir::{Pc, Reason};
use crate::policy::{EntryPoint, Warmth};
use jitd_proto::message::Place;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct FunctionInfo {
    /// The host's way back to its own record, such as an address.
    pub token: usize,
    pub name: String,
    pub file: String,
    /// Where the function is defined.
    pub line: u32,
    /// The source line of each instruction.
    pub lines: Vec<u32>,
}

impl FunctionInfo {
    pub(crate) fn line_of(&self, pc: Pc) -> u32 {
        self.lines.get(pc as usize).copied().unwrap_or(self.line)
    }
}

/// A handle that is cheap to clone.
#[derive(Clone)]
pub struct Function(Rc<Record>);

struct Record {
    info: Arc<FunctionInfo>,
    is_enabled: Cell<bool>,
    profile: Box<[SiteProfile]>,
    entries: RefCell<FxHashMap<Pc, EntryPoint>>,
    warmth: Warmth,
    /// How often each speculation has cost a unit its place, whichever unit it was inlined in.
    failures: RefCell<FxHashMap<(Pc, Reason), u32>>,
    /// The allocations whose objects escape in a loop that they enter.
    escapes: RefCell<Vec<Pc>>,
}

impl Function {
    pub fn new(info: FunctionInfo) -> Function {
        let profile = info.lines.iter().map(|_| SiteProfile::default()).collect();
        Function(Rc::new(Record {
            info: info.into(),
            is_enabled: true.into(),
            profile,
            entries: RefCell::default(),
            warmth: Warmth::default(),
            failures: RefCell::default(),
            escapes: RefCell::default(),
        }))
    }

    pub fn token(&self) -> usize {
        self.0.info.token
    }

    /// One entry for each instruction.
    pub fn profile(&self) -> &[SiteProfile] {
        &self.0.profile
    }

    pub(crate) fn is(&self, other: &Function) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn entries(&self) -> &RefCell<FxHashMap<Pc, EntryPoint>> {
        &self.0.entries
    }

    pub(crate) fn warmth(&self) -> &Warmth {
        &self.0.warmth
    }

    pub(crate) fn failures(&self, pc: Pc, reason: Reason) -> u32 {
        self.0.failures.borrow().get(&(pc, reason)).copied().unwrap_or(0)
    }

    /// Without memory, the failure is forgotten; the entry's setbacks still end the recompiles.
    pub(crate) fn record_failure(&self, pc: Pc, reason: Reason) {
        let mut failures = self.0.failures.borrow_mut();
        if failures.try_reserve(1).is_ok() {
            *failures.entry((pc, reason)).or_default() += 1;
        }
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
        Some(Place {
            function: try_clipped(name)?,
            file: try_clipped(file)?,
            line: pc.map_or(*line, |pc| self.0.info.line_of(pc)),
        })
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
