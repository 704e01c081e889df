//! What the interpreter and the collector report. `csrc/ljit.h` says when each is called.

use crate::heap::{Object, Proto, Str, Thread};
use crate::state::{FunctionRecord, Jit, assumptions};
use crate::{driver, profile};
use jitd_agent::{Activity, Obstacle, State};
use std::ffi::c_int;

const HOOK: Obstacle =
    Obstacle::new("hook", "a debug hook is set for lines, calls, returns or a very small count");
const SMALL_STACK: Obstacle = Obstacle::new(
    "stack",
    "a thread's stack is too small, or Lua runs on a stack that is not its thread's own",
)
.lasting();

/// While the JIT is off, a function that runs under a hook ticks again only after so long.
const HOOKED_COUNTDOWN: u32 = 1 << 20;

/// Declares functions for C that do nothing in a state with no JIT.
macro_rules! events {
    ($(fn $name:ident($jit:ident $(, $parameter:ident: $ty:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($jit: Option<&Jit> $(, $parameter: $ty)*) {
            if let Some($jit) = $jit $body
        }
    )*};
}

events! {
    fn jitd_lua_exiting(jit) {
        jit.vm.save_profiles();
    }

    fn jitd_lua_called(jit) {
        jit.vm.count_direct_call();
    }

    fn jitd_lua_profile(jit, thread: Thread, pc: c_int) {
        let _activity = Activity::enter(State::Jit);
        profile::record(jit, thread, pc as u32);
    }

    fn jitd_lua_hooked(jit, thread: Thread, ticks: c_int) {
        let agent = jit.vm.agent();
        jit.vm.keep_up();
        if agent.is_off() {
            return thread.frame().proto().set_countdown(HOOKED_COUNTDOWN);
        }
        agent.note_obstacle(HOOK);
        if agent.wants_advice() && let Some(record) = jit.running_record(thread) {
            let why = || match thread.frame().is_hook() {
                true => ["it is the debug hook itself", "Remove it, with debug.sethook()."].map(String::from),
                false => [HOOK.cause(), "Take the hook off around it, with debug.sethook()."].map(String::from),
            };
            agent.advise_interpreted(&record.function, ticks as u64, why);
        }
    }

    fn jitd_lua_stack_too_small(jit) {
        if !jit.vm.agent().is_off() {
            jit.vm.agent().note_obstacle(SMALL_STACK);
        }
    }

    fn jitd_lua_second_closure(jit, proto: Proto) {
        jit.note_second_closure(proto);
    }

    fn jitd_lua_debug_write(jit, proto: Proto) {
        let cause = "had a variable set by the debug library";
        jit.invalidate_proto(proto, assumptions::no_debug_writes(proto), cause);
    }

    fn jitd_lua_changed(jit, writer: Option<Thread>, subject: usize, key: Option<Str>) {
        jit.watches.note_change(&jit.vm, subject, key, &|| writer?.place());
    }

    fn jitd_lua_stopped_allocating(jit) {
        let cause = || "the allocator was replaced, or ran out of memory".into();
        jit.vm.agent().invalidate(assumptions::own_allocator(jit.global), cause);
    }

    fn jitd_lua_count_hook_set(jit) {
        let cause = || "a count hook was set".into();
        jit.vm.agent().invalidate(assumptions::no_count_hook(jit.global), cause);
    }
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_tick(jit: Option<&Jit>, thread: Thread, pc: c_int) -> usize {
    jit.and_then(|jit| driver::tick(jit, thread, pc as u32)).map_or(0, |entry| entry.address())
}

/// A closing state drops its JIT first, and its functions' records afterwards.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_freed(jit: Option<&Jit>, object: Object) {
    if let Some(jit) = jit {
        jit.forget(object);
    }
    if let Some(proto) = object.as_proto() {
        FunctionRecord::detach(proto);
    }
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_is_watched(jit: Option<&Jit>, table: usize, key: Option<Str>) -> c_int {
    jit.is_some_and(|jit| jit.watches.is_active(table, key)).into()
}
