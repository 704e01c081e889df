pub(crate) mod assumptions;
pub(crate) mod budget;
pub(crate) mod compilation;
pub(crate) mod installed;
pub(crate) mod lifecycle;
pub(crate) mod memory;
pub(crate) mod native_stacks;
pub(crate) mod units;
