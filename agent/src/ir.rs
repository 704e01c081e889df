//! The terms in which a host describes its values, its memory and its routines.

pub use jitd_compiler::ir::{
    Access, AliasClass, Callee, Convention, Effects, Encoding, Kind, KindInfo, KindSet, Mutability,
    Op, Operand, Pc, Reason, Repr, Schema, Slot, Symbol, Type, Value, Width,
};
