//! Weak handles on classes, functions and namespaces, and what breaks when those change.

use crate::abi::TOTALS_REFERENCES;
use crate::heap::{Class, Dict, Object, PyFunction, Sort, Strong};
use jitd_agent::{Assumption, Request, Vm};
use pyo3::ffi;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use std::ffi::c_int;

/// A class that has changed so often under compiled code is no longer counted on.
const CHANGES_TO_GIVE_UP: u16 = 6;

unsafe extern "C" {
    safe fn PyType_Watch(watcher: c_int, class: Class) -> c_int;
    safe fn PyUnstable_Type_AssignVersionTag(class: Class) -> c_int;
    safe fn PyDict_Watch(watcher: c_int, dict: Dict) -> c_int;
}

struct KnownClass {
    /// None for a static one.
    weak: Option<Strong>,
    changes: u16,
}

pub struct Watches {
    class_watcher: c_int,
    dict_watcher: c_int,
    classes: RefCell<FxHashMap<usize, KnownClass>>,
    classes_after_sweep: Cell<usize>,
    /// For each namespace, the hashes of the names that have been bound again.
    variables: RefCell<FxHashMap<usize, FxHashSet<isize>>>,
    builtins: RefCell<FxHashSet<Object>>,
}

/// The name has its value, or stays unbound.
pub fn keeps_binding(dict: Dict, name: Object) -> Assumption {
    Assumption::new(dict.address(), hash(name) as usize)
}

/// Each name has its value in the same place.
pub fn keeps_layout(dict: Dict) -> Assumption {
    Assumption::new(dict.address() + 1, 0)
}

fn is_unchanged(class: Class) -> Assumption {
    Assumption::new(class.address(), 0)
}

fn hash(name: Object) -> isize {
    debug_assert_eq!(name.sort(), Sort::Str);
    // SAFETY: the GIL is held, and a string's hash cannot fail.
    unsafe { ffi::PyObject_Hash(name.as_ptr()) }
}

impl Watches {
    pub fn new(class_watcher: c_int, dict_watcher: c_int) -> Watches {
        let (classes, classes_after_sweep, variables, builtins) = Default::default();
        Watches { class_watcher, dict_watcher, classes, classes_after_sweep, variables, builtins }
    }

    /// Returns a handle for a profile.
    pub fn remember_class(&self, class: Class) -> usize {
        if self.recall_class(class.address()).is_none() {
            let mut classes = self.classes.borrow_mut();
            // Where references are totalled, dead entries would look like a leak.
            if TOTALS_REFERENCES || classes.len() > 64 + 2 * self.classes_after_sweep.get() {
                classes.retain(|_, known| {
                    known.weak.as_ref().is_none_or(|it| it.referent().is_some())
                });
                self.classes_after_sweep.set(classes.len());
            }
            let weak = if class.is_static() { Some(None) } else { Strong::weak(*class).map(Some) };
            classes.extend(weak.map(|weak| (class.address(), KnownClass { weak, changes: 0 })));
        }
        class.address()
    }

    pub fn recall_class(&self, address: usize) -> Option<Class> {
        match &self.classes.borrow().get(&address)?.weak {
            Some(weak) => weak.referent(),
            // SAFETY: a static class lasts.
            None => unsafe { Object::at(address) },
        }?
        .as_class()
    }

    /// Makes the unit depend on the class being alive and as it is, unless it changes too often.
    pub fn rely_on_class(&self, request: &mut Request, class: Class) -> bool {
        if class.is_builtin() {
            return true;
        }
        self.remember_class(class);
        // A class without a version changes in silence.
        let is_watched = !self.keeps_changing(class)
            && PyUnstable_Type_AssignVersionTag(class) != 0
            && PyType_Watch(self.class_watcher, class) == 0;
        if is_watched {
            request.assume(is_unchanged(class));
        }
        is_watched
    }

    pub fn keeps_changing(&self, class: Class) -> bool {
        self.classes
            .borrow()
            .get(&class.address())
            .is_none_or(|it| it.changes >= CHANGES_TO_GIVE_UP)
    }

    /// Also when the class is collected.
    pub fn note_class_change(&self, vm: &Vm, class: Class) {
        if let Some(known) = self.classes.borrow_mut().get_mut(&class.address()) {
            known.changes = known.changes.saturating_add(1);
        }
        vm.agent()
            .invalidate(is_unchanged(class), || format!("the class {} changed", class.title()));
    }

    /// Such objects are few, so they are kept for good.
    pub fn remember_builtin(&self, builtin: Object) -> usize {
        if self.builtins.borrow_mut().insert(builtin) {
            builtin.leak();
        }
        builtin.address()
    }

    pub fn recall_builtin(&self, address: usize) -> Option<Object> {
        self.builtins.borrow().iter().copied().find(|it| it.address() == address)
    }

    /// Returns a handle, if each change to the dict will be heard of.
    pub fn remember_namespace(&self, vm: &Vm, dict: Dict) -> Option<usize> {
        if !self.variables.borrow().contains_key(&dict.address()) {
            (crate::abi::jitd_is_watchable(*dict) && PyDict_Watch(self.dict_watcher, dict) == 0)
                .then_some(())?;
            self.variables.borrow_mut().insert(dict.address(), FxHashSet::default());
            vm.remember(dict.address());
        }
        Some(dict.address())
    }

    /// What a dict's byte of watchers is when we are the only one.
    pub fn own_dict_mark(&self) -> i64 {
        1 << self.dict_watcher
    }

    pub fn is_variable(&self, dict: Dict, name: Object) -> bool {
        self.variables.borrow().get(&dict.address()).is_none_or(|names| names.contains(&hash(name)))
    }

    /// From now on compiled code loads the name's value, and may store it without a word.
    pub fn make_variable(&self, vm: &Vm, dict: Dict, name: Object) {
        let is_new = self
            .variables
            .borrow_mut()
            .get_mut(&dict.address())
            .is_some_and(|it| it.insert(hash(name)));
        if is_new {
            vm.agent().invalidate(keeps_binding(dict, name), || {
                format!("{} was bound again", name.text())
            });
        }
    }

    /// `name` is none if any name may be affected.
    pub fn note_dict_change(&self, vm: &Vm, dict: Dict, name: Option<Object>, is_rebinding: bool) {
        match name.filter(|name| name.sort() == Sort::Str) {
            Some(name) if is_rebinding => self.make_variable(vm, dict, name),
            Some(name) => {
                for assumption in [keeps_binding(dict, name), keeps_layout(dict)] {
                    vm.agent().invalidate(assumption, || {
                        format!("{} was defined or deleted", name.text())
                    });
                }
            }
            None => {
                self.variables.borrow_mut().remove(&dict.address());
                vm.object_died(dict.address());
            }
        }
    }
}

/// A function is forgotten when its code or its defaults change.
pub fn remember_function(vm: &Vm, function: PyFunction) -> usize {
    vm.remember(function.address());
    function.address()
}

/// The function, code object or namespace behind a handle, or one that has taken its address.
pub fn recall(vm: &Vm, address: usize) -> Option<Object> {
    // SAFETY: a remembered object is forgotten when it is freed.
    vm.is_remembered(address).then(|| unsafe { Object::at(address) })?
}
