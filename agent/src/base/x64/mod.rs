pub(crate) mod trampolines;
pub(crate) mod unwind;
