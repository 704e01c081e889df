pub(crate) mod frame;
pub(crate) mod job;
pub(crate) mod pool;
pub(crate) mod request;
pub(crate) mod translation;
