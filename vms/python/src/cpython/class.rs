//! Classes, and how their instances keep attributes.

use super::handles::{Class, Dict, Object, TypeTag};
use super::memory::read;
use super::runtime;
use crate::abi;
use pyo3::ffi;
use std::ffi::{CStr, c_ulong};
use strum::IntoEnumIterator;

macro_rules! builtin_classes {
    ($($name:ident = $static:ident;)*) => {
        unsafe extern "C" { $(static mut $static: u8;)* }
        impl Class {
            $(pub fn $name() -> Class { Class(Object::of_static(&raw mut $static)) })*
        }
    };
}

macro_rules! same_slot {
    ($left:expr, $right:expr, $slot:ident) => {
        $left.slots().$slot.map(|it| it as usize) == $right.slots().$slot.map(|it| it as usize)
    };
}

builtin_classes! {
    object = PyBaseObject_Type;
    metaclass = PyType_Type;
    int = PyLong_Type;
    float = PyFloat_Type;
    bool = PyBool_Type;
    str = PyUnicode_Type;
    bytes = PyBytes_Type;
    bytearray = PyByteArray_Type;
    memoryview = PyMemoryView_Type;
    generator = PyGen_Type;
    coroutine = PyCoro_Type;
    async_generator = PyAsyncGen_Type;
    list = PyList_Type;
    tuple = PyTuple_Type;
    dict = PyDict_Type;
    dict_keys = PyDictKeys_Type;
    dict_values = PyDictValues_Type;
    dict_items = PyDictItems_Type;
    set = PySet_Type;
    frozenset = PyFrozenSet_Type;
    slot_wrapper = PyWrapperDescr_Type;
    range = PyRange_Type;
    slice = PySlice_Type;
    code = PyCode_Type;
    function = PyFunction_Type;
    method = PyMethod_Type;
    module = PyModule_Type;
    property = PyProperty_Type;
    static_method = PyStaticMethod_Type;
    class_method = PyClassMethod_Type;
    member = PyMemberDescr_Type;
    native_function = PyCFunction_Type;
    native_function_with_class = PyCMethod_Type;
    native_method = PyMethodDescr_Type;
    super_proxy = PySuper_Type;
    range_iterator = PyRangeIter_Type;
    list_iterator = PyListIter_Type;
    tuple_iterator = PyTupleIter_Type;
    reverse_iterator = PyListRevIter_Type;
    key_iterator = PyDictIterKey_Type;
    value_iterator = PyDictIterValue_Type;
    item_iterator = PyDictIterItem_Type;
    enumerate = PyEnum_Type;
    reversed = PyReversed_Type;
    zip = PyZip_Type;
    cell = PyCell_Type;
}

macro_rules! exception_classes {
    ($($name:ident = $static:ident;)*) => {
        impl Class {
            $(pub fn $name() -> Class {
                // SAFETY: the pointer is to a static class, and never changes.
                Class(Object::of_static(unsafe { ffi::$static }))
            })*
        }
    };
}

exception_classes! {
    base_exception = PyExc_BaseException;
    stop_iteration = PyExc_StopIteration;
    key_error = PyExc_KeyError;
}

impl TypeTag {
    pub fn class(self) -> Option<Class> {
        Some(match self {
            TypeTag::Other => return None,
            TypeTag::Int => Class::int(),
            TypeTag::Float => Class::float(),
            TypeTag::Bool => Class::bool(),
            TypeTag::Str => Class::str(),
            TypeTag::List => Class::list(),
            TypeTag::Tuple => Class::tuple(),
            TypeTag::Dict => Class::dict(),
            TypeTag::Set => Class::set(),
            TypeTag::None => Object::none().class(),
        })
    }
}

impl Class {
    /// The reference is valid for as long as the handle is.
    fn slots<'a>(self) -> &'a ffi::PyTypeObject {
        // SAFETY: a class is a type object.
        unsafe { &*self.as_ptr().cast() }
    }

