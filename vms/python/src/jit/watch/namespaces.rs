//! The dicts of modules and classes, whose names compiled code takes for constants.
//!
//! Code can depend on a name in two ways. For a *constant* it assumes the value, or that there is none.
//! For a *variable* it assumes only where in the dict the value is, and loads and stores it there.
//!
//! Only names that warm code uses have an entry here, so a change to any other costs two lookups and no
//! memory. Names are known by their hashes. A collision merely invalidates more than it must.

use crate::cpython::{Class, Dict, Object, runtime};
use jitd_agent::{Assumption, Fallback, Request, Vm, Watchpoint};
use pyo3::ffi;
use rustc_hash::FxHashMap;
use std::cell::{RefCell, RefMut};
use std::ffi::c_int;

/// A namespace is forgotten when it has so many more entries than twice the names that it holds.
const SPARE_NAMES: usize = 1024;

unsafe extern "C" {
    safe fn PyDict_Watch(watcher: c_int, dict: Dict) -> c_int;
    safe fn PyDict_Unwatch(watcher: c_int, dict: Dict) -> c_int;
}

/// What is about to happen to a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DictChange {
    Definition,
    Rebinding,
    Deletion,
}

#[derive(Default)]
struct Name {
    keeps_value: Watchpoint,
    stays_defined: Watchpoint,
    /// Warm code assigns it. Compiled code does that without calling the watcher, so it must never be
    /// a constant.
    is_assigned: bool,
}

#[derive(Default)]
struct Namespace {
    names: FxHashMap<usize, Name>,
    /// The values stay where they are, which is in the table at the address `keys`.
    keeps_layout: Watchpoint,
    keys: usize,
    keeps_special_names: Watchpoint,
}

pub struct Namespaces {
    watcher: c_int,
    known: RefCell<FxHashMap<Dict, Namespace>>,
}

// Each sort of assumption adds its own small number to the dict's address. A dict is larger than those, so
// none of the sums is another object's address.
fn keeps_value(dict: Dict, name: Object) -> Assumption {
    Assumption::new(dict.address(), hash(name))
}

fn stays_defined(dict: Dict, name: Object) -> Assumption {
    Assumption::new(dict.address() + 1, hash(name))
}

fn keeps_layout(dict: Dict) -> Assumption {
    Assumption::new(dict.address() + 2, 0)
}

fn keeps_special_names(dict: Dict) -> Assumption {
    Assumption::new(dict.address() + 3, 0)
}

fn hash(name: Object) -> usize {
    debug_assert_eq!(name.class(), Class::str());
    // SAFETY: the GIL is held, and a string's hash cannot fail.
    unsafe { ffi::PyObject_Hash(name.as_ptr()) as usize }
}

impl Namespaces {
    pub(super) fn new(watcher: c_int) -> Namespaces {
        Namespaces { watcher, known: RefCell::default() }
    }

    /// Watches the dict, and returns a weak handle on it. None if it could change without a callback.
    pub fn track(&self, vm: &Vm, dict: Dict) -> Option<usize> {
        if self.namespace(dict).is_none() {
            if !runtime::jitd_is_watchable(*dict) || PyDict_Watch(self.watcher, dict) != 0 {
                return None;
            }
            self.known.borrow_mut().insert(dict, Namespace::default());
            vm.remember(dict.address());
        }
        Some(dict.address())
    }

    /// Invalidates all that depends on the dict, at its death or at a change that may affect any name.
    pub fn forget(&self, vm: &Vm, dict: Dict) {
        self.known.borrow_mut().remove(&dict);
        PyDict_Unwatch(self.watcher, dict);
        vm.object_died(dict.address());
    }

    /// What a dict's byte of watchers is when we are the only one.
    pub fn own_mark(&self) -> i64 {
        1 << self.watcher
    }

