//! Lists the objects of the whole heap. The handles are good until guest code or a collection runs.

use super::handles::{Class, Object};
use super::object::Strong;
use pyo3::ffi;
use rustc_hash::FxHashSet;
use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn PyUnstable_GC_VisitObjects(
        visit: extern "C" fn(Object, &mut Vec<Object>) -> c_int,
        found: *mut c_void,
    );
}

/// All functions, in Python or in C, as far as there is memory for the list.
pub fn callables() -> Vec<Object> {
    extern "C" fn visit(object: Object, found: &mut Vec<Object>) -> c_int {
        let natives = [Class::native_function(), Class::native_method(), Class::slot_wrapper()];
        let has_room = found.try_reserve(1).is_ok();
        if has_room && (object.as_function().is_some() || natives.contains(&object.class())) {
            found.push(object);
        }
        has_room.into()
    }
    let mut found = Vec::new();
    // SAFETY: the GIL is held, and the callback gets the list back.
    unsafe { PyUnstable_GC_VisitObjects(visit, (&raw mut found).cast()) };
    found
}

pub fn classes() -> Vec<Class> {
    let (mut all, mut seen, mut done) = (vec![Class::object()], FxHashSet::default(), 0);
    while let Some(&class) = all.get(done) {
        if let Some(list) = subclasses(class) {
            all.extend(list.items().filter(|&it| seen.insert(it)).filter_map(Object::as_class));
        }
        done += 1;
    }
    all
}

/// It takes the method of `type` itself, which a metaclass cannot override.
fn subclasses(class: Class) -> Option<Strong> {
    let (metaclass, name) = ((&raw mut ffi::PyType_Type).cast(), c"__subclasses__".as_ptr());
    // SAFETY: the GIL is held, and the format fits the argument.
    Strong::from_call(|| unsafe {
        ffi::PyObject_CallMethod(metaclass, name, c"(O)".as_ptr(), class.as_ptr())
    })
}