    pub fn instance_tag(self) -> TypeTag {
        TypeTag::iter().find(|ty| ty.class() == Some(self)).unwrap_or(TypeTag::Other)
    }

    pub(super) fn has_flag(self, flag: c_ulong) -> bool {
        self.slots().tp_flags & flag != 0
    }

    /// Whether it is a static type, and so is never freed.
    pub fn is_static(self) -> bool {
        !self.has_flag(ffi::Py_TPFLAGS_HEAPTYPE)
    }

    /// Whether Python code can change neither its attributes nor the class of an instance.
    pub fn is_immutable(self) -> bool {
        self.has_flag(ffi::Py_TPFLAGS_IMMUTABLETYPE)
    }

    /// Whether an instance can never be given another class.
    pub fn is_final_for_instances(self) -> bool {
        self.is_static() && !self.is_subclass_of(Class::module())
    }

    /// Whether the death of an instance frees nothing else.
    pub fn is_leaf(self) -> bool {
        matches!(
            self.instance_tag(),
            TypeTag::Int | TypeTag::Float | TypeTag::Str | TypeTag::Bool | TypeTag::None
        ) || [Class::bytes(), Class::range_iterator()].contains(&self)
    }

    pub fn title(self) -> String {
        // SAFETY: every class has a name.
        unsafe { CStr::from_ptr(self.slots().tp_name) }.to_string_lossy().into()
    }

    pub fn is_subclass_of(self, other: Class) -> bool {
        // SAFETY: both are classes.
        unsafe { ffi::PyType_IsSubtype(self.as_ptr().cast(), other.as_ptr().cast()) != 0 }
    }

    /// Finds a name in the class or its bases.
    pub fn lookup(self, name: Object) -> Option<Object> {
        runtime::_PyType_Lookup(self, name)
    }

    pub fn lookup_special(self, name: &CStr) -> Option<Object> {
        self.lookup(Object::name(name)?)
    }

    pub fn mro(self) -> impl Iterator<Item = Class> {
        // SAFETY: the field is a tuple, or null.
        let order = unsafe { Object::from_ptr(self.slots().tp_mro) };
        order.into_iter().flat_map(Object::items).filter_map(Object::as_class)
    }

    /// None for a static class, whose dict may be elsewhere.
    fn own_dict(self) -> Option<Dict> {
        // SAFETY: the field is a dict, or null.
        unsafe { Object::from_ptr(self.slots().tp_dict) }.filter(|_| !self.is_static())?.as_dict()
    }

    /// Its dict, if Python code can assign to its attributes.
    pub fn mutable_dict(self) -> Option<Dict> {
        self.own_dict().filter(|_| !self.is_immutable())
    }

    /// Like `super(start, instance)`, as far as no builtin class other than `object` is in the way.
    pub fn lookup_after(self, start: Class, name: Object) -> Option<Object> {
        for base in self.mro().skip_while(|&base| base != start).skip(1) {
            if base.is_static() {
                return base.lookup(name).filter(|_| base == Class::object());
            }
            let dict = base.own_dict()?;
            if !dict.is_sure_to_lack(name) {
                return dict.get(name);
            }
        }
        None
    }

    /// Whether its instances load attributes as those of `other` do.
    pub fn gets_like(self, other: Class) -> bool {
        same_slot!(self, other, tp_getattro)
    }

    pub fn sets_like_object(self) -> bool {
        same_slot!(self, Class::object(), tp_setattro)
    }

    pub fn compares_like_object(self) -> bool {
        same_slot!(self, Class::object(), tp_richcompare)
    }

    /// Whether `iter` gives an instance back.
    pub fn is_builtin_iterator(self) -> bool {
        self.is_static()
            && same_slot!(self, Class::generator(), tp_iter)
            && self.slots().tp_iternext.is_some()
    }

    /// A dict, a view of one or a set. Their iterators are made without guest code.
    pub fn is_builtin_collection(self) -> bool {
        [Class::dict, Class::dict_keys, Class::dict_values, Class::dict_items, Class::set]
            .iter()
            .any(|class| class() == self)
    }

