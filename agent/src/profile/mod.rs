pub(crate) mod function;
pub(crate) mod handles;
pub(crate) mod penalty;
pub(crate) mod site;
