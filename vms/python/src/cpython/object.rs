//! Objects of any class, and the builtin ones that have fast paths.

use super::handles::{Class, Code, Dict, Object, PyFunction, TypeTag};
use super::memory::{fields, read};
use super::runtime;
use crate::abi;
use pyo3::ffi;
use std::ffi::CStr;
use std::num::NonZeroUsize;

const LONG_STRING: usize = 4096;

impl Object {
    /// None for zero, and for the stack's NULL and tagged integers, which are odd.
    ///
    /// # Safety
    ///
    /// Any other address is that of a live object.
    pub unsafe fn at(address: usize) -> Option<Object> {
        NonZeroUsize::new(address).filter(|it| it.get() % 2 == 0).map(Object)
    }

    /// # Safety
    ///
    /// The pointer is null, or to a live object.
    pub unsafe fn from_ptr<T>(pointer: *mut T) -> Option<Object> {
        // SAFETY: the caller's promise.
        unsafe { Object::at(pointer as usize) }
    }

    pub(super) fn of_static<T>(pointer: *mut T) -> Object {
        Object(NonZeroUsize::new(pointer as usize).expect("a static has an address"))
    }

    pub fn none() -> Object {
        // SAFETY: it takes the address of a static.
        Object::of_static(unsafe { ffi::Py_None() })
    }

    pub fn not_implemented() -> Object {
        // SAFETY: it takes the address of a static.
        Object::of_static(unsafe { ffi::Py_NotImplemented() })
    }

    pub fn boolean(truth: bool) -> Object {
        // SAFETY: each takes the address of a static.
        Object::of_static(unsafe { if truth { ffi::Py_True() } else { ffi::Py_False() } })
    }

    /// The cached int for a number, which must be in the cache's range.
    pub fn small_int(number: i64) -> Object {
        Object::of_static(runtime::jitd_new_int(number) as *mut u8)
    }

    pub fn empty_tuple() -> Object {
        Object::of_static(runtime::jitd_new_tuple(0) as *mut u8)
    }

    pub fn address(self) -> usize {
        self.0.get()
    }

    pub fn as_ptr(self) -> *mut ffi::PyObject {
        self.address() as _
    }

    fields! {
        pub class: Class = OBJECT_TYPE;
        pub count: u32 = OBJECT_COUNT;
    }

    pub fn type_tag(self) -> TypeTag {
        self.class().instance_tag()
    }

    pub fn is_immortal(self) -> bool {
        (self.count() as i32) < 0
    }

    /// Adds a reference to it.
    pub fn leak(self) -> Object {
        // SAFETY: it is alive.
        unsafe { runtime::jitd_retain(self.address()) };
        self
    }

    pub fn as_class(self) -> Option<Class> {
        self.class().has_flag(ffi::Py_TPFLAGS_TYPE_SUBCLASS).then_some(Class(self))
    }

    pub fn as_code(self) -> Option<Code> {
        (self.class() == Class::code()).then_some(Code(self))
    }

    pub fn as_function(self) -> Option<PyFunction> {
        (self.class() == Class::function()).then_some(PyFunction(self))
    }

    pub fn as_dict(self) -> Option<Dict> {
        (self.type_tag() == TypeTag::Dict).then_some(Dict(self))
    }

    /// The function and the receiver of a bound method.
    pub fn as_method(self) -> Option<[Object; 2]> {
        // SAFETY: a method has both fields, and they are not null.
        let field = |offset| unsafe { read(self.address(), offset) };
        (self.class() == Class::method())
            .then(|| [abi::METHOD_FUNCTION, abi::METHOD_SELF].map(field))
    }

    /// The function, the arguments and the keywords of a `functools.partial` that has no placeholders.
    pub fn as_partial(self) -> Option<[Object; 3]> {
        // SAFETY: a partial has these fields, and they are not null.
        unsafe {
            let is_plain = runtime::jitd_is_partial_class(self.class())
                && read::<usize>(self.address(), abi::PARTIAL_PLACEHOLDERS) == 0;
            is_plain.then(|| {
                [abi::PARTIAL_FUNCTION, abi::PARTIAL_ARGS, abi::PARTIAL_KEYWORDS]
                    .map(|it| read(self.address(), it))
            })
        }
    }

