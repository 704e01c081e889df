//! Lua's part in warm starts: the keys of functions, and a first look at each for a saved profile.
//!
//! Tables have no names, and the places of their keys depend on a random seed. So those parts of a
//! profile are always gathered anew.

use crate::bytecode::Opcode;
use crate::heap::Proto;
use crate::runtime::builtins::Builtin;
use crate::schema::NUMBERS;
use crate::state::jit::Jit;
use crate::state::record::Prototype;
use jitd_agent::{Key, KeyHasher, Prospect};

/// It changes with the meaning of any part of a profile.
const DIALECT: &str = "lua5.4/1";
/// While the profiles are on their way, a function looks again after so many ticks.
const TICKS_PER_LOOK: u32 = 200;

/// Neither its lines nor its folder count, so it stays warm when it moves.
fn key_of(proto: Proto) -> Key {
    let (mut hasher, source) = (KeyHasher::new(DIALECT), proto.source_name());
    hasher.add(source.rsplit('/').next().unwrap_or_default()).add(proto.title(|| None));
    hasher.add([proto.parameter_count() as u8]).add(bytemuck::cast_slice::<u32, u8>(proto.code()));
    for constant in proto.constants() {
        hasher.add([constant.kind().0]);
        if let Some(text) = constant.as_short_string() {
            hasher.add(text.bytes());
        } else if NUMBERS.contains(constant.kind()) {
            hasher.add(constant.payload().to_le_bytes());
        }
    }
    hasher.finish()
}

impl Jit {
    /// While profiles may come, new functions tick at their first call.
    pub fn set_cold_counts(&self) {
        match self.vm.cold_count() {
            Some(count) if self.vm.expects_profiles() => {
                self.global.set_cold_counts(Some(0), count)
            }
            count => self.global.set_cold_counts(count, 0),
        }
    }

    /// For a function that has no record. Returns whether it is to go on without one.
    pub fn stays_cold(&self, proto: Proto) -> bool {
        self.set_cold_counts();
        if proto.later_ticks() == 0 {
            return false;
        }
        match self.vm.prospect(|| key_of(proto)) {
            Prospect::Unknown => proto.rest_of_later(TICKS_PER_LOOK),
            Prospect::Hot | Prospect::Profiled => {
                proto.set_warm();
                return false;
            }
            _ => proto.rest_of_later(u32::MAX),
        }
        true
    }

    pub fn introduce(&self, proto: Proto, record: &Prototype) {
        if !self.has_named_builtins.replace(true) {
            for (name, address) in Builtin::all() {
                self.vm.name_object(address, || KeyHasher::new(DIALECT).add(name).finish());
            }
        }
        let key = std::cell::LazyCell::new(|| key_of(proto));
        // At other instructions, a shape is a place in a table, which code takes on trust.
        let counts_values = |pc| matches!(proto.instruction(pc).op, Opcode::Call | Opcode::Vararg);
        self.vm.name_object(proto.address(), || *key);
        self.vm.introduce(&record.function, || *key, counts_values);
    }
}
