//! The fast paths, with one file for each family of instructions.

pub mod arith;
mod attribute_cache;
mod attributes;
mod branches;
mod builtins;
pub mod closures;
mod compare;
pub mod conversions;
pub mod dicts;
mod generators;
mod globals;
mod hashed;
mod in_place;
mod instances;
mod items;
mod iterators;
mod locals;
pub mod loops;
mod methods;
mod packed;
mod returns;
mod sequences;
mod special;
mod text;
