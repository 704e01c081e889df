//! One VM's part in warm starts: which of its functions wait for a saved profile, and which have one to save.

use super::exchange::ProfileExchange;
use super::identity::Identity;
use super::inherit::inherit;
use super::names::{Key, Names};
use super::saved::SavedProfiles;
use super::snapshot;
use crate::base::context::Context;
use crate::code::units::UnitRecord;
use crate::ir::{Pc, Schema};
use crate::profile::function::{Function, WeakFunction};
use jitd_proto::counters::Counter;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

pub(crate) struct WarmStart {
    context: Arc<Context>,
    exchange: Arc<ProfileExchange>,
    saved: RefCell<Option<Arc<SavedProfiles>>>,
    /// The last of [`ProfileExchange::epoch`] that was acted on.
    epoch: Cell<u32>,
    /// The functions that have not inherited, by token, in case saved profiles come late.
    waiting: RefCell<FxHashMap<usize, WeakFunction>>,
    waiting_after_sweep: Cell<usize>,
    names: RefCell<Names>,
    changed: RefCell<Vec<Function>>,
}

/// How far the compiles ahead of forks have got.
#[derive(Default)]
pub(crate) struct Forks {
    pub has_forked: Cell<bool>,
    /// Code that was hot has been loaded, and has not been offered yet.
    pub has_candidates: Cell<bool>,
    pub rounds: Cell<u32>,
}

impl WarmStart {
    pub fn new(context: Arc<Context>, exchange: Arc<ProfileExchange>) -> WarmStart {
        let (saved, epoch, waiting, waiting_after_sweep, names, changed) = Default::default();
        WarmStart { context, exchange, saved, epoch, waiting, waiting_after_sweep, names, changed }
    }

    pub fn saved(&self) -> Option<Arc<SavedProfiles>> {
        self.saved.borrow().clone()
    }

    /// Gives a new function its identity, and returns whether it has inherited a profile.
    pub fn introduce(
        &self,
        function: &Function,
        schema: &Schema,
        key: impl FnOnce() -> Key,
        has_portable_shapes: impl Fn(Pc) -> bool,
    ) -> bool {
        if !self.exchange.is_in_use() {
            return false;
        }
        let portable_shapes = (0..function.profile().len() as Pc).map(has_portable_shapes);
        let identity = Identity::new(key(), portable_shapes.collect());
        function.warm_state().get_or_init(|| identity);
        if self.saved().is_some_and(|saved| self.try_inherit(function, schema, &saved)) {
            return true;
        }
        let mut waiting = self.waiting.borrow_mut();
        if waiting.len() > 64 + 2 * self.waiting_after_sweep.get() {
            waiting.retain(|_, function| function.upgrade().is_some());
            self.waiting_after_sweep.set(waiting.len());
        }
        waiting.insert(function.token(), function.downgrade());
        false
    }

    pub fn name_object(&self, address: usize, key: impl FnOnce() -> Key) {
        if self.exchange.is_in_use() && self.names.borrow().wants(address) {
            // The host's code runs before the names are borrowed.
            let key = key();
            self.names.borrow_mut().insert(address, key);
        }
    }

    pub fn awaits(&self, key: Key) -> bool {
        self.names.borrow().awaits(key)
    }

    pub fn forget_name(&self, address: usize) {
        self.names.borrow_mut().forget(address);
    }

    /// Whether the exchange has started an epoch since the last call, so that [`WarmStart::catch_up`] is due.
    #[inline]
    pub fn has_new_epoch(&self) -> bool {
        let epoch = self.exchange.epoch();
        self.epoch.replace(epoch) != epoch
    }

    /// Flushes the changed profiles, and lets waiting functions inherit any saved ones that have come.
    pub fn catch_up(&self, schema: &Schema, inherited: impl Fn(&Function)) {
        self.flush_profiles();
        let Some(saved) = self.exchange.saved() else { return };
        if self.saved.replace(Some(saved.clone())).is_some_and(|old| Arc::ptr_eq(&old, &saved)) {
            return;
        }
        for (token, weak) in self.waiting.take() {
            match weak.upgrade() {
                Some(function) if self.try_inherit(&function, schema, &saved) => {
                    inherited(&function)
                }
                Some(_) => _ = self.waiting.borrow_mut().insert(token, weak),
                None => {}
            }
        }
    }

    fn try_inherit(&self, function: &Function, schema: &Schema, saved: &SavedProfiles) -> bool {
        let Some(identity) = Identity::of(function) else { return false };
        let Some(profile) = saved.get(identity.key) else { return false };
        inherit(
            function,
            identity,
            &profile,
            schema,
            &mut self.names.borrow_mut(),
            self.context.now(),
        );
        self.context.counters.add(Counter::WarmFunctions, 1);
        self.context.log(|| format!("inherit {}", function.describe_entry(0)));
        true
    }

    /// A unit has been built, so the profiles of its functions are worth saving.
    pub fn note_compile(&self, unit: &UnitRecord) {
        unit.function.hot_entries().borrow_mut().insert(unit.pc);
        for function in unit.functions.borrow().iter() {
            self.mark_changed(function);
        }
        // The process may never tick again, and be killed.
        self.flush_profiles();
        self.context.counters.add(Counter::WarmCompiles, unit.function.has_inherited().into());
    }

    /// Has the function's profile saved at the next flush. Without memory, that is forgotten.
    pub fn mark_changed(&self, function: &Function) {
        let mut changed = self.changed.borrow_mut();
        if self.exchange.is_wanted()
            && let Some(identity) = Identity::of(function).filter(|it| !it.has_changed.get())
            && changed.try_reserve(1).is_ok()
        {
            identity.has_changed.set(true);
            changed.push(function.clone());
        }
    }

    /// Gives the exchange a snapshot of each profile that has changed in more than its counts.
    pub fn flush_profiles(&self) {
        let (names, now) = (self.names.borrow(), self.context.now());
        for function in self.changed.take() {
            let Some(identity) = Identity::of(&function) else { continue };
            identity.has_changed.set(false);
            let fingerprint = snapshot::fingerprint(&function, now);
            if identity.flushed.replace(fingerprint) != fingerprint {
                self.exchange.add(snapshot::of(&function, identity, &names, now));
                self.context.note_saved_profile();
            }
        }
    }
}
