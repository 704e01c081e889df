//! Warm starts: functions inherit the profiles that earlier processes saved.
//!
//! What is inherited goes only where a live profile could have gone. Code guards against it as it
//! does against any profile, so a wrong one costs time and nothing else.

mod exchange;
mod inherit;
mod names;
mod saved;
mod snapshot;

pub(crate) use exchange::ProfileExchange;
pub use names::{Key, KeyHasher};
pub(crate) use saved::SavedProfiles;

use crate::ir::Pc;
use crate::profile::function::WeakFunction;
use crate::{Function, Vm};
use jitd_proto::counters::Counter;
use names::Names;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// What the saved profiles say about a function that has not run much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prospect {
    /// It was compiled. Make its [`Function`], and tick from now on.
    Hot,
    /// It has a profile, for the sake of its callers.
    Profiled,
    /// It has no profile.
    Cold,
    /// The profiles are still on their way.
    Unknown,
}

/// A function's part in warm starts.
pub(crate) struct Heritage {
    key: Key,
    portable_shapes: Box<[bool]>,
    learned_at: Cell<u64>,
    has_inherited: Cell<bool>,
    is_unsaved: Cell<bool>,
    saved_outline: Cell<u64>,
}

/// A VM's part in warm starts.
#[derive(Default)]
pub(crate) struct WarmStart {
    hints: RefCell<Option<Arc<SavedProfiles>>>,
    /// The last of [`ProfileExchange::epoch`] that was acted on.
    epoch: Cell<u32>,
    /// Those that have not inherited, by token, in case hints come late.
    heirs: RefCell<FxHashMap<usize, WeakFunction>>,
    heirs_after_sweep: Cell<usize>,
    names: RefCell<Names>,
    unsaved: RefCell<Vec<Function>>,
}

impl Vm {
    /// Whether saved profiles may come. If so, a host asks for each function's
    /// [`Vm::prospect`] before that is warm.
    pub fn expects_profiles(&self) -> bool {
        self.agent().profiles().is_expected()
    }

    /// False if no saved profile has this name. It spares a host the making of a key.
    pub fn may_have_profile(&self, name: impl FnOnce() -> String) -> bool {
        self.exchange_profiles();
        self.hints().is_some_and(|hints| hints.has_name(&jitd_proto::clipped(&name())))
    }

    /// What the saved profiles say about the function with this key.
    pub fn prospect(&self, key: impl FnOnce() -> Key) -> Prospect {
        self.exchange_profiles();
        match self.hints() {
            Some(hints) if !hints.is_empty() => hints.prospect(key()),
            None if self.expects_profiles() => Prospect::Unknown,
            _ => Prospect::Cold,
        }
    }

    /// Lets a new function inherit a profile, and has its own saved. `has_portable_shapes` says at
    /// which instructions [`crate::SiteProfile::shapes`] mean the same in every process. The host
    /// must be safe against any value there.
    pub fn introduce(
        &self,
        function: &Function,
        key: impl FnOnce() -> Key,
        has_portable_shapes: impl Fn(Pc) -> bool,
    ) {
        if !self.agent().profiles().is_in_use() {
            return;
        }
        let (learned_at, has_inherited, is_unsaved, saved_outline) = Default::default();
        let portable_shapes =
            (0..function.profile().len() as Pc).map(has_portable_shapes).collect();
        function.set_heritage(Heritage {
            key: key(),
            portable_shapes,
            learned_at,
            has_inherited,
            is_unsaved,
            saved_outline,
        });
        if !self.hints().is_some_and(|hints| self.try_inherit(function, &hints)) {
            let (mut heirs, after_sweep) =
                (self.0.warm.heirs.borrow_mut(), &self.0.warm.heirs_after_sweep);
            if heirs.len() > 64 + 2 * after_sweep.get() {
                heirs.retain(|_, heir| heir.upgrade().is_some());
                after_sweep.set(heirs.len());
            }
            heirs.insert(function.token(), function.downgrade());
        }
    }

