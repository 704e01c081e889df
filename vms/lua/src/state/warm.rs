//! Lua's part in warm starts: the keys of functions, and a first look at each for a saved profile.
//!
//! Tables have no names, and the positions of their keys depend on a random seed. So those parts of
//! a profile are always gathered anew.

use crate::bytecode::Opcode;
use crate::heap::{Global, Proto};
use crate::runtime::builtins::Builtin;
use crate::schema::NUMBERS;
use jitd_agent::{Function, Key, KeyHasher, Prospect, Vm};

/// The version of this host's profiles. Change it when any part of a profile changes its meaning.
const DIALECT: &str = "lua5.4/1";

/// Names a function across processes. Its lines and its folder are left out, so that it may move.
fn key_of(proto: Proto) -> Key {
    let (mut hasher, source) = (KeyHasher::new(DIALECT), proto.source_name());
    hasher.add(source.rsplit('/').next().unwrap_or_default()).add(proto.declared_title());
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

/// Sets the countdown that functions get when they are loaded. While saved profiles may come, it is
/// zero, so that a function ticks at its first call and can look for one.
pub fn set_first_countdown(vm: &Vm, global: Global) {
    match vm.cold_count() {
        Some(count) if vm.expects_profiles() => global.set_first_countdown(0, count),
        count => global.set_first_countdown(count.unwrap_or(vm.retry_countdown()), 0),
    }
}

/// Handles the tick of a function that has no record. Returns true if the JIT is off, or if it ticked only
/// to look for a saved profile and found none. Its countdown then goes on.
pub fn stays_cold(vm: &Vm, global: Global, proto: Proto) -> bool {
    set_first_countdown(vm, global);
    if vm.cold_count().is_none() {
        vm.keep_up();
        proto.set_countdown(vm.retry_countdown());
        return true;
    }
    if proto.remaining_ticks() == 0 {
        return false;
    }
    match vm.prospect(|| key_of(proto)) {
        Prospect::Unknown => proto.count_down_remaining(Prospect::RETRY_COUNTDOWN),
        Prospect::Hot | Prospect::Profiled => {
            proto.set_warm();
            return false;
        }
        _ => proto.count_down_remaining(u32::MAX),
    }
    true
}

/// Lets saved profiles name library functions as the targets of calls.
pub fn name_builtins(vm: &Vm) {
    for (name, address) in Builtin::all() {
        vm.name_object(address, || KeyHasher::new(DIALECT).add(name).finish());
    }
}

/// Lets a function inherit a saved profile, and has its own saved.
pub fn introduce(vm: &Vm, proto: Proto, function: &Function) {
    let key = std::cell::LazyCell::new(|| key_of(proto));
    // At other instructions a shape is a key's position, which depends on the process's hash seed.
    let counts_values = |pc| matches!(proto.instruction(pc).op, Opcode::Call | Opcode::Vararg);
    vm.name_object(proto.address(), || *key);
    vm.introduce(function, || *key, counts_values);
}
