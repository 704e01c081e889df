//! The `global_State`, which the threads of one Lua state share.

use super::handle::handle;
use super::value::Object;
use super::{string::Str, table::Table};
use crate::abi::{self, Event};
use std::ffi::{c_int, c_void};

handle!(Global(abi::GlobalState));

impl Global {
    pub fn set_jit(self, jit: *mut c_void) {
        self.update(|raw| raw.jit = jit);
    }

    /// Whether code must count instructions for a count hook. Once it must, it always does.
    pub fn is_metered(self) -> bool {
        self.raw().jitmeters != 0
    }

    /// Sets both parts of the countdown of functions that are loaded later.
    pub fn set_first_countdown(self, count: u32, later: u32) {
        let count = count.try_into().unwrap_or(i32::MAX);
        self.update(|raw| (raw.jitfirstcountdown, raw.jitremaining) = (count, later as i32));
    }

    pub fn event_name(self, event: Event) -> Str {
        Str::wrap(self.raw().tmname[event as usize]).expect("a complete state has its names")
    }

    pub fn type_name(self, basic_type: u8) -> Str {
        Str::wrap(self.raw().jitnames[usize::from(basic_type)]).expect("a state has its names")
    }

    pub fn name(self, name: abi::Name) -> Str {
        self.type_name(name as u8)
    }

    /// The names of the events whose absence a metatable caches, in the order of their bits.
    pub fn cached_events(self) -> Vec<Str> {
        self.raw().tmname[..=Event::Eq as usize].iter().filter_map(|&it| Str::wrap(it)).collect()
    }

    /// Sets memory aside for materializing virtual objects, and returns whether it could.
    pub fn reserve_memory(self) -> bool {
        // SAFETY: the state is alive, and this neither raises an error nor collects.
        unsafe { abi::luaJ_reserve(self.pointer()) != 0 }
    }

    /// The metatable that all values of a type share, and the address that holds it.
    pub fn metatable_of_type(self, lua_type: c_int) -> (Option<Table>, usize) {
        let place = &self.raw().mt[lua_type as usize];
        (Table::wrap(*place), std::ptr::from_ref(place) as usize)
    }

    /// Whether the object only waits to be swept. What it refers to may be gone already.
    pub fn is_dead(self, object: Object) -> bool {
        object.raw().marked & (self.raw().currentwhite ^ abi::WHITE_BITS) & abi::WHITE_BITS != 0
    }
}
