//! The JIT of one Lua state: what happens when the interpreter reaches a warm function.

use crate::heap::Thread;
use crate::heap::{Global, Object, Proto};
use crate::state::record::Prototype;
use crate::state::watch::Watches;
use crate::{profile::profiler, translate};
use jitd_agent::ir::Pc;
use jitd_agent::{Assumption, Entry, Obstacle, Tick, Vm};
use std::cell::Cell;

const HOOK: Obstacle =
    Obstacle::new("hook", "a debug hook is set that is more than a count, or has a very small one");
pub const SMALL_STACK: Obstacle = Obstacle::new(
    "stack",
    "a thread's stack is too small, or Lua runs on a stack that is not its thread's own",
);

pub struct Jit {
    pub vm: Vm,
    pub global: Global,
    pub watches: Watches,
    pub has_named_builtins: Cell<bool>,
}

/// The debug library leaves the function's locals and its closures' upvalues alone.
pub fn is_untampered(proto: Proto) -> Assumption {
    Assumption::new(proto.address(), 0)
}

pub fn has_one_closure(proto: Proto) -> Assumption {
    Assumption::new(proto.address(), 1)
}

/// The state's allocator is ours, and has not had to use its reserve.
pub fn has_own_allocator(global: Global) -> Assumption {
    Assumption::new(global.address(), 0)
}

/// No count hook has been set around warm code.
pub fn is_unmetered(global: Global) -> Assumption {
    Assumption::new(global.address(), 1)
}

impl Jit {
    pub fn new(vm: Vm, global: Global) -> Jit {
        Jit { vm, global, watches: Watches::default(), has_named_builtins: false.into() }
    }

    /// Returns the object's address, as a weak handle.
    pub fn remember(&self, object: impl Into<Object>) -> usize {
        let object = object.into();
        if !object.is_tracked() {
            object.mark_tracked();
            self.vm.remember(object.address());
        }
        object.address()
    }

    /// The object behind a weak handle, which may have been replaced by one of another type.
    pub fn recall(&self, address: usize) -> Option<Object> {
        // SAFETY: a remembered object is forgotten when it is freed.
        let object = self.vm.is_remembered(address).then(|| unsafe { Object::at(address) })??;
        (!self.global.is_dead(object)).then_some(object)
    }

    pub fn forget(&self, object: Object) {
        self.watches.forget(object.address());
        self.vm.object_died(object.address());
    }

    pub fn prototype(&self, proto: Proto, name: impl FnOnce() -> Option<String>) -> &Prototype {
        Prototype::of(proto).unwrap_or_else(|| {
            self.remember(proto);
            let record = Prototype::attach(proto, proto.title(name));
            self.introduce(proto, record);
            record
        })
    }

    pub fn invalidate_proto(&self, proto: Proto, assumption: Assumption, cause: &str) {
        if Prototype::of(proto).is_some() {
            let cause = || {
                format!("the function at {}:{} {cause}", proto.source_name(), proto.first_line())
            };
            self.vm.agent().invalidate(assumption, cause);
        }
    }

    pub fn note_second_closure(&self, proto: Proto) {
        self.invalidate_proto(proto, has_one_closure(proto), "got a second closure");
    }

    pub fn note_hooked(&self, thread: Thread, ticks: u64) {
        self.vm.agent().note_obstacle(HOOK);
        let proto = thread.frame().proto();
        let make_record = || self.prototype(proto, || thread.called_as());
        if self.vm.agent().wants_advice()
            && let Some(record) = self.vm.with_memory_for(proto.code().len(), make_record)
        {
            let hook = HOOK;
            let why = [hook.cause(), "Take the hook off around it, with debug.sethook()."];
            self.vm.agent().advise_interpreted(&record.function, ticks, || why.map(String::from));
        }
    }

    pub fn tick(&self, thread: Thread, pc: Pc) -> Option<Entry> {
        let frame = thread.frame();
        if Prototype::of(frame.proto()).is_none() && self.stays_cold(frame.proto()) {
            return None;
        }
        let make_record = || self.prototype(frame.proto(), || thread.called_as());
        let record = Prototype::of(frame.proto())
            .or_else(|| self.vm.with_memory_for(frame.proto().code().len(), make_record));
        let Some(record) = record else {
            frame.proto().rest(self.vm.agent().options().threshold.get());
            return None;
        };
        if frame.is_profiled() {
            profiler::record_outcome(record, thread, pc);
        }
        let mut tick = self.vm.tick(&record.function, pc);
        if matches!(tick, Tick::Profile | Tick::Compile) {
            record.record_entry(frame, pc);
            if frame.proto().has_one_closure() {
                record.closure.set(self.remember(frame.closure()));
            }
        }
        if tick == Tick::Compile {
            self.vm.compile(&record.function, pc, |request| {
                translate::unit(self, request, thread, pc)
            });
            tick = self.vm.tick(&record.function, pc);
        }
        frame.set_profiled(tick == Tick::Profile);
        match tick {
            // No instruction has run that the profiler would have to follow up.
            Tick::Profile => frame.set_next_pc(0),
            Tick::Enter(entry) => {
                // A new coroutine has hardly any, and would exit at once.
                thread.make_room(record.room.get());
                return Some(entry);
            }
            Tick::Rest(ticks) => frame.proto().rest(ticks),
            _ => {}
        }
        None
    }
}