    fn namespace(&self, dict: Dict) -> Option<RefMut<'_, Namespace>> {
        RefMut::filter_map(self.known.borrow_mut(), |known| known.get_mut(&dict)).ok()
    }

    /// Makes the entry if there is none.
    fn name(&self, dict: Dict, name: Object) -> Option<RefMut<'_, Name>> {
        Some(RefMut::map(self.namespace(dict)?, |it| it.names.entry(hash(name)).or_default()))
    }

    /// Starts to watch a name that profiled code reads, so that the first compile knows if it changes.
    pub fn note_use(&self, vm: &Vm, dict: Dict, name: Object) {
        // Code that is made on the fly brings ever new names, and their entries outlive it.
        if self.namespace(dict).is_some_and(|it| it.names.len() > SPARE_NAMES + 2 * dict.length()) {
            self.forget(vm, dict);
        }
        self.track(vm, dict);
        self.name(dict, name);
    }

    /// Makes a variable of a name that profiled code assigns.
    pub fn note_assignment(&self, vm: &Vm, dict: Dict, name: Object) {
        self.note_use(vm, dict, name);
        if let Some(mut entry) = self.name(dict, name) {
            entry.is_assigned = true;
            let cause = || format!("{} was bound again", name.text());
            vm.fire(&entry.keeps_value, keeps_value(dict, name), cause);
        }
    }

    /// Whether compiled code may store to the name without calling the watcher.
    pub fn is_assigned(&self, dict: Dict, name: Object) -> bool {
        self.name(dict, name).is_some_and(|it| it.is_assigned)
    }

    /// Makes the unit depend on the name keeping its value, or staying unbound. Returns false if it is
    /// no constant. The unit already depends on the dict being alive.
    pub fn depend_on_binding(&self, request: &mut Request, dict: Dict, name: Object) -> bool {
        let Some(entry) = self.name(dict, name) else { return false };
        let assumption = keeps_value(dict, name);
        (!entry.is_assigned || dict.is_sure_to_lack(name))
            && request.watch(&entry.keeps_value, assumption, Fallback::Load)
    }

    /// Likewise for the name's value staying where it is.
    pub fn depend_on_place(&self, request: &mut Request, dict: Dict, name: Object) -> bool {
        let Some(mut namespace) = self.namespace(dict) else { return false };
        if !namespace.keeps_layout.is_armed() {
            namespace.keys = dict.keys();
        }
        let Namespace { names, keeps_layout: layout, .. } = &mut *namespace;
        let defined = &mut names.entry(hash(name)).or_default().stays_defined;
        request.watch(defined, stays_defined(dict, name), Fallback::Lookup)
            && request.watch(layout, keeps_layout(dict), Fallback::Lookup)
    }

    /// Makes the unit depend on a class's dict being alive, and on all its names of the form `__name__`.
    pub(super) fn depend_on_special_names(
        &self,
        vm: &Vm,
        request: &mut Request,
        dict: Dict,
    ) -> bool {
        let Some(handle) = self.track(vm, dict) else { return false };
        request.object(handle, || "namespace".into());
        self.namespace(dict).is_some_and(|it| {
            let assumption = keeps_special_names(dict);
            request.watch(&it.keeps_special_names, assumption, Fallback::Lookup)
        })
    }

    /// Invalidates what a change is about to make untrue. `name` is a `str`.
    pub fn note_change(&self, vm: &Vm, dict: Dict, name: Object, change: DictChange) {
        let Some(mut namespace) = self.namespace(dict) else { return };
        let cause = || match change {
            DictChange::Rebinding => format!("{} was bound again", name.text()),
            _ => format!("{} was defined or deleted", name.text()),
        };
        if namespace.keys != dict.keys() {
            vm.fire(&namespace.keeps_layout, keeps_layout(dict), cause);
        }
        if namespace.keeps_special_names.is_armed() && runtime::jitd_is_special_name(name) {
            vm.fire(&namespace.keeps_special_names, keeps_special_names(dict), cause);
        }
        let Some(entry) = namespace.names.get_mut(&hash(name)) else { return };
        vm.fire(&entry.keeps_value, keeps_value(dict, name), cause);
        match change {
            DictChange::Deletion => vm.fire(&entry.stays_defined, stays_defined(dict, name), cause),
            // It would have invalidated code, had there been any yet.
            DictChange::Rebinding if !entry.is_assigned => {
                vm.note_unwatched_change(&entry.keeps_value)
            }
            _ => {}
        }
    }
}
