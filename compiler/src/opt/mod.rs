//! The passes, in the order that they run.

mod expand_host_ops;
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

/// The back end needs these. Every other pass can be skipped, so none may rely on one having run.
const REQUIRED: &[&str] = &["expand_host_ops", "lower_values"];

impl Pass {
    pub fn is_required(&self) -> bool {
        REQUIRED.contains(&self.name)
    }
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
    expand_host_ops,
    lower_values,
    remove_trivial_params,
    simplify,
    remove_dead_code,
];