    /// The start and the stop of a slice that has no step.
    pub fn bounds_of_slice(self) -> Option<[Object; 2]> {
        let field = |name| self.builtin_attribute(name).map(|it| *it);
        let is_plain = self.class() == Class::slice() && field(c"step")? == Object::none();
        is_plain.then(|| Some([field(c"start")?, field(c"stop")?]))?
    }

    pub fn is_lazy_import(self) -> bool {
        Some(self.class()) == runtime::jitd_lazy_import_class()
    }

    pub fn module_dict(self) -> Option<Dict> {
        // SAFETY: a module has the field.
        let dict = || unsafe { read::<Option<Object>>(self.address(), abi::MODULE_DICT) };
        (self.class() == Class::module()).then(dict)??.as_dict()
    }

    /// The value of an int or a bool, if compiled code can hold it.
    pub fn as_int(self) -> Option<i64> {
        // SAFETY: both classes have an int's layout.
        let value = || unsafe { runtime::jitd_wide_int(self) };
        matches!(self.type_tag(), TypeTag::Int | TypeTag::Bool)
            .then(value)
            .filter(|&it| it != i64::MIN)
    }

    /// Whether it is one of the ints that CPython caches, and not just equal to one.
    pub fn is_small_int(self) -> bool {
        let cached = abi::SMALL_INTS_START..abi::SMALL_INTS_END;
        self.as_int().is_some_and(|it| cached.contains(&it) && Object::small_int(it) == self)
    }

    pub fn as_float(self) -> Option<f64> {
        // SAFETY: a float has the field.
        (self.type_tag() == TypeTag::Float)
            .then(|| unsafe { read(self.address(), abi::FLOAT_VALUE) })
    }

    /// Whether it is a `str` or `bytes` that is too long to copy often, or to keep alive needlessly.
    pub fn is_long_string(self) -> bool {
        let field = match self.class() {
            class if class == Class::str() => abi::STR_LENGTH,
            class if class == Class::bytes() => abi::OBJECT_SIZE,
            _ => return false,
        };
        // SAFETY: the class has that field.
        unsafe { read::<usize>(self.address(), field) >= LONG_STRING }
    }

    /// The items of a tuple or a list. Anything else has none.
    pub fn items(self) -> std::iter::Copied<std::slice::Iter<'static, Object>> {
        self.item_slice().iter().copied()
    }

    pub(super) fn item_slice(self) -> &'static [Object] {
        let address = self.address();
        // SAFETY: each class has these fields and that many items, which last while the handle is valid.
        unsafe {
            let slice = |first: usize| match read(address, abi::OBJECT_SIZE) {
                0 => &[],
                count => std::slice::from_raw_parts(first as *const Object, count),
            };
            match self.type_tag() {
                TypeTag::Tuple => slice(address + abi::TUPLE_ITEMS),
                TypeTag::List => slice(read(address, abi::LIST_ITEMS)),
                _ => &[],
            }
        }
    }

    pub fn item(self, index: u32) -> Option<Object> {
        self.items().nth(index as usize)
    }

    /// The text of a `str`, for messages. Lone surrogates are escaped.
    pub fn text(self) -> String {
        let (codec, errors) = (c"utf-8".as_ptr(), c"backslashreplace".as_ptr());
        // SAFETY: the GIL is held, and a string's own encoder runs no guest code.
        let encode = || unsafe { ffi::PyUnicode_AsEncodedString(self.as_ptr(), codec, errors) };
        let encoded = Strong::from_call(encode);
        encoded.map(|bytes| String::from_utf8_lossy(bytes.bytes()).into()).unwrap_or_default()
    }

    /// Names it for dumps.
    pub fn describe(self) -> String {
        match (self.as_class(), self.as_function(), self.as_code(), self.as_int()) {
            (Some(class), ..) => format!("class {}", class.title()),
            (_, Some(function), ..) => format!("function {}", function.code().name().text()),
            (_, _, Some(code), _) => format!("code of {}", code.name().text()),
            (.., Some(number)) => format!("{} {number}", self.class().title()),
            _ => format!("a {}", self.class().title()),
        }
    }

    /// Gets an attribute that a builtin class defines, and that thus runs no guest code.
    pub fn builtin_attribute(self, name: &CStr) -> Option<Strong> {
        // SAFETY: the GIL is held.
        Strong::from_call(|| unsafe { ffi::PyObject_GetAttrString(self.as_ptr(), name.as_ptr()) })
    }

    /// An interned string, which is never freed.
    pub fn name(text: &CStr) -> Option<Object> {
        // SAFETY: the GIL is held.
        let name = Strong::from_call(|| unsafe { ffi::PyUnicode_InternFromString(text.as_ptr()) })?;
        Some(if name.is_immortal() { *name } else { name.leak() })
    }
}

