//! A global is a constant, until it has changed too often for that.

use super::{Jit, describe::GLOBAL};
use crate::interpreter::Machine;
use jitd_agent::ir::{Access, Slot};
use jitd_agent::{Assumption, Request};

impl Jit {
    fn constancy(&self, global: usize) -> Option<Assumption> {
        (self.global_changes[global].get() < 4).then(|| Assumption::new(0, global))
    }

    pub(super) fn get_global(&self, machine: &Machine, b: &mut Request, global: usize, to: Slot) {
        let place = &machine.globals[global];
        let value = if let Some(assumption) = self.constancy(global) {
            b.assume(assumption);
            b.constant(self.vm.decode(place.get().0))
        } else {
            let symbol = b.symbol(place.as_ptr().addr(), || format!("global {global}"));
            let (address, kinds) = (b.address_of(symbol), b.any_kind());
            b.load_value(address, Access::of(GLOBAL).keyed(symbol), kinds)
        };
        b.set(to, value);
    }

    pub fn global_changed(&self, global: usize) {
        if let Some(assumption) = self.constancy(global) {
            self.global_changes[global].update(|changes| changes + 1);
            self.vm.agent().invalidate(assumption, || format!("global {global} changed"));
        }
    }
}