    /// Has what the functions have learned sent or written. A host calls this before the process
    /// exits, unless it drops the VM.
    pub fn save_profiles(&self) {
        self.0.hand_over_news();
        if self.agent().profiles().is_wanted() {
            self.agent().telemetry().flush();
        }
    }

    fn hints(&self) -> Option<Arc<SavedProfiles>> {
        self.0.warm.hints.borrow().clone()
    }

    /// Takes profiles that have come, hands over what was learned, and invalidates code whose
    /// [penalties](crate::Penalty) have faded. It mostly does nothing. Each tick does this, so a host
    /// need only call it where ticks are rare.
    #[inline]
    pub fn keep_up(&self) {
        if let Some(next) = self.0.next_pardon.get() {
            self.grant_pardons(next);
        }
        self.agent().telemetry().note_activity();
        self.exchange_profiles();
    }

    #[inline]
    fn exchange_profiles(&self) {
        let epoch = self.agent().profiles().epoch();
        if self.0.warm.epoch.replace(epoch) != epoch {
            self.catch_up();
        }
    }

    fn catch_up(&self) {
        self.0.hand_over_news();
        let Some(hints) = self.agent().profiles().hints() else { return };
        if self
            .0
            .warm
            .hints
            .replace(Some(hints.clone()))
            .is_none_or(|old| !Arc::ptr_eq(&old, &hints))
        {
            let mut heirs = self.0.warm.heirs.take();
            heirs.retain(|_, heir| heir.upgrade().is_some_and(|it| !self.try_inherit(&it, &hints)));
            self.0.warm.heirs.borrow_mut().extend(heirs);
        }
    }

    fn try_inherit(&self, function: &Function, hints: &SavedProfiles) -> bool {
        let Some(heritage) = function.heritage() else { return false };
        let Some(profile) = hints.get(heritage.key) else { return false };
        heritage.learned_at.set(profile.learned_at);
        heritage.has_inherited.set(true);
        self.inherit(function, heritage, &profile);
        self.agent().context().counters.add(Counter::WarmFunctions, 1);
        self.agent().context().log(|| format!("inherit {}", function.describe_entry(0)));
        self.host().profile_inherited(self, function);
        true
    }

    /// The function has been compiled or has left compiled code, so its profile has news.
    /// Without memory, that is forgotten.
    pub(crate) fn note_news(&self, function: &Function) {
        let mut unsaved = self.0.warm.unsaved.borrow_mut();
        if let Some(heritage) = function.heritage().filter(|it| !it.is_unsaved.get())
            && self.agent().profiles().is_wanted()
            && unsaved.try_reserve(1).is_ok()
        {
            heritage.is_unsaved.set(true);
            unsaved.push(function.clone());
        }
    }
}

impl crate::vm::State {
    pub(crate) fn hand_over_news(&self) {
        let (names, now) = (self.warm.names.borrow(), self.agent().context().now());
        for function in self.warm.unsaved.take() {
            let Some(heritage) = function.heritage() else { continue };
            heritage.is_unsaved.set(false);
            let outline = snapshot::outline(&function, now);
            if heritage.saved_outline.replace(outline) != outline {
                self.agent().profiles().add(snapshot::of(&function, heritage, &names, now));
                self.agent().telemetry().note_change();
            }
        }
    }
}

impl Function {
    /// Whether a process whose profile it has inherited compiled it: at this entry, or at any.
    pub fn was_hot(&self, entry: Option<Pc>) -> bool {
        let hot = self.warmth().hot_entries.borrow();
        self.has_inherited() && entry.map_or(!hot.is_empty(), |pc| hot.contains(&pc))
    }

    /// Whether its profile began as a saved one.
    pub fn has_inherited(&self) -> bool {
        self.heritage().is_some_and(|it| it.has_inherited.get())
    }
}
