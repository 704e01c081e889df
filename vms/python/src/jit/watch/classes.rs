//! Weak handles on classes, and the two ways in which code can depend on a class.
//!
//! A type watcher hears of any change to a class or its bases, but not of which name it concerns. That is
//! too coarse for a class that keeps a counter, or that tests patch. Code then depends on the dicts along
//! the class's MRO instead: on the names that it looks up, and on all special names, which set the slots.

use super::namespaces::Namespaces;
use crate::abi::TOTALS_REFERENCES;
use crate::cpython::{Class, Object, Strong, runtime};
use jitd_agent::{Assumption, Fallback, Request, Vm, Watchpoint};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::ffi::c_int;

unsafe extern "C" {
    safe fn PyType_Watch(watcher: c_int, class: Class) -> c_int;
    safe fn PyUnstable_Type_AssignVersionTag(class: Class) -> c_int;
}

struct KnownClass {
    /// A weak reference, which a static class does not need.
    weak: Option<Strong>,
    is_unchanged: Watchpoint,
}

pub struct Classes {
    watcher: c_int,
    known: RefCell<FxHashMap<usize, KnownClass>>,
    known_after_sweep: Cell<usize>,
    /// The assumption that no class gets other bases. Only code that watches names needs it.
    keep_bases: Watchpoint,
}

fn is_unchanged(class: Class) -> Assumption {
    Assumption::new(class.address(), 0)
}

impl Classes {
    pub(super) fn new(watcher: c_int) -> Classes {
        let (known, known_after_sweep, keep_bases) = Default::default();
        Classes { watcher, known, known_after_sweep, keep_bases }
    }

    fn bases_assumption(&self) -> Assumption {
        Assumption::new((&raw const self.keep_bases).addr(), 0)
    }

    /// Returns a weak handle on the class.
    pub fn track(&self, class: Class) -> usize {
        if self.resolve(class.address()).is_none() {
            let mut known = self.known.borrow_mut();
            // Where references are totalled, dead entries would look like a leak.
            if TOTALS_REFERENCES || known.len() > 64 + 2 * self.known_after_sweep.get() {
                // One that is being collected has lost its weak references, but has yet to change.
                known.retain(|_, it| {
                    it.is_unchanged.is_armed()
                        || it.weak.as_ref().is_none_or(|it| it.referent().is_some())
                });
                self.known_after_sweep.set(known.len());
            }
            let weak = if class.is_static() { Some(None) } else { Strong::weak(*class).map(Some) };
            if let Some(weak) = weak {
                // A class that a finalizer has revived may still have code that depends on it.
                let old = known.remove(&class.address()).map(|it| it.is_unchanged);
                let is_unchanged = old.filter(|it| it.is_armed()).unwrap_or_default();
                known.insert(class.address(), KnownClass { weak, is_unchanged });
            }
        }
        class.address()
    }

    pub fn resolve(&self, address: usize) -> Option<Class> {
        match &self.known.borrow().get(&address)?.weak {
            Some(weak) => weak.referent(),
            // SAFETY: a static class lasts.
            None => unsafe { Object::at(address) },
        }?
        .as_class()
    }

    pub fn keeps_changing(&self, vm: &Vm, class: Class) -> bool {
        let known = self.known.borrow();
        known.get(&class.address()).is_some_and(|it| vm.keeps_changing(&it.is_unchanged))
    }

    /// Builtin classes are watched too, since some libraries patch them through the C API.
    fn depend_on_whole(&self, request: &mut Request, class: Class) -> bool {
        self.track(class);
        // CPython calls no watcher for a class without a version tag.
        let is_watched =
            PyUnstable_Type_AssignVersionTag(class) != 0 && PyType_Watch(self.watcher, class) == 0;
        let mut known = self.known.borrow_mut();
        let Some(known) = known.get_mut(&class.address()).filter(|_| is_watched) else {
            return false;
        };
        request.watch(&known.is_unchanged, is_unchanged(class), Fallback::GeneralCase)
    }

    /// CPython also calls the watcher when the class is collected.
    pub fn note_change(&self, vm: &Vm, class: Class) {
        if let Some(known) = self.known.borrow_mut().get_mut(&class.address()) {
            let cause = || format!("the class {} changed", class.title());
            vm.fire(&known.is_unchanged, is_unchanged(class), cause);
        }
    }

    pub fn note_new_bases(&self, vm: &Vm, class: Class) {
        let cause = || format!("the class {} got other bases", class.title());
        vm.fire(&self.keep_bases, self.bases_assumption(), cause);
    }

    /// Makes the unit depend on the class being alive, on its slots and special names, and on what it has
    /// under `name`. Returns false if any of that changes too often, or could change unseen.
    pub fn depend_on(
        &self,
        vm: &Vm,
        namespaces: &Namespaces,
        request: &mut Request,
        class: Class,
        name: Option<Object>,
    ) -> bool {
        if class.mutable_dict().is_none() {
            return self.depend_on_whole(request, class);
        } else if runtime::jitd_are_bases_changing() {
            return false;
        } else if !self.keeps_changing(vm, class) && self.depend_on_whole(request, class) {
            return true;
        }
        let bases = self.bases_assumption();
        if !request.watch(&self.keep_bases, bases, Fallback::GeneralCase) {
            return false;
        }
        // A metaclass's own `mro` may leave the class itself out.
        std::iter::once(class).chain(class.mro()).all(|base| match base.mutable_dict() {
            Some(dict) => {
                namespaces.depend_on_special_names(vm, request, dict)
                    && name.is_none_or(|name| namespaces.depend_on_binding(request, dict, name))
            }
            None => self.depend_on_whole(request, base),
        })
    }
}
