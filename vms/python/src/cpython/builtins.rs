//! The builtin functions and methods that have fast paths, each known by the name of its C definition.
//! `translate/instructions/builtins.rs` emits the code for each.

use super::handles::{Class, Object};
use pyo3::ffi;
use smallvec::SmallVec;
use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Builtin {
    #[strum(serialize = "builtins.abs")]
    Abs,
    #[strum(serialize = "builtins.getattr")]
    GetAttr,
    #[strum(serialize = "builtins.hasattr")]
    HasAttr,
    #[strum(serialize = "builtins.isinstance")]
    IsInstance,
    #[strum(serialize = "builtins.len")]
    Len,
    #[strum(serialize = "builtins.max")]
    Max,
    #[strum(serialize = "builtins.min")]
    Min,
    #[strum(serialize = "builtins.ord")]
    Ord,
    #[strum(serialize = "math.ceil")]
    Ceil,
    #[strum(serialize = "math.cos")]
    Cos,
    #[strum(serialize = "math.exp")]
    Exp,
    #[strum(serialize = "math.floor")]
    Floor,
    #[strum(serialize = "math.sin")]
    Sin,
    #[strum(serialize = "math.sqrt")]
    Sqrt,
    #[strum(serialize = "list.append")]
    Append,
    #[strum(serialize = "dict.get")]
    Get,
    #[strum(serialize = "list.pop")]
    Pop,
    #[strum(serialize = "dict.keys", serialize = "dict.values", serialize = "dict.items")]
    View,
    #[strum(serialize = "object.__new__")]
    New,
    /// Any of [`TEXT_METHODS`].
    #[strum(disabled)]
    Text,
}

/// The methods of `str` that run no guest code if their arguments are builtin, and seldom raise.
const TEXT_METHODS: &[&str] = &[
    "capitalize",
    "casefold",
    "count",
    "endswith",
    "find",
    "isalnum",
    "isalpha",
    "isascii",
    "isdecimal",
    "isdigit",
    "isidentifier",
    "islower",
    "isspace",
    "isupper",
    "join",
    "ljust",
    "lower",
    "lstrip",
    "partition",
    "removeprefix",
    "removesuffix",
    "replace",
    "rfind",
    "rjust",
    "rpartition",
    "rsplit",
    "rstrip",
    "split",
    "splitlines",
    "startswith",
    "strip",
    "title",
    "upper",
    "zfill",
];

/// The module or the class that defines a C function, and its name.
fn definition_of(callable: Object) -> Option<[&'static str; 2]> {
    let (class, pointer) = (callable.class(), callable.as_ptr());
    // SAFETY: the class says what the object is, and definitions and their names are static.
    unsafe {
        let name_of = |class: Class| {
            class.is_static().then(|| (*class.as_ptr().cast::<ffi::PyTypeObject>()).tp_name)
        };
        let (owner, method) = if class == Class::native_function() {
            let function = &*pointer.cast::<ffi::PyCFunctionObject>();
            let owner = match Object::from_ptr(function.m_self)? {
                it if it.class() == Class::module() => {
                    ffi::PyModule_GetDef(it.as_ptr()).as_ref()?.m_name
                }
                it => name_of(it.as_class()?)?,
            };
            (owner, function.m_ml)
        } else if class == Class::native_method() {
            let descriptor = &*pointer.cast::<ffi::PyMethodDescrObject>();
            let owner = Object::from_ptr(descriptor.d_common.d_type)?.as_class()?;
            (name_of(owner)?, descriptor.d_method)
        } else {
            return None;
        };
        Some([
            CStr::from_ptr(owner).to_str().ok()?,
            CStr::from_ptr((*method).ml_name).to_str().ok()?,
        ])
    }
}

/// The name of a C function, such as `math.sin` or `list.append`.
pub fn native_name(callable: Object) -> Option<String> {
    Some(definition_of(callable)?.join("."))
}

impl Builtin {
    pub fn of(callable: Object) -> Option<Builtin> {
        let [owner, name] = definition_of(callable)?;
        let is_method = callable.class() == Class::native_method();
        if is_method && owner == "str" {
            return TEXT_METHODS.contains(&name).then_some(Builtin::Text);
        }
        let title =
            SmallVec::<[u8; 32]>::from_iter([owner, ".", name].into_iter().flat_map(str::bytes));
        let builtin: Builtin = str::from_utf8(&title).ok()?.parse().ok()?;
        // A module can be named like a class.
        (is_method
            == matches!(builtin, Builtin::Append | Builtin::Get | Builtin::Pop | Builtin::View))
        .then_some(builtin)
    }
}
