//! Functions and methods in C, which compiled code calls by their own conventions.

use super::handles::{Class, Object};
use pyo3::ffi;
use std::ffi::{CStr, c_char, c_int};

/// What a C function takes after its `self`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    Nothing,
    One,
    /// An array of the arguments, and their number.
    Array,
    /// Those, and then a tuple of keywords or null.
    Keywords,
    /// The class that defines it, and then the same.
    ClassAndKeywords,
}

/// What is known of a `PyMethodDef`. An extension may free one, so this is a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Native {
    /// Its address.
    pub definition: usize,
    pub flags: c_int,
    pub convention: Convention,
}

/// The definition of a C function or method, with its `self` or else the class that has it.
fn parts_of<'a>(callable: Object) -> Option<(&'a ffi::PyMethodDef, Option<Object>)> {
    let (class, pointer) = (callable.class(), callable.as_ptr());
    // SAFETY: the class says what the object is, and it keeps its definition alive.
    unsafe {
        if class == Class::native_function() || class == Class::native_function_with_class() {
            let function = &*pointer.cast::<ffi::PyCFunctionObject>();
            Some((&*function.m_ml, Object::from_ptr(function.m_self)))
        } else if class == Class::native_method() {
            let descriptor = &*pointer.cast::<ffi::PyMethodDescrObject>();
            Some((&*descriptor.d_method, Object::from_ptr(descriptor.d_common.d_type)))
        } else {
            None
        }
    }
}

/// The module or the static class that defines a C function, and its name.
pub(super) fn definition_of<'a>(callable: Object) -> Option<[&'a str; 2]> {
    if callable.class() == Class::slot_wrapper() {
        let is_it = |name: &&CStr| Class::object().lookup_special(name) == Some(callable);
        return Some([
            "object",
            [c"__init__", c"__setattr__"].into_iter().find(is_it)?.to_str().ok()?,
        ]);
    }
    let (definition, owner) = parts_of(callable)?;
    let owner = owner?;
    // SAFETY: the owner's class says what it is, and the names last as long as the callable.
    unsafe {
        let owner = if owner.class() == Class::module() {
            ffi::PyModule_GetDef(owner.as_ptr()).as_ref()?.m_name
        } else {
            let class = owner.as_class().filter(|it| it.is_static())?;
            (*class.as_ptr().cast::<ffi::PyTypeObject>()).tp_name
        };
        Some([
            CStr::from_ptr(owner).to_str().ok()?,
            CStr::from_ptr(definition.ml_name).to_str().ok()?,
        ])
    }
}

/// The name of a C function, such as `math.sin` or `list.append`.
pub fn native_name(callable: Object) -> Option<String> {
    Some(definition_of(callable)?.join("."))
}

impl Native {
    /// None for any other callable, and for one that takes its arguments in a tuple.
    pub fn of(callable: Object) -> Option<Native> {
        const KEYWORDS: c_int = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;
        const WITH_CLASS: c_int = KEYWORDS | ffi::METH_METHOD;
        let (definition, _) = parts_of(callable)?;
        let convention = match definition.ml_flags & !(ffi::METH_COEXIST | ffi::METH_CLASS) {
            ffi::METH_NOARGS => Convention::Nothing,
            ffi::METH_O => Convention::One,
            ffi::METH_FASTCALL => Convention::Array,
            KEYWORDS => Convention::Keywords,
            WITH_CLASS => Convention::ClassAndKeywords,
            _ => return None,
        };
        let address = std::ptr::from_ref(definition).addr();
        Some(Native { definition: address, flags: definition.ml_flags, convention })
    }

    /// Whether it takes so many arguments after its `self`, with or without keywords among them.
    pub fn accepts(self, count: usize, has_keywords: bool) -> bool {
        match self.convention {
            Convention::Nothing => count == 0,
            Convention::One => count == 1 && !has_keywords,
            Convention::Array => !has_keywords,
            Convention::Keywords | Convention::ClassAndKeywords => true,
        }
    }
}

impl Object {
    /// The name and the documentation in the definition of a function in C.
    pub fn native_texts(self) -> Option<[Vec<u8>; 2]> {
        let (definition, _) = parts_of(self)?;
        // SAFETY: each is null, or a string that lasts as long as the definition.
        let text = |it: *const c_char| unsafe {
            it.as_ref().map(|_| CStr::from_ptr(it).to_bytes().into())
        };
        Some([definition.ml_name, definition.ml_doc].map(|it| text(it).unwrap_or_default()))
    }

    /// The class that has this method in C.
    pub fn class_of_method(self) -> Option<Class> {
        parts_of(self).filter(|_| self.class() == Class::native_method())?.1?.as_class()
    }

    /// For a method in C that has been bound: the method of its receiver's class, and that receiver.
    pub fn as_native_method(self) -> Option<[Object; 2]> {
        let (definition, receiver) =
            parts_of(self).filter(|_| self.class() == Class::native_function())?;
        let receiver = receiver.filter(|it| it.type_tag() != super::TypeTag::Other)?;
        // SAFETY: a definition has a name.
        let method =
            receiver.class().lookup_special(unsafe { CStr::from_ptr(definition.ml_name) })?;
        std::ptr::eq(parts_of(method)?.0, definition).then_some([method, receiver])
    }
}
