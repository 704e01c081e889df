//! The JIT of one Lua state.

use super::{assumptions, parsed::Parsed, record::FunctionRecord, warm, watch::Watches};
use crate::heap::{Closure, Global, Object, Proto, Table, Thread};
use crate::runtime::{format::Format, pattern::Pattern};
use jitd_agent::{Assumption, Vm};
use std::cell::Cell;

pub struct Jit {
    pub vm: Vm,
    pub global: Global,
    pub watches: Watches,
    pub patterns: Parsed<Pattern>,
    pub formats: Parsed<Format>,
    has_named_builtins: Cell<bool>,
}

impl Jit {
    pub fn new(vm: Vm, global: Global) -> Jit {
        let (watches, patterns, formats, has_named_builtins) = Default::default();
        Jit { vm, global, watches, patterns, formats, has_named_builtins }
    }

    /// Returns a weak handle, which is the object's address, and has the object's death reported.
    pub fn track(&self, object: impl Into<Object>) -> usize {
        let object = object.into();
        if !object.is_tracked() {
            object.mark_tracked();
            self.vm.remember(object.address());
        }
        object.address()
    }

    /// The object behind a weak handle. It may be a later one, of any type, at the same address.
    pub fn resolve(&self, address: usize) -> Option<Object> {
        // SAFETY: a tracked object is forgotten when it is freed.
        let object = self.vm.is_remembered(address).then(|| unsafe { Object::at(address) })??;
        (!self.global.is_dead(object)).then_some(object)
    }

    pub fn resolve_table(&self, address: usize) -> Option<Table> {
        self.resolve(address)?.as_value().as_table()
    }

    /// The function's closure, if it has only one and that has been profiled.
    pub fn only_closure(&self, proto: Proto) -> Option<Closure> {
        let record = FunctionRecord::of(proto).filter(|_| proto.has_one_closure())?;
        self.resolve(record.closure.get())?.as_value().as_closure().filter(|it| it.proto() == proto)
    }

    pub fn forget(&self, object: Object) {
        self.watches.forget(object.address());
        self.vm.object_died(object.address());
    }

    /// Finds or makes a function's record. `name` gives the name by which it was called.
    pub fn record(&self, proto: Proto, name: impl FnOnce() -> Option<String>) -> &FunctionRecord {
        FunctionRecord::of(proto).unwrap_or_else(|| {
            self.track(proto);
            let record = FunctionRecord::attach(proto, proto.title(name));
            if !self.has_named_builtins.replace(true) {
                warm::name_builtins(&self.vm);
            }
            warm::introduce(&self.vm, proto, &record.function);
            record
        })
    }

    /// Like [`Jit::record`] for the running function, but gives none if memory is short.
    pub fn running_record(&self, thread: Thread) -> Option<&FunctionRecord> {
        let proto = thread.frame().proto();
        self.vm.with_memory_for(proto.code().len(), || self.record(proto, || thread.called_as()))
    }

    pub fn invalidate_proto(&self, proto: Proto, assumption: Assumption, cause: &str) {
        if FunctionRecord::of(proto).is_some() {
            let line = proto.first_line();
            let cause = || format!("the function at {}:{line} {cause}", proto.source_name());
            self.vm.agent().invalidate(assumption, cause);
        }
    }

    pub fn note_second_closure(&self, proto: Proto) {
        self.invalidate_proto(proto, assumptions::one_closure(proto), "got a second closure");
    }
}