    /// The class of the iterator over a dict or a view of one.
    pub fn dict_iterator(self) -> Option<Class> {
        match self {
            _ if self == Class::dict() || self == Class::dict_keys() => Some(Class::key_iterator()),
            _ if self == Class::dict_values() => Some(Class::value_iterator()),
            _ => (self == Class::dict_items()).then(Class::item_iterator),
        }
    }

    pub fn is_descriptor(self) -> bool {
        self.slots().tp_descr_get.is_some()
    }

    pub fn is_data_descriptor(self) -> bool {
        self.slots().tp_descr_set.is_some()
    }

    /// Whether an instance can be called with its receiver first, in place of being bound.
    pub fn is_method_descriptor(self) -> bool {
        self.has_flag(ffi::Py_TPFLAGS_METHOD_DESCRIPTOR)
    }

    pub fn has_only_true_instances(self) -> bool {
        self != Object::none().class()
            && [c"__bool__", c"__len__"].into_iter().all(|it| self.lookup_special(it).is_none())
    }

    /// Whether it is an exception that can be made from no arguments, with no guest code.
    pub fn is_plain_exception(self) -> bool {
        let makes_plainly = |base: Class| {
            self.is_subclass_of(base)
                && same_slot!(self, base, tp_new)
                && same_slot!(self, base, tp_init)
        };
        (self == Class::stop_iteration() || makes_plainly(Class::base_exception()))
            && (self.is_static() || self.is_called_as_usual())
            && self.slots().tp_finalize.is_none()
    }

    /// Whether a call of it runs `__new__` and then `__init__`.
    pub fn is_called_as_usual(self) -> bool {
        same_slot!(self.class(), Class::metaclass(), tp_call)
            && self.slots().tp_vectorcall.is_none()
    }

    /// Whether a call makes an instance as `object` does, which then has no finalizer.
    pub fn is_plain(self) -> bool {
        self.is_called_as_usual()
            && same_slot!(self, Class::object(), tp_new)
            && self.has_plain_instances()
    }

    /// Likewise for `object.__new__`, which refuses a class that has a base with another `__new__` in C.
    pub fn is_plain_for_object_new(self) -> bool {
        self.has_plain_instances() && self.is_made_as(Class::object())
    }

    pub fn is_plain_for_tuple_new(self) -> bool {
        self.is_subclass_of(Class::tuple())
            && self.is_allocated_plainly()
            && self.is_made_as(Class::tuple())
    }

    fn is_made_as(self, builtin: Class) -> bool {
        let is_in_python = |base: Class| {
            base.lookup_special(c"__new__").is_some_and(|it| it.class() == Class::static_method())
        };
        self.mro().all(|it| {
            same_slot!(it, builtin, tp_new)
                || same_slot!(it, Class::object(), tp_new)
                || is_in_python(it)
        })
    }

    fn is_allocated_plainly(self) -> bool {
        same_slot!(self, Class::object(), tp_alloc)
            && (self.slots().tp_finalize.is_none() && self.slots().tp_del.is_none())
            && !(self.is_static() || self.has_flag(ffi::Py_TPFLAGS_IS_ABSTRACT))
    }

    fn has_plain_instances(self) -> bool {
        self.is_allocated_plainly() && (self.inline_values().is_some() || !self.has_instance_dict())
    }

    pub fn has_instance_dict(self) -> bool {
        self.has_managed_dict() || self.slots().tp_dictoffset != 0
    }

    pub fn has_managed_dict(self) -> bool {
        self.has_flag(abi::HAS_MANAGED_DICT)
    }

    /// The offset at which an instance has the values of its attributes.
    pub fn inline_values(self) -> Option<usize> {
        self.has_flag(abi::HAS_INLINE_VALUES).then(|| self.slots().tp_basicsize as usize)
    }

