//! Frees dead code, and evicts cold code when the agent is short of room.
//!
//! A unit is dead once its entry point has let go of it and no frame can return into it. Both jobs
//! run on the VM's thread, at the start of a tick. Frames are found on the threads' stacks. If a VM has
//! other stacks too, only a unit that counts its own frames is ever known to have none.
//!
//! Calls between compiled functions pass no tick, so they do not show that a unit is in use. From
//! time to time all such calls are therefore sent through the interpreter once.

use crate::code::native_stacks::NativeStacks;
use crate::ir::Symbol;
use crate::tiering::policy::Loss;
use crate::vm::Compiled;
use crate::{Function, Request, Vm};
use jitd_proto::counters::Counter;
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Between sweeps, so many units are made or lost, and half as many more as the last one left.
const CHANGES_BETWEEN_SWEEPS: usize = 16;
/// An age lasts until the VM has adopted this part of the code limit, or until a shortage.
const AGES_PER_LIMIT: usize = 16;

/// What is known of the frames that may return into one unit.
#[derive(Default)]
pub(crate) struct Frames {
    /// As of the last sweep.
    may_exist: Cell<bool>,
    /// The code keeps `count` up to date.
    are_counted: Cell<bool>,
    count: Cell<usize>,
}

/// Every unit of a VM, from its request until it is freed.
#[derive(Default)]
pub(crate) struct Units {
    all: RefCell<Vec<Rc<Compiled>>>,
    stacks: NativeStacks,
    changes: Cell<usize>,
    changes_allowed: Cell<usize>,
    shortages_answered: Cell<usize>,
    age: Cell<u32>,
    bytes_in_this_age: Cell<usize>,
}

impl Units {
    pub fn add(&self, compiled: &Rc<Compiled>) {
        compiled.last_used.set(self.age.get());
        self.all.borrow_mut().push(compiled.clone());
        self.note_change();
    }

    pub fn note_change(&self) {
        self.changes.update(|changes| changes + 1);
    }

    pub fn note_adoption(&self, compiled: &Compiled) {
        self.bytes_in_this_age.update(|bytes| bytes + compiled.body.size());
    }

    pub fn note_entry(&self, compiled: &Compiled) {
        compiled.last_used.set(self.age.get());
        self.stacks.add_current();
    }

    pub fn with_code_of(&self, function: &Function) -> Vec<Rc<Compiled>> {
        self.matching(|unit| unit.functions.borrow().iter().any(|it| it.is(function)))
    }

    pub fn matching(&self, is_wanted: impl Fn(&Compiled) -> bool) -> Vec<Rc<Compiled>> {
        self.all.borrow().iter().filter(|unit| is_wanted(unit)).cloned().collect()
    }

    pub fn take_all(&self) -> Vec<Rc<Compiled>> {
        self.all.take()
    }

    /// Sets `frames.may_exist` on each unit that has code.
    fn find_frames(&self, units: &[Rc<Compiled>]) {
        let with_code = units.iter().filter_map(|unit| Some((unit.body.return_addresses()?, unit)));
        let mut with_code: Vec<_> = with_code.collect();
        with_code.sort_unstable_by_key(|(addresses, _)| addresses.start);
        let (code, units): (Vec<_>, Vec<_>) = with_code.into_iter().unzip();
        for (unit, is_on_stack) in units.into_iter().zip(self.stacks.find_frames(&code)) {
            let may_be_hidden = match unit.frames.are_counted.get() {
                true => unit.frames.count.get() > 0,
                false => self.stacks.has_unknown(),
            };
            let has_frames = is_on_stack || may_be_hidden;
            unit.frames.may_exist.set(has_frames);
            if has_frames {
                unit.last_used.set(self.age.get());
            }
        }
    }
}

