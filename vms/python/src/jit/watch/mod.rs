//! Weak handles on classes, functions and namespaces, and the invalidation of code when those change.
//!
//! Compiled code treats what a class or a module has under a name as a constant, and CPython's watchers
//! say when that stops being true. A change costs a recompile, so whatever keeps changing is penalized and
//! looked up at run time, until the penalty has faded.
//!
//! Some changes call no watcher. Each is covered where it matters:
//!
//! | Change | Covered by |
//! |---|---|
//! | `__bases__` | `csrc/bases.c` |
//! | a class that has used up its version tags, or has its own `mro` | watching the dicts, in [`classes`] |
//! | `__class__`; calling `__init__` on a property, a classmethod or a staticmethod | guards, in `cpython/lookup.rs` |
//! | a store through an instance, to a dict that shares its values | such a dict is not watched |
//! | the resize of a dict in `update` | a guard, in `translate/instructions/globals.rs` |
//! | `PyFunction_SetVectorcall`, `PyFunction_SetClosure` | guards in `translate/calls.rs`, if `csrc/extensions.c` finds a need |
//! | `__kwdefaults__` in place; the contents of a cell | never taken for constant |

mod classes;
mod namespaces;

pub use classes::Classes;
pub use namespaces::{DictChange, Namespaces};

use crate::cpython::{Native, Object, PyFunction};
use jitd_agent::Vm;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::ffi::c_int;

/// A program has some eighty builtins that are compiled in line, unless it imports `math` over and over.
const MAX_BUILTINS: usize = 256;
/// An extension may make definitions of C functions on the fly.
const MAX_NATIVES: usize = 4096;

pub struct Watches {
    pub classes: Classes,
    pub namespaces: Namespaces,
    builtins: RefCell<FxHashSet<Object>>,
    natives: RefCell<FxHashMap<usize, Native>>,
}

impl Watches {
    pub fn new(class_watcher: c_int, dict_watcher: c_int) -> Watches {
        Watches {
            classes: Classes::new(class_watcher),
            namespaces: Namespaces::new(dict_watcher),
            builtins: RefCell::default(),
            natives: RefCell::default(),
        }
    }

    /// Returns a handle for a profile. Such objects are few, so they are kept for good.
    pub fn track_builtin(&self, builtin: Object) -> Option<usize> {
        let mut builtins = self.builtins.borrow_mut();
        if builtins.len() < MAX_BUILTINS && builtins.insert(builtin) {
            builtin.leak();
        }
        builtins.contains(&builtin).then_some(builtin.address())
    }

    pub fn resolve_builtin(&self, address: usize) -> Option<Object> {
        self.builtins.borrow().iter().copied().find(|it| it.address() == address)
    }

    /// Likewise for any other function in C. Nothing is kept alive, so the handle is only a guess.
    pub fn track_native(&self, native: Native) -> Option<usize> {
        let mut natives = self.natives.borrow_mut();
        let has_room = natives.len() < MAX_NATIVES || natives.contains_key(&native.definition);
        has_room.then(|| natives.entry(native.definition).insert_entry(native).get().definition)
    }

    pub fn resolve_native(&self, address: usize) -> Option<Native> {
        self.natives.borrow().get(&address).copied()
    }
}

/// Returns a weak handle. It also expires when the function's code or defaults change.
pub fn track_function(vm: &Vm, function: PyFunction) -> usize {
    vm.remember(function.address());
    function.address()
}

/// The function, code object or namespace behind a weak handle, or a tracked one that has taken its address.
pub fn resolve(vm: &Vm, address: usize) -> Option<Object> {
    // SAFETY: a remembered object is forgotten when it is freed.
    vm.is_remembered(address).then(|| unsafe { Object::at(address) })?
}
