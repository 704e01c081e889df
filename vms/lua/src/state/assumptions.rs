//! What compiled code assumes about functions and states. `watch` has the assumptions about values.
//!
//! An assumption is named by its subject's address and a number. A unit that depends on one is
//! invalidated by the hook that sees it become false.

use crate::heap::{Global, Proto};
use jitd_agent::Assumption;

/// The debug library has set no local of the function, and has joined no upvalue of its closures.
pub fn no_debug_writes(proto: Proto) -> Assumption {
    Assumption::new(proto.address(), 0)
}

/// Only one closure has been made of the function, so its upvalues are known.
pub fn one_closure(proto: Proto) -> Assumption {
    Assumption::new(proto.address(), 1)
}

/// The state's allocator is ours, and has not had to use its reserve.
pub fn own_allocator(global: Global) -> Assumption {
    Assumption::new(global.address(), 0)
}

/// No count hook has been set around warm code, so code need not count its instructions.
pub fn no_count_hook(global: Global) -> Assumption {
    Assumption::new(global.address(), 1)
}
