//! How a host takes part in warm starts. `warm/` has the mechanism.

use super::Vm;
use crate::ir::Pc;
use crate::profile::function::Function;
use crate::warm::{Key, Prospect};

impl Vm {
    /// Whether saved profiles may come. If so, a host asks for each function's
    /// [`Vm::prospect`] before that is warm.
    pub fn expects_profiles(&self) -> bool {
        self.agent().profiles().is_expected()
    }

    /// False if no saved profile has this name. It spares a host the making of a key.
    pub fn may_have_profile(&self, name: impl FnOnce() -> String) -> bool {
        self.exchange_profiles();
        self.0.warm.saved().is_some_and(|saved| saved.has_name(&jitd_proto::clipped(&name())))
    }

    /// What the saved profiles say about the function with this key.
    pub fn prospect(&self, key: impl FnOnce() -> Key) -> Prospect {
        self.exchange_profiles();
        let prospect = match self.0.warm.saved() {
            Some(saved) if !saved.is_empty() => saved.prospect(key()),
            None if self.expects_profiles() => Prospect::Unknown,
            _ => Prospect::Cold,
        };
        self.0.forks.has_candidates.update(|it| it || prospect == Prospect::Hot);
        prospect
    }

    /// Lets a new function inherit a profile, and has its own saved. `has_portable_shapes` says at
    /// which instructions [`crate::Observations::shapes`] mean the same in every process. The host
    /// must be safe against any value there.
    pub fn introduce(
        &self,
        function: &Function,
        key: impl FnOnce() -> Key,
        has_portable_shapes: impl Fn(Pc) -> bool,
    ) {
        let schema = &self.0.schema;
        if self.0.warm.introduce(function, schema, key, has_portable_shapes) {
            self.0.host.profile_inherited(self, function);
        }
    }

    /// Lets saved profiles name an object that [`crate::Observations::targets`] may hold, until
    /// [`Vm::object_died`]. From then on any site may hold it, with any three lowest bits.
    pub fn name_object(&self, address: usize, key: impl FnOnce() -> Key) {
        self.0.warm.name_object(address, key);
    }

    /// Whether an inherited profile has this key, and no object has been [named](Vm::name_object) with it.
    pub fn awaits(&self, key: Key) -> bool {
        self.0.warm.awaits(key)
    }

    /// Has what the functions have learned sent or written. A host calls this before the process
    /// exits, unless it drops the VM.
    pub fn save_profiles(&self) {
        self.0.warm.flush_profiles();
        if self.agent().profiles().is_wanted() {
            self.agent().telemetry().flush();
        }
    }

    #[inline]
    pub(super) fn exchange_profiles(&self) {
        if self.0.warm.has_new_epoch() {
            self.0.warm.catch_up(&self.0.schema, |heir| self.0.host.profile_inherited(self, heir));
        }
    }
}
