//! A global is a constant, until it has changed too often for that.

use super::{Jit, describe::GLOBAL};
use crate::interpreter::Machine;
use jitd_agent::ir::{Access, Slot};
use jitd_agent::{Assumption, Fallback, Request};

fn keeps_its_value(global: usize) -> Assumption {
    Assumption::new(0, global)
}

impl Jit {
    pub(super) fn get_global(&self, machine: &Machine, b: &mut Request, global: usize, to: Slot) {
        let (place, watchpoint) = (&machine.globals[global], &self.watchpoints[global]);
        let value = if b.watch(watchpoint, keeps_its_value(global), Fallback::Load) {
            b.constant(self.vm.decode(place.get().0))
        } else {
            let symbol = b.symbol(place.as_ptr().addr(), || format!("global {global}"));
            let (address, kinds) = (b.address_of(symbol), b.any_kind());
            b.load_value(address, Access::of(GLOBAL).keyed(symbol), kinds)
        };
        b.set(to, value);
    }

    pub fn global_changed(&self, global: usize) {
        let cause = || format!("global {global} changed");
        self.vm.fire(&self.watchpoints[global], keeps_its_value(global), cause);
        self.vm.note_unwatched_change(&self.watchpoints[global]);
    }
}