    /// How many of its bases, with itself, have the member at this offset.
    pub fn owners_of_member(self, offset: usize) -> usize {
        // SAFETY: the field is a class, or null.
        let base = |class: &Class| unsafe { Object::from_ptr(class.slots().tp_base) }.map(Class);
        std::iter::successors(Some(self), base)
            .take_while(|it| it.slots().tp_basicsize as usize > offset)
            .count()
    }

    pub fn inline_index(self, name: Object) -> Option<u8> {
        // SAFETY: a class with inline values has shared keys.
        self.inline_values()
            .and_then(|_| unsafe { runtime::jitd_shared_index(self, name) }.try_into().ok())
    }

    /// Gives the names places among the inline values, as far as there is room, before any instance has needed that.
    pub fn share_names(self, names: &[Object]) {
        let is_bare = self.inline_values() == Some(size_of::<ffi::PyObject>());
        if is_bare && self.is_plain_for_object_new() {
            // SAFETY: an instance has nothing but inline values, so it needs no constructor.
            unsafe { runtime::jitd_share_names(self, names.as_ptr(), names.len()) }
        }
    }

    /// The address of the names of the inline values, and how many those are now.
    pub fn shared_keys(self) -> Option<(usize, usize)> {
        // SAFETY: a class with inline values has shared keys.
        self.inline_values().map(|_| unsafe {
            let keys = read(self.address(), abi::TYPE_SHARED_KEYS);
            (keys, read(keys, abi::KEYS_ENTRIES))
        })
    }

    /// For the descriptor of one of `__slots__`: its offset in an instance, and whether it is writable.
    pub fn member_offset(self, descriptor: Object) -> Option<(usize, bool)> {
        if descriptor.class() != Class::member() {
            return None;
        }
        // SAFETY: a member descriptor has its class and its definition.
        let (owner, member) = unsafe {
            let descriptor = &*descriptor.as_ptr().cast::<ffi::PyMemberDescrObject>();
            (Object::from_ptr(descriptor.d_common.d_type)?, &*descriptor.d_member)
        };
        let is_plain =
            member.type_code == ffi::Py_T_OBJECT_EX && member.flags & !ffi::Py_READONLY == 0;
        (is_plain && self.is_subclass_of(Class(owner)))
            .then_some((member.offset as usize, member.flags == 0))
    }
}

/// What the attribute cache has for an object and a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// Only the general case can tell.
    Unknown,
    Nothing,
    Value,
    Method,
}

impl Object {
    pub fn try_attribute(self, name: Object) -> Found {
        if name.class() != Class::str() {
            return Found::Unknown;
        }
        match runtime::jitd_try_attribute(self, name) {
            0 => Found::Unknown,
            abi::ABSENT => Found::Nothing,
            word if word & abi::IS_UNBOUND != 0 => Found::Method,
            _ => Found::Value,
        }
    }

    /// The offsets of the fields that refer to `value`, in an object of a builtin class.
    pub fn offsets_of(self, value: Object) -> impl Iterator<Item = usize> {
        let offsets = (0..self.class().slots().tp_basicsize as usize).step_by(abi::WORD);
        // SAFETY: the object has that size.
        offsets.filter(move |&it| unsafe { read::<usize>(self.address(), it) } == value.address())
    }

    /// Whether its inline values are in use, and its dict object if it has one.
    pub fn attribute_storage(self) -> (bool, Option<Object>) {
        let (class, address) = (self.class(), self.address());
        // SAFETY: the class's flags say that the instance has each field.
        unsafe {
            let is_valid = |values| read::<u8>(address + values, abi::VALUES_VALID) != 0;
            let dict = || read::<Option<Object>>(address, abi::OBJECT_MANAGED_DICT as usize);
            (
                class.inline_values().is_some_and(is_valid),
                class.has_managed_dict().then(dict).flatten(),
            )
        }
    }

    /// # Safety
    ///
    /// The object keeps an attribute at that offset.
    pub unsafe fn attribute_at(self, offset: usize) -> Option<Object> {
        // SAFETY: the caller's promise.
        unsafe { read(self.address(), offset) }
    }
}
