//! The units of one VM, and when each can be freed.
//!
//! **Problem.** Code that has been invalidated or replaced may still have frames, which will return into it.
//!
//! **Approach.** A unit is dead once its entry point has let go of it and no frame can return into it. Frames are
//! found by scanning the threads' stacks, so running code pays nothing. If a VM has other stacks too, only a unit
//! that counts its own frames is ever known to have none.
//!
//! **Invariant.** Code is freed only on its VM's thread, at the start of a tick or when the host asks. So an entry
//! that the host has been given stays good until the next tick.

use super::assumptions::Assumption;
use super::cache::CodeCache;
use super::compilation::Compilation;
use super::native_stacks::NativeStacks;
use crate::base::counters::SiteId;
use crate::base::fork;
use crate::base::x64::trampolines::{Entry, ExitHandler};
use crate::ir::{Pc, Reason};
use crate::profile::function::Function;
use rustc_hash::{FxHashMap, FxHashSet};
use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Where each exit is counted for the daemon, by its index, its reason, and the kind or class that its guard saw.
type ExitSites = FxHashMap<(usize, Reason, Option<usize>), Option<SiteId>>;

/// The part of a unit that only its VM's thread touches.
pub(crate) struct UnitRecord {
    pub compilation: Arc<Compilation>,
    /// The function that it enters, and where.
    pub function: Function,
    pub pc: Pc,
    /// That function and all that it inlines, indexed by `FunctionRef`.
    pub functions: RefCell<Vec<Function>>,
    pub assumptions: RefCell<FxHashSet<Assumption>>,
    /// What the host has asked to live as long as the code.
    pub kept: RefCell<Vec<Rc<dyn Any>>>,
    pub exit_handler: OnceCell<ExitHandler>,
    pub exit_sites: RefCell<ExitSites>,
    /// For the option `invalidate-every`. The code counts it down.
    pub invalidation_countdown: Cell<i64>,
    /// When a penalty that kept it from speculating will have decayed.
    pub recompile_at: Cell<Option<Duration>>,
    /// It is the unit of its entry point, so the interpreter may enter it again.
    pub is_current: Cell<bool>,
    pub was_entered: Cell<bool>,
    /// The host has its entry, for calls from compiled code.
    is_linked: Cell<bool>,
    /// The last [epoch](Units::start_epoch) in which it was seen to run.
    pub last_used: Cell<u32>,
    /// As of the last [`Units::find_frames`].
    pub may_have_frames: Cell<bool>,
    /// Set if the code counts its suspended frames here.
    pub frame_count: OnceCell<Cell<usize>>,
    /// Its exits that were no failed speculation.
    pub exits: Cell<u32>,
    /// When the last batch of those ended, and how many in a row have been costly.
    pub exit_batch: Cell<Option<(Instant, u32)>>,
    units: Weak<Units>,
}

impl UnitRecord {
    /// Lets go of the unit of a function that is gone. The host is not told.
    pub fn retire(&self) {
        self.is_linked.set(false);
        self.function.counters().unlink(self.pc);
        if !self.was_entered.get() {
            self.compilation.lifecycle.cancel();
        }
        if let Some(units) = self.units.upgrade() {
            units.note_change();
        }
    }
}

/// Tells the host where calls to a function go from now on.
type CallLinker = Box<dyn Fn(&Function, Option<Entry>)>;

/// Every unit of a VM, from its request until it is freed.
pub(crate) struct Units {
    pub cache: Arc<CodeCache>,
    pub stacks: NativeStacks,
    all: RefCell<Vec<Rc<UnitRecord>>>,
    /// Those from the host's own back end that have been entered, by their entries. Their exits have no handler.
    entered: RefCell<FxHashMap<usize, Weak<UnitRecord>>>,
    link_calls: CallLinker,
    /// How many units have been made or let go of since the last sweep.
    pub changes: Cell<usize>,
    frees: Cell<u64>,
    epoch: Cell<u32>,
    /// The size of the code that was first entered in this epoch.
    new_bytes: Cell<usize>,
}

impl Units {
    pub fn new(cache: Arc<CodeCache>, link_calls: CallLinker) -> Units {
        let (stacks, all, entered, changes, frees, epoch, new_bytes) = Default::default();
        Units { cache, stacks, all, entered, link_calls, changes, frees, epoch, new_bytes }
    }

    pub fn add(
        self: &Rc<Units>,
        function: &Function,
        pc: Pc,
        compilation: Compilation,
    ) -> Rc<UnitRecord> {
        let unit = Rc::new(UnitRecord {
            compilation: Arc::new(compilation),
            function: function.clone(),
            pc,
            functions: Default::default(),
            assumptions: Default::default(),
            kept: Default::default(),
            exit_handler: Default::default(),
            exit_sites: Default::default(),
            invalidation_countdown: Default::default(),
            recompile_at: Default::default(),
            is_current: Default::default(),
            was_entered: Default::default(),
            is_linked: Default::default(),
            last_used: self.epoch.clone(),
            may_have_frames: Default::default(),
            frame_count: Default::default(),
            exits: Default::default(),
            exit_batch: Default::default(),
            units: Rc::downgrade(self),
        });
        self.all.borrow_mut().push(unit.clone());
        self.note_change();
        unit
    }

