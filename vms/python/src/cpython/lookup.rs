//! Resolves the load or store of an attribute for all instances of a class, as an inline cache would.
//!
//! This follows Python's rules for descriptors, with the class as it is now. Whatever an answer rests on
//! is reported to [`Dependencies`], which the translator turns into assumptions and guards. Each function
//! returns None where only the general case gets the same result as the interpreter.

use super::handles::{Class, Object, PyFunction};
use super::layout::Place;
use super::runtime;
use crate::abi;
use crate::bytecode::Instruction;
use std::ffi::CStr;

/// What a function that was found in a class gets for its first argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receiver {
    Nothing,
    Instance,
    Class,
}

/// How to test that an instance has no attribute of its own that shadows its class's.
#[derive(Clone, Copy, Debug)]
pub enum ShadowCheck {
    Needless,
    /// The names of the inline values, at the address `keys`, are still so many.
    KeyCount {
        values: usize,
        keys: usize,
        count: usize,
    },
    EmptyField(Place),
    /// A search of its dict finds nothing.
    DictSearch,
}

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// The instance's field, or else the class's value for an instance that lacks it.
    Field(Place, Option<Object>),
    /// The same, by a search of wherever the instance keeps its attributes.
    Search(Option<Object>),
    /// A value or a method of the class.
    Shared(Object, Receiver, ShadowCheck),
    Property(PyFunction),
    /// The class's `__getattr__`, for a name that neither the class nor its instances have.
    Hook(PyFunction, ShadowCheck),
    /// The `__get__` of this descriptor.
    Getter(PyFunction, Object, ShadowCheck),
    /// The field of a named tuple, by its index.
    Item(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Store {
    Field(Place),
    Property(PyFunction),
    /// The class's `__setattr__`.
    Hook(PyFunction),
}

/// What the answer of a lookup depends on.
pub trait Dependencies {
    /// Assumes that the class keeps its bases, its slots and its special names, and what it has or lacks
    /// under `name`. Returns false if that cannot be assumed.
    fn depend_on_entry(&mut self, class: Class, name: Option<Object>) -> bool;

    fn depend_on(&mut self, class: Class) -> bool {
        self.depend_on_entry(class, None)
    }

    /// Guards a field of a class or of one of its entries, whose changes call no watcher.
    fn require_field(&mut self, object: Object, offset: usize, value: Object);

    fn depend_on_class_of(&mut self, object: Object) -> bool {
        if !object.class().is_final_for_instances() {
            self.require_field(object, abi::OBJECT_TYPE, *object.class());
        }
        self.depend_on(object.class())
    }
}

/// Ignores all dependencies, for the profiler, whose answers need to hold only now.
pub struct NoDependencies;

impl Dependencies for NoDependencies {
    fn depend_on_entry(&mut self, _: Class, _: Option<Object>) -> bool {
        true
    }

    fn require_field(&mut self, _: Object, _: usize, _: Object) {}
}

type Depend<'a> = &'a mut dyn Dependencies;

fn inline_place(class: Class, name: Object) -> Option<Place> {
    Some(Place::Inline { values: class.inline_values()?, index: class.inline_index(name)? })
}

/// The function that a builtin descriptor wraps. It is guarded, since calling `__init__` again replaces it.
fn wrapped(descriptor: Object, attribute: &CStr, depend: Depend) -> Option<PyFunction> {
    let function = descriptor.builtin_attribute(attribute)?.as_function()?;
    for offset in descriptor.offsets_of(*function) {
        depend.require_field(descriptor, offset, *function);
    }
    Some(function)
}

fn accessor(entry: Object, which: &CStr, depend: Depend) -> Option<PyFunction> {
    (entry.class() == Class::property()).then(|| wrapped(entry, which, depend))?
}

/// Applies the descriptor protocol to a class's entry. A method in C resolves only if it `is_called` at
/// once, since compiled code can bind only those in Python.
pub fn bind(
    entry: Object,
    has_instance: bool,
    is_called: bool,
    depend: Depend,
) -> Option<(Object, Receiver)> {
    let class = entry.class();
    let (value, receiver) = match class {
        _ if !class.is_descriptor() => (entry, Receiver::Nothing),
        _ if class == Class::static_method() => {
            (*wrapped(entry, c"__func__", depend)?, Receiver::Nothing)
        }
        _ if class == Class::class_method() => {
            (*wrapped(entry, c"__func__", depend)?, Receiver::Class)
        }
        _ if class.is_method_descriptor() && has_instance => (entry, Receiver::Instance),
        _ if [Class::function(), Class::native_method(), Class::slot_wrapper()]
            .contains(&class) =>
        {
            (entry, Receiver::Nothing)
        }
        _ => return None,
    };
    (is_called || receiver == Receiver::Nothing || value.as_function().is_some())
        .then_some((value, receiver))
}

/// Resolves a load from an instance. `has_dicts` says that some have kept their attributes in a dict.
pub fn resolve_load(
    class: Class,
    name: Object,
    is_called: bool,
    has_dicts: bool,
    depend: Depend,
) -> Option<Load> {
    // A `__getattr__` matters only if the search fails, which in a property it can.
    let has_hook = !class.gets_like(Class::object());
    let search = |class: Class| class.lookup_special(c"__getattribute__");
    if !depend.depend_on_entry(class, Some(name))
        || (has_hook && search(class) != search(Class::object()))
    {
        return None;
    }
    let is_searched = class.has_instance_dict() && (has_dicts || class.inline_values().is_none());
    let place = inline_place(class, name);
    let own = |default| match is_searched {
        true => Some(Load::Search(default)),
        false => Some(Load::Field(place?, default)),
    };
    let shadow_check = match (place, class.inline_values().zip(class.shared_keys())) {
        _ if is_searched => ShadowCheck::DictSearch,
        (Some(place), _) => ShadowCheck::EmptyField(place),
        (None, Some((values, (keys, count)))) => ShadowCheck::KeyCount { values, keys, count },
        _ => ShadowCheck::Needless,
    };
    let Some(entry) = class.lookup(name) else {
        let hook =
            || Some(Load::Hook(special_method(class, c"__getattr__", depend)?, shadow_check));
        return own(None).or_else(hook);
    };
    if !depend.depend_on_class_of(entry) {
        return None;
    } else if let Some((offset, _)) = class.member_offset(entry) {
        return Some(Load::Field(Place::Member(offset), None));
    } else if let Ok(index) = runtime::jitd_field_index(entry).try_into() {
        return class.is_subclass_of(Class::tuple()).then_some(Load::Item(index));
    } else if Some(entry) == Class::object().lookup_special(c"__class__") {
        return Some(Load::Shared(*class, Receiver::Nothing, ShadowCheck::Needless));
    }
    let getter = special_method(entry.class(), c"__get__", depend).filter(|_| !has_hook);
    if entry.class().is_data_descriptor() {
        return match getter {
            Some(getter) => Some(Load::Getter(getter, entry, ShadowCheck::Needless)),
            None => accessor(entry, c"fget", depend)
                .filter(|_| !has_hook && !is_called)
                .map(Load::Property),
        };
    } else if (is_searched || place.is_some()) && !entry.class().is_descriptor() {
        return own(Some(entry));
    } else if place.is_some() && !entry.class().is_method_descriptor() {
        // As `functools.cached_property` leaves it.
        return own(None);
    } else if let Some(getter) = getter.filter(|_| !is_searched) {
        return Some(Load::Getter(getter, entry, shadow_check));
    }
    bind(entry, true, is_called, depend)
        .map(|(value, receiver)| Load::Shared(value, receiver, shadow_check))
}

/// Resolves an attribute of the class itself.
pub fn resolve_class_load(
    class: Class,
    name: Object,
    is_called: bool,
    depend: Depend,
) -> Option<(Object, Receiver)> {
    let metaclass = class.class();
    let is_plain = depend.depend_on_entry(class, Some(name))
        && depend.depend_on_class_of(*class)
        && depend.depend_on_entry(metaclass, Some(name))
        && metaclass.gets_like(Class::metaclass());
    let yields = |entry: Object| entry.class().is_static() && !entry.class().is_data_descriptor();
    if !is_plain || !metaclass.lookup(name).is_none_or(yields) {
        return None;
    }
    let entry = class.lookup(name).filter(|&entry| depend.depend_on_class_of(entry))?;
    bind(entry, false, is_called, depend)
}

pub fn resolve_store(class: Class, name: Object, depend: Depend) -> Option<Store> {
    match class.sets_like_object() {
        true => resolve_generic_store(class, name, depend),
        false => special_method(class, c"__setattr__", depend).map(Store::Hook),
    }
}

/// What `object.__setattr__` does.
pub fn resolve_generic_store(class: Class, name: Object, depend: Depend) -> Option<Store> {
    if !depend.depend_on_entry(class, Some(name)) || !runtime::jitd_allows_generic_store(class) {
        return None;
    }
    match class.lookup(name) {
        Some(entry) if !depend.depend_on_class_of(entry) => None,
        Some(entry) if entry.class().is_data_descriptor() => match class.member_offset(entry) {
            Some((offset, is_writable)) => {
                is_writable.then_some(Store::Field(Place::Member(offset)))
            }
            None => accessor(entry, c"fset", depend).map(Store::Property),
        },
        _ => inline_place(class, name).map(Store::Field),
    }
}

/// A special method that is written in Python.
pub fn special_method(class: Class, name: &'static CStr, depend: Depend) -> Option<PyFunction> {
    (!class.is_static() && depend.depend_on(class))
        .then(|| class.lookup_special(name))??
        .as_function()
}

/// The method in Python that a comparison or an operator calls first, if the right operand has no priority.
pub fn operator_method(class: Class, i: Instruction, depend: Depend) -> Option<PyFunction> {
    let method = special_method(class, i.special_name()?, depend)?;
    i.in_place_name().and_then(|it| class.lookup_special(it)).is_none().then_some(method)
}

/// The `__new__` in Python of a class that has no `__init__`, so that calling the class calls only that.
pub fn factory(class: Class, depend: Depend) -> Option<PyFunction> {
    let initializer = |class: Class| class.lookup_special(c"__init__");
    if !class.is_called_as_usual() || initializer(class) != initializer(Class::object()) {
        return None;
    }
    let (function, receiver) = resolve_class_load(class, Object::name(c"__new__")?, true, depend)?;
    function.as_function().filter(|_| receiver == Receiver::Nothing)
}

/// The builtin class, among these, whose special method the class inherits.
pub fn inherited_from(class: Class, name: &CStr, bases: &[Class], depend: Depend) -> Option<Class> {
    let base = bases.iter().copied().find(|&base| class.is_subclass_of(base))?;
    (depend.depend_on(class) && class.lookup_special(name) == base.lookup_special(name))
        .then_some(base)
}
