//! Macros that declare a mirror of a C definition, and record what it claims about C.
//!
//! An item has its C name, unless `as "…"` gives that.

/// A constant expression in C, and the value that Rust takes it to have.
pub type Claim = (String, i64);

pub struct Struct {
    pub name: &'static str,
    pub size: usize,
    /// The name, offset and size of each field.
    pub fields: &'static [(&'static str, usize, usize)],
}

impl Struct {
    /// A field whose name starts with `_` is padding that Rust never reads. A last field of no size
    /// is a flexible array, or the rest of a structure that is mirrored only in part.
    pub fn claims(&self) -> Vec<Claim> {
        let (name, mut claims) = (self.name, Vec::new());
        for &(field, offset, size) in self.fields.iter().filter(|it| !it.0.starts_with('_')) {
            claims.push((format!("offsetof({name}, {field})"), offset as i64));
            if size > 0 {
                claims.push((format!("sizeof((({name} *)0)->{field})"), size as i64));
            }
        }
        if !matches!(self.fields, [.., (_, _, 0)]) {
            claims.push((format!("sizeof({name})"), self.size as i64));
        }
        claims
    }
}

#[derive(Clone, Copy)]
pub enum Constant {
    Expression(&'static str, i64),
    /// The enumeration's prefix, the variant, which is in upper case in C, and its value.
    Variant(&'static str, &'static str, i64),
}

impl Constant {
    pub fn claim(self) -> Claim {
        match self {
            Constant::Expression(expression, value) => (expression.into(), value),
            Constant::Variant(prefix, name, value) => {
                ([prefix, name].concat().to_uppercase(), value)
            }
        }
    }
}

macro_rules! structs {
    ($($(#[$meta:meta])* struct $name:ident $(as $c_name:literal)? {
        $($field:ident $(as $c_field:literal)?: $ty:ty,)*
    })*) => {
        $($(#[$meta])* #[repr(C)] pub struct $name { $(pub $field: $ty,)* })*

        pub const STRUCTS: &[mirror::Struct] = &[$(mirror::Struct {
            name: [$($c_name,)? stringify!($name)][0],
            size: size_of::<$name>(),
            fields: &[$((
                [$($c_field,)? stringify!($field)][0],
                std::mem::offset_of!($name, $field),
                size_of::<$ty>(),
            ),)*],
        },)*];
    };
}

macro_rules! constants {
    ($($(#[$meta:meta])* $name:ident $(as $c_name:literal)?: $ty:ty = $value:expr;)*) => {
        $($(#[$meta])* pub const $name: $ty = $value;)*

        pub(super) const CONSTANTS: &[mirror::Constant] =
            &[$(mirror::Constant::Expression([$($c_name,)? stringify!($name)][0], $name as i64),)*];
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

        pub(super) const VARIANTS: &[mirror::Constant] = &[$($(mirror::Constant::Variant(
            $prefix,
            [$($c_name,)? stringify!($variant)][0],
            $name::$variant as i64,
        ),)*)*];
    };
}

pub(super) use {constants, enums, structs};