impl Request<'_> {
    /// A word in which the unit counts its suspended frames. None while all of the VM's stacks are
    /// its threads', where the agent finds frames by itself.
    ///
    /// Whoever asks for it must add one before each call in which the VM may tick or switch stacks, and
    /// subtract one afterwards. In return the unit can be freed. A call that never returns only keeps
    /// the unit for good.
    pub fn frame_count(&mut self) -> Option<Symbol> {
        if !self.vm.0.units.stacks.has_unknown() {
            return None;
        }
        self.compiled.frames.are_counted.set(true);
        let address = self.compiled.frames.count.as_ptr().expose_provenance();
        Some(self.symbol(address, || "frame count".into()))
    }
}

impl Vm {
    /// For a host that copies suspended frames off its threads' stacks. From now on, only code that
    /// keeps a [`Request::frame_count`] is freed.
    pub fn note_hidden_stacks(&self) {
        self.0.units.stacks.add_unknown();
    }

    /// Frees at once the invalid code that no frame is in, as a tick may. A host that is about to have
    /// hidden stacks can get rid of its units in this way, while it is still known which have frames.
    pub fn free_dead_code(&self) {
        self.sweep(false);
    }

    #[inline]
    pub(crate) fn reclaim_if_due(&self) {
        let units = &self.0.units;
        if units.bytes_in_this_age.get() > self.agent().options().code_limit / AGES_PER_LIMIT {
            self.start_age(&units.all.borrow());
        }
        let shortages = self.agent().code().budget.shortages();
        let is_short = units.shortages_answered.replace(shortages) != shortages;
        if is_short || units.changes.get() > CHANGES_BETWEEN_SWEEPS + units.changes_allowed.get() {
            self.sweep(is_short);
        }
    }

    #[cold]
    fn start_age(&self, all: &[Rc<Compiled>]) {
        let units = &self.0.units;
        units.age.update(|age| age.saturating_add(1));
        units.bytes_in_this_age.set(0);
        all.iter().for_each(|unit| self.unlink(unit));
    }

    #[cold]
    fn sweep(&self, is_short: bool) {
        let units = &self.0.units;
        let mut all = units.take_all();
        for unit in all.iter().filter(|unit| unit.body.lifecycle.is_invalid()) {
            self.discard(unit, Loss::Setback);
        }
        units.find_frames(&all);
        self.free_dead(&mut all);
        if is_short {
            self.evict(&all);
            self.free_dead(&mut all);
            // Code that is never entered fills memory too, and has to grow old as well.
            self.start_age(&all);
        }
        units.changes.set(0);
        units.changes_allowed.set(all.len() / 2);
        units.all.replace(all);
    }

    fn free_dead(&self, all: &mut Vec<Rc<Compiled>>) {
        let is_dead = |unit: &mut Rc<Compiled>| !unit.frames.may_exist.get() && !unit.is_current();
        free(self.agent(), all.extract_if(.., is_dead));
    }

    fn evict(&self, all: &[Rc<Compiled>]) {
        let (budget, own) = (&self.agent().code().budget, all.iter().map(|unit| unit.body.size()));
        // The excess may be that of another VM, which cannot be made to answer.
        let (lack, excess) = (budget.deficit(), budget.excess().min(own.sum::<usize>() / 4));
        let mut idle: Vec<_> = all
            .iter()
            .filter(|unit| unit.body.size() > 0 && !unit.frames.may_exist.get())
            .collect();
        idle.sort_by_key(|unit| unit.last_used.get());
        let mut evicted = 0;
        for unit in idle {
            let is_cold = unit.last_used.get() < self.0.units.age.get();
            if (evicted < lack || is_cold && evicted < excess) && self.discard(unit, Loss::Eviction)
            {
                evicted += unit.body.size();
                self.agent().context().counters.add(Counter::Evictions, 1);
                self.agent()
                    .context()
                    .log(|| format!("evict {}: {} bytes", unit.body.name, unit.body.size()));
            }
        }
    }
}

/// Lets go of units that no frame is in, and that will not be entered again.
pub(crate) fn free(agent: &crate::Agent, units: impl Iterator<Item = Rc<Compiled>>) {
    let mut assumptions = FxHashSet::default();
    for unit in units {
        unit.body.lifecycle.cancel();
        assumptions.extend(unit.assumed.take());
    }
    assumptions.into_iter().for_each(|assumption| agent.code().dependents.prune(assumption));
}
