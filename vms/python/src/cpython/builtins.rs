//! The builtin functions and methods that have fast paths, each known by the name of its C definition.
//! `translate/instructions/builtins.rs` and `methods.rs` emit the code for each.

use super::handles::{Class, Object, TypeTag};
use super::native::definition_of;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Builtin {
    #[strum(serialize = "builtins.abs")]
    Abs,
    #[strum(serialize = "builtins.getattr")]
    GetAttr,
    #[strum(serialize = "builtins.hasattr")]
    HasAttr,
    #[strum(serialize = "builtins.hash")]
    Hash,
    #[strum(serialize = "builtins.iter")]
    Iter,
    #[strum(serialize = "builtins.next")]
    Next,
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
    #[strum(serialize = "builtins.setattr")]
    SetAttr,
    #[strum(serialize = "object.__init__")]
    Initialize,
    #[strum(serialize = "object.__new__")]
    New,
    #[strum(serialize = "object.__setattr__")]
    GenericSetAttr,
    #[strum(serialize = "tuple.__new__")]
    NewTuple,
    #[strum(disabled)]
    Method(Method),
}

/// The methods of builtin classes that run no guest code if their arguments are builtin, and seldom raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Append,
    /// `extend`.
    TakesSequence,
    /// `pop` and `insert`, whose first argument is an index.
    TakesIndex,
    /// One that takes no argument.
    Plain,
    Get,
    SetDefault,
    /// `pop` of a dict, and `add` and `discard` of a set.
    TakesKey,
    /// One that gives a view of this class.
    View(Class),
    /// One of `str`, which gives a result of this type.
    Text(TypeTag),
}

fn text_result(name: &str) -> Option<TypeTag> {
    Some(match name {
        "count" | "find" | "rfind" => TypeTag::Int,
        "endswith" | "startswith" | "isalnum" | "isalpha" | "isascii" | "isdecimal" | "isdigit" => {
            TypeTag::Bool
        }
        "isidentifier" | "islower" | "isspace" | "isupper" => TypeTag::Bool,
        "partition" | "rpartition" => TypeTag::Tuple,
        "rsplit" | "split" | "splitlines" => TypeTag::List,
        "capitalize" | "casefold" | "lower" | "title" | "upper" | "join" | "replace" => {
            TypeTag::Str
        }
        "ljust" | "rjust" | "zfill" | "lstrip" | "rstrip" | "strip" | "removeprefix"
        | "removesuffix" => TypeTag::Str,
        _ => return None,
    })
}

fn method_named(class: TypeTag, name: &str) -> Option<Method> {
    use TypeTag::*;
    Some(match (class, name) {
        (Str, _) => Method::Text(text_result(name)?),
        (List, "append") => Method::Append,
        (List, "extend") => Method::TakesSequence,
        (List, "pop" | "insert") => Method::TakesIndex,
        (List, "copy" | "reverse") | (Int, "bit_length") => Method::Plain,
        (Dict, "get") => Method::Get,
        (Dict, "setdefault") => Method::SetDefault,
        (Dict, "pop") | (Set, "add" | "discard") => Method::TakesKey,
        (Dict, "keys") => Method::View(Class::dict_keys()),
        (Dict, "values") => Method::View(Class::dict_values()),
        (Dict, "items") => Method::View(Class::dict_items()),
        _ => return Option::None,
    })
}

impl Builtin {
    pub fn of(callable: Object) -> Option<Builtin> {
        let [owner, name] = definition_of(callable)?;
        if let Some(class) = callable.class_of_method() {
            return method_named(class.instance_tag(), name).map(Builtin::Method);
        }
        let title =
            SmallVec::<[u8; 32]>::from_iter([owner, ".", name].into_iter().flat_map(str::bytes));
        str::from_utf8(&title).ok()?.parse().ok()
    }
}
