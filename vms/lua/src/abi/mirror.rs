//! Macros that declare a mirror of a C definition, and record what it claims about C.
//!
//! An item has its C name, unless `as "…"` gives that. In C a variant is in upper case, after a prefix.

/// A constant expression in C, and the value that Rust takes it to have.
pub type Claim = (String, i64);

/// What a structure claims, given the name, offset and size of each field.
///
/// A field whose name starts with `_` is padding that Rust never reads. A last field of no size is
/// a flexible array, or the rest of a structure that is mirrored only in part.
pub fn struct_claims(name: &str, size: usize, fields: &[(&str, usize, usize)]) -> Vec<Claim> {
    let mut claims = Vec::new();
    for &(field, offset, size) in fields.iter().filter(|it| !it.0.starts_with('_')) {
        claims.push((format!("offsetof({name}, {field})"), offset as i64));
        if size > 0 {
            claims.push((format!("sizeof((({name} *)0)->{field})"), size as i64));
        }
    }
    if !matches!(fields, [.., (_, _, 0)]) {
        claims.push((format!("sizeof({name})"), size as i64));
    }
    claims
}

macro_rules! structs {
    ($($(#[$meta:meta])* struct $name:ident $(as $c_name:literal)? {
        $($field:ident $(as $c_field:literal)?: $ty:ty,)*
    })*) => {
        $($(#[$meta])* #[repr(C)] pub struct $name { $(pub $field: $ty,)* })*

        pub(super) fn struct_claims() -> Vec<mirror::Claim> {
            [$(mirror::struct_claims([$($c_name,)? stringify!($name)][0], size_of::<$name>(), &[
                $(([$($c_field,)? stringify!($field)][0], offset_of!($name, $field), size_of::<$ty>()),)*
            ]),)*].concat()
        }
    };
}

macro_rules! constants {
    ($($(#[$meta:meta])* $name:ident $(as $c_name:literal)?: $ty:ty = $value:expr;)*) => {
        $($(#[$meta])* pub const $name: $ty = $value;)*

        pub(super) fn constant_claims() -> Vec<mirror::Claim> {
            vec![$(([$($c_name,)? stringify!($name)][0].into(), $name as i64),)*]
        }
    };
}

macro_rules! enums {
    ($($(#[$meta:meta])* enum $name:ident as $prefix:literal {
        $($variant:ident $(as $c_name:literal)? $(= $value:literal)?,)*
    })*) => {
        $($(#[$meta])* #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant $(= $value)?,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];
        })*

        pub(super) fn enum_claims() -> Vec<mirror::Claim> {
            let c_name = |prefix, name| format!("{prefix}{name}").to_uppercase();
            vec![$($((c_name($prefix, [$($c_name,)? stringify!($variant)][0]), $name::$variant as i64),)*)*]
        }
    };
}

pub(super) use {constants, enums, structs};
