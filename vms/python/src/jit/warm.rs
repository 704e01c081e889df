//! Warm starts: the keys that name code, classes and builtins across processes, and what a record
//! inherits from a saved profile.

use super::record::{Analysis, Mark, Record};
use super::state::Jit;
use crate::abi::SINCE_3_15;
use crate::cpython::{Class, Code, Native, Object, TypeTag, native_name};
use jitd_agent::{Key, KeyHasher, Prospect};

/// Every key starts from this. It must change whenever any part of a profile changes its meaning.
const DIALECT: &str = if SINCE_3_15 { "python3.15/1" } else { "python3.14/1" };

/// The key ignores line numbers and folders, so that code keeps its profile when it moves.
fn key_of(code: Code) -> Key {
    let (mut hasher, file) = (KeyHasher::new(DIALECT), code.file().text());
    hasher.add(file.rsplit('/').next().unwrap_or_default()).add(code.name().text());
    hasher.add(code.bytecode().unwrap_or_default());
    for operand in code.names().items().chain(code.constants().items()) {
        match operand.type_tag() {
            TypeTag::Str => hasher.add(operand.text()),
            TypeTag::Int => hasher.add(operand.as_int().unwrap_or(0).to_le_bytes()),
            ty => hasher.add([ty as u8]),
        };
    }
    hasher.finish()
}

pub(super) fn key_of_class(class: Class) -> Key {
    let module = class.lookup_special(c"__module__").filter(|it| it.type_tag() == TypeTag::Str);
    KeyHasher::new(DIALECT)
        .add(module.map(Object::text).unwrap_or_default())
        .add(class.title())
        .finish()
}

pub(super) fn key_of_builtin(builtin: Object) -> Key {
    KeyHasher::new(DIALECT).add(native_name(builtin).unwrap_or_default()).finish()
}

/// It is the same for a method whether that is bound or not, so it has no class in it.
pub(super) fn key_of_native(callable: Object) -> Key {
    let [name, documentation] = callable.native_texts().unwrap_or_default();
    KeyHasher::new(DIALECT).add(name).add(documentation).finish()
}

impl Jit {
    /// Tests code that has just been made for a saved profile. Most fails the cheap test of its name.
    pub fn look_for_profile(&self, code: Code) {
        if self.vm.expects_profiles() && self.vm.may_have_profile(|| code.name().text()) {
            self.warm_if_profiled(code);
        }
    }

    pub fn warm_if_profiled(&self, code: Code) {
        let key = std::cell::LazyCell::new(|| key_of(code));
        let prospect = self.vm.prospect(|| *key);
        if matches!(prospect, Prospect::Hot | Prospect::Profiled)
            && let Some(record) = self.warm(code)
        {
            self.vm.name_object(code.address(), || *key);
            if prospect == Prospect::Hot {
                record.costs.assume_hot();
                record.tick_soon();
            }
        }
    }

    pub fn introduce(&self, record: &Record, analysis: &Analysis) {
        let key = std::cell::LazyCell::new(|| key_of(record.code));
        self.vm.name_object(record.code.address(), || *key);
        self.vm.introduce(&analysis.function, || *key, |_| true);
    }

    pub fn adopt_inherited_profile(&self, record: &Record, analysis: &Analysis) {
        for mark in analysis.function.marks().into_iter().filter_map(Mark::from_repr) {
            match mark {
                Mark::NeedsRealFrame => self.force_recompile(record, true, None),
                Mark::HasManyFunctions => analysis.has_many_functions.set(true),
            }
        }
        if analysis.function.was_hot(None) {
            record.costs.assume_hot();
            record.tick_soon();
        }
    }

    /// Returns a weak handle on the class, for a profile.
    pub fn track_class(&self, class: Class) -> usize {
        self.vm.name_object(class.address(), || key_of_class(class));
        self.watches.classes.track(class)
    }

    pub fn resolve_class(&self, handle: usize) -> Option<Class> {
        self.watches.classes.resolve(handle)
    }

    pub fn track_builtin(&self, object: Object) -> Option<usize> {
        let handle = self.watches.track_builtin(object)?;
        self.vm.name_object(handle, || key_of_builtin(object));
        Some(handle)
    }

    pub fn track_native(&self, callable: Object) -> Option<usize> {
        let handle = self.watches.track_native(Native::of(callable)?)?;
        self.vm.name_object(handle, || key_of_native(callable));
        Some(handle)
    }
}