    pub fn note_change(&self) {
        self.changes.update(|changes| changes + 1);
    }

    pub fn matching(&self, is_wanted: impl Fn(&UnitRecord) -> bool) -> Vec<Rc<UnitRecord>> {
        self.all.borrow().iter().filter(|unit| is_wanted(unit)).cloned().collect()
    }

    /// The interpreter is about to enter the unit. If that is for a call, compiled code may call it from now on.
    pub fn note_entry(&self, unit: &Rc<UnitRecord>, entry: Entry) {
        unit.last_used.set(self.epoch.get());
        self.stacks.add_current();
        if !unit.was_entered.replace(true) {
            self.new_bytes.update(|bytes| bytes + unit.compilation.size());
            if unit.exit_handler.get().is_none() {
                self.entered.borrow_mut().insert(entry.address(), Rc::downgrade(unit));
            }
        }
        if unit.pc == 0 && !unit.is_linked.replace(true) {
            unit.function.counters().call_entry.set(entry.address());
            (self.link_calls)(&unit.function, Some(entry));
        }
    }

    pub fn external_at(&self, entry: Entry) -> Option<Rc<UnitRecord>> {
        self.entered.borrow().get(&entry.address())?.upgrade()
    }

    /// Sends calls to the unit's function through the interpreter, until that enters it again.
    pub fn unlink(&self, unit: &UnitRecord) {
        if unit.pc != 0 {
            unit.function.counters().unlink(unit.pc);
        } else if unit.is_linked.replace(false) {
            unit.function.counters().unlink(unit.pc);
            (self.link_calls)(&unit.function, None);
        }
    }

    /// Patches one unit, whatever it assumes, so that its running frames exit.
    pub fn invalidate(&self, unit: &UnitRecord, cause: &str) {
        let _no_fork = fork::hold_off();
        unit.compilation.invalidate(&self.cache.context, &|| cause.into());
    }

    /// How many units have been freed that had been entered.
    #[inline]
    pub fn frees(&self) -> u64 {
        self.frees.get()
    }

    pub fn epoch(&self) -> u32 {
        self.epoch.get()
    }

    pub fn new_bytes_in_epoch(&self) -> usize {
        self.new_bytes.get()
    }

    /// Epochs tell how recently a unit has run. Calls between compiled functions pass no tick and so would not
    /// show, which is why each epoch first sends all calls through the interpreter once.
    #[cold]
    pub fn start_epoch(&self) {
        self.epoch.update(|epoch| epoch.saturating_add(1));
        self.new_bytes.set(0);
        for unit in self.all.borrow().iter() {
            self.unlink(unit);
        }
    }

    /// Sets `may_have_frames` on each unit that has code.
    pub fn find_frames(&self) {
        let all = self.all.borrow();
        let addresses = |unit: &&Rc<UnitRecord>| unit.compilation.return_addresses();
        let mut units: Vec<_> = all.iter().filter(|it| addresses(it).is_some()).collect();
        // A sort leaves copies of its items on the stack, where addresses of code would count as frames.
        units.sort_unstable_by_key(|it| addresses(it).map(|range| range.start));
        let code: Vec<_> = units.iter().filter_map(addresses).collect();
        for (unit, is_on_stack) in units.into_iter().zip(self.stacks.find_frames(&code)) {
            let may_be_hidden = match unit.frame_count.get() {
                Some(count) => count.get() > 0,
                None => self.stacks.has_unknown(),
            };
            unit.may_have_frames.set(is_on_stack || may_be_hidden);
            if unit.may_have_frames.get() {
                unit.last_used.set(self.epoch.get());
            }
        }
    }

    /// Frees the units that are dead, as of the last [`Units::find_frames`].
    pub fn free_dead(&self) {
        let is_dead = |it: &mut Rc<UnitRecord>| !it.may_have_frames.get() && !it.is_current.get();
        // Freeing drops the host's data, so the list must not be borrowed then.
        let dead: Vec<_> = self.all.borrow_mut().extract_if(.., is_dead).collect();
        self.free(dead);
    }

    fn free(&self, units: Vec<Rc<UnitRecord>>) {
        let mut assumptions = FxHashSet::default();
        for unit in units {
            self.frees.update(|frees| frees + u64::from(unit.was_entered.get()));
            unit.compilation.lifecycle.cancel();
            if let Some(code) = unit.compilation.lifecycle.code() {
                self.entered.borrow_mut().remove(&code.entry.address());
            }
            assumptions.extend(unit.assumptions.take());
        }
        for assumption in assumptions {
            self.cache.dependents.prune(assumption);
        }
    }
}

impl Drop for Units {
    fn drop(&mut self) {
        let all = self.all.take();
        for unit in &all {
            unit.function.counters().unlink(unit.pc);
        }
        self.free(all);
    }
}
