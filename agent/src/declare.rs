//! Macros that number a host's kinds and alias classes, and name its fields and routines.

/// Declares a constant for each [`Kind`](crate::ir::Kind), and a list of them all for the
/// [`Schema`](crate::ir::Schema). A row has the constant, its name, its [`Repr`](crate::ir::Repr)
/// and its tag.
///
/// ```
/// jitd_agent::kinds! {
///     KINDS:
///     INT "int" Int 1,
///     NIL "nil" Unit 2,
/// }
/// assert_eq!((NIL.0, KINDS[1].tag), (1, 2));
/// ```
#[macro_export]
macro_rules! kinds {
    ($all:ident: $($(#[$doc:meta])* $kind:ident $name:literal $repr:ident $tag:expr,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum $all { $($kind,)* }
        $($(#[$doc])* #[allow(dead_code)] pub const $kind: $crate::ir::Kind = $crate::ir::Kind($all::$kind as u8);)*
        pub const $all: &[$crate::ir::KindInfo] =
            &[$($crate::ir::KindInfo::new($name, $tag as u64, $crate::ir::Repr::$repr),)*];
    };
}

/// Declares a constant for each [`AliasClass`](crate::ir::AliasClass), and a list of them all for the
/// [`Schema`](crate::ir::Schema). A row has the constant, its name and its
/// [`Mutability`](crate::ir::Mutability).
///
/// ```
/// jitd_agent::alias_classes! {
///     CLASSES:
///     FIELDS "fields" Mutable,
///     LENGTHS "lengths" Immutable,
/// }
/// assert_eq!((LENGTHS.0, CLASSES.len()), (2, 2));
/// ```
#[macro_export]
macro_rules! alias_classes {
    ($all:ident: $($(#[$doc:meta])* $class:ident $name:literal $mutability:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum $all { $($class,)* }
        $($(#[$doc])* pub const $class: $crate::ir::AliasClass =
            $crate::ir::AliasClass($all::$class as u8 + 1);)*
        pub const $all: &[(&str, $crate::ir::Mutability)] =
            &[$(($name, $crate::ir::Mutability::$mutability),)*];
    };
}

/// Declares an [`Access`](crate::ir::Access) for each field. A row has the constant, its alias class,
/// its [`Width`](crate::ir::Width) and its offset.
///
/// ```
/// # const LENGTHS: jitd_agent::ir::AliasClass = jitd_agent::ir::AliasClass(1);
/// #[repr(C)]
/// struct Text { hash: u32, length: u32 }
/// jitd_agent::fields! {
///     LENGTH: LENGTHS U32 std::mem::offset_of!(Text, length);
/// }
/// assert_eq!(LENGTH.offset, 4);
/// ```
#[macro_export]
macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident: $class:ident $width:ident $offset:expr;)*) => {
        $($(#[$doc])* pub const $name: $crate::ir::Access =
            $crate::ir::Access::new($class, $crate::ir::Width::$width, $offset);)*
    };
}

/// Declares a [`Routine`](crate::Routine) for each function of C that the host links. A row has the
/// constant, the function with its [`Operand`](crate::ir::Operand)s, and its
/// [`Callee`](crate::ir::Callee).
///
/// ```
/// use jitd_agent::ir::{Callee, Type};
/// jitd_agent::c_routines! {
///     POWER = pow(Float, Float): Callee::pure(Type::Float);
/// }
/// ```
#[macro_export]
macro_rules! c_routines {
    ($($(#[$doc:meta])* $name:ident = $function:ident($($param:ident),*): $callee:expr;)*) => {
        $($(#[$doc])* pub const $name: $crate::Routine = {
            // Only the address is used, so the signature is left out.
            #[allow(clashing_extern_declarations)]
            unsafe extern "C" { fn $function(); }
            let params = &[$($crate::ir::Operand::$param),*];
            $crate::Routine::new(stringify!($function), $function as *const (), params, $callee)
        };)*
    };
}
