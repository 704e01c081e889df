pub(crate) mod advice;
pub(crate) mod export;
pub(crate) mod link;
pub(crate) mod log;
pub(crate) mod quiet_stderr;
pub(crate) mod stats;