/// An owned reference to an object whose death runs no guest code.
pub struct Strong(Object);

impl Strong {
    pub fn new(object: Object) -> Strong {
        Strong(object.leak())
    }

    /// A weak reference. A class has one already, so the program sees nothing new.
    pub fn weak(object: Object) -> Option<Strong> {
        // SAFETY: the GIL is held.
        Strong::from_call(|| unsafe {
            ffi::PyWeakref_NewRef(object.as_ptr(), std::ptr::null_mut())
        })
    }

    /// The object behind a weak reference, if it is alive.
    pub fn referent(&self) -> Option<Object> {
        let mut referent = std::ptr::null_mut();
        // SAFETY: the GIL is held, and the object has other references than the one that is dropped.
        unsafe {
            ffi::PyWeakref_GetRef(self.as_ptr(), &mut referent);
            Object::from_ptr(referent).map(|it| *Strong(it))
        }
    }

    /// Takes the result of a C function. Its error is dropped, and one that was pending stays.
    pub(super) fn from_call(call: impl FnOnce() -> *mut ffi::PyObject) -> Option<Strong> {
        // SAFETY: the GIL is held, and the result is a new reference or null.
        unsafe {
            let pending = ffi::PyErr_GetRaisedException();
            let result = Object::from_ptr(call());
            ffi::PyErr_SetRaisedException(pending);
            result.map(Strong)
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        assert_eq!(self.class(), Class::bytes());
        // SAFETY: a bytes object does not change, and lives as long as this reference.
        unsafe {
            let start = ffi::PyBytes_AsString(self.as_ptr()).cast();
            std::slice::from_raw_parts(start, ffi::PyBytes_Size(self.as_ptr()) as usize)
        }
    }
}

impl std::ops::Deref for Strong {
    type Target = Object;
    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Drop for Strong {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { ffi::Py_DecRef(self.as_ptr()) }
    }
}

impl Dict {
    fields! {
        pub keys: usize = DICT_KEYS;
        pub length: usize = DICT_USED;
    }

    /// Where the key's value is, if a lookup that runs no guest code finds it.
    pub fn place_of(self, key: Object) -> Option<usize> {
        Some(runtime::jitd_dict_place(self, key)).filter(|&place| place > abi::ABSENT)
    }

    pub fn get(self, key: Object) -> Option<Object> {
        // SAFETY: the place has a value.
        self.place_of(key).map(|place| unsafe { read(place, 0) })
    }

    /// Its keys, in order.
    pub fn all_keys(self) -> Vec<Object> {
        let (mut position, mut key, mut keys) = (0, std::ptr::null_mut(), Vec::new());
        // SAFETY: it is a dict, which keeps its keys alive.
        unsafe {
            while ffi::PyDict_Next(self.as_ptr(), &mut position, &mut key, std::ptr::null_mut())
                != 0
            {
                keys.extend(Object::from_ptr(key));
            }
        }
        keys
    }

    pub fn is_sure_to_lack(self, key: Object) -> bool {
        runtime::jitd_dict_place(self, key) == 0
    }
}
