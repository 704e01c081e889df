//! Finds in the heap what saved profiles name, for code that is to be compiled before it has run.
//!
//! A saved profile has keys where a live one has the addresses of classes and callees. Those are normally filled in
//! as the profiler meets the objects. Here all objects are looked at instead. No guest code runs meanwhile, and no
//! collection, so none of them is freed.

use super::record::{Analysis, Record};
use super::state::Jit;
use super::warm::{key_of_builtin, key_of_class, key_of_native};
use crate::bytecode::Opcode::{LOAD_ATTR, STORE_ATTR, STORE_GLOBAL};
use crate::cpython::{Builtin, Class, Native, Object, PyFunction, heap, runtime};
use rustc_hash::{FxHashMap, FxHashSet};

impl Jit {
    /// Returns the records of the functions that have inherited a profile.
    pub fn survey(&self) -> Vec<&Record> {
        let (mut records, mut seen) = (Vec::new(), FxHashSet::default());
        let objects = heap::callables();
        let mut surveyed = FxHashSet::default();
        let functions = objects.iter().filter_map(|it| it.as_function());
        for function in functions.filter(|it| surveyed.insert(it.code())) {
            let heirs = self.heirs_in(function).into_iter();
            records.extend(heirs.filter(|record| seen.insert(record.code)));
        }
        heap::classes().into_iter().for_each(|class| self.name_if_awaited(class));
        objects.into_iter().for_each(|callable| self.name_native_if_awaited(callable));
        let mut attributes = FxHashMap::default();
        records.iter().for_each(|record| self.find_new_attributes(record, &mut attributes));
        attributes.into_iter().for_each(|(class, names)| class.share_names(&names));
        records
    }

    /// A class learns the names of its instances' attributes as they are stored, and compiled code needs their places.
    fn find_new_attributes(&self, record: &Record, found: &mut FxHashMap<Class, Vec<Object>>) {
        let accesses = record.analysis().into_iter().flat_map(Analysis::reached);
        for (i, site) in accesses.filter(|(i, _)| matches!(i.op, LOAD_ATTR | STORE_ATTR)) {
            let Some(name) = record.name_of(&i) else { continue };
            for class in site.classes().0.filter_map(|it| self.resolve_class(it)) {
                let is_own = match class.lookup(name).map(Object::class) {
                    None => i.op == STORE_ATTR || class.gets_like(Class::object()),
                    Some(entry) => i.op == STORE_ATTR && !entry.is_data_descriptor(),
                };
                if is_own && class.inline_index(name).is_none() {
                    found.entry(class).or_default().push(name);
                }
            }
        }
    }

    /// Of the function's code, and of all that is defined in it, and so has the same namespaces.
    fn heirs_in(&self, function: PyFunction) -> Vec<&Record> {
        let mut heirs = Vec::new();
        for code in function.code().with_nested() {
            if self.record_of(code).is_none() {
                // It may have been made before the profiles came.
                self.look_for_profile(code);
            }
            let Some(record) = self.record_of(code) else { continue };
            let Some(analysis) = self.analyze(record) else { continue };
            if code == function.code() {
                self.note_function(analysis, function);
                if let Some(owner) = function.class_in_closure() {
                    analysis.owner.set(self.track_class(owner));
                }
            } else if analysis.last_function.get() == 0 {
                self.note_namespaces(analysis, function);
            }
            self.note_assignments(record, analysis, function);
            heirs.extend(analysis.function.has_inherited().then_some(record));
        }
        heirs
    }

    /// A global that the code assigns must not be taken for a constant.
    fn note_assignments(&self, record: &Record, analysis: &Analysis, function: PyFunction) {
        let Some([globals, _]) = function.namespaces() else { return };
        for (i, _) in analysis.reached().filter(|(i, _)| i.op == STORE_GLOBAL) {
            if let Some(name) = record.name_of(&i) {
                self.watches.namespaces.note_assignment(&self.vm, globals, name);
            }
        }
    }

    fn name_if_awaited(&self, class: Class) {
        if runtime::jitd_is_partial_class(class) {
            self.partial_class.set(self.track_class(class));
        } else if self.vm.awaits(key_of_class(class)) {
            self.track_class(class);
        }
    }

    fn name_native_if_awaited(&self, callable: Object) {
        if Builtin::of(callable).is_some() {
            if self.vm.awaits(key_of_builtin(callable)) {
                self.track_builtin(callable);
            }
        } else if Native::of(callable).is_some() && self.vm.awaits(key_of_native(callable)) {
            self.track_native(callable);
        }
    }
}
