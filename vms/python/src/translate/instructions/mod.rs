//! The fast paths, with one file for each family of instructions.

pub mod arith;
mod attribute_cache;
mod attributes;
mod branches;
mod builtins;
mod closures;
mod compare;
pub mod dicts;
mod globals;
mod in_place;
mod items;
mod locals;
pub mod loops;
mod packed;
mod returns;
mod sequences;
mod special;
mod text;
