//! The passes, in the order that they run.

pub(crate) mod fold;
mod infer_kinds;
mod lower_values;
mod memory_versions;
mod remove_dead_code;
mod remove_trivial_params;
mod simplify;
mod substitution;
mod unbox_params;
mod value_encoding;

use crate::Unit;

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Unit),
}

macro_rules! passes {
    ($($pass:ident),* $(,)?) => { &[$(Pass { name: stringify!($pass), run: $pass::run }),*] };
}

pub const PIPELINE: &[Pass] = passes![
    remove_trivial_params,
    infer_kinds,
    simplify,
    // Forwarded loads and folded branches leave more to learn.
    remove_trivial_params,
    infer_kinds,
    simplify,
    unbox_params,
    lower_values,
    remove_trivial_params,
    simplify,
    remove_dead_code,
];
