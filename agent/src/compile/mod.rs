//! From a hot entry to installed code.
//!
//! The host translates bytecode through a [`Request`](request::Request), on its VM's thread. That is the only
//! step that reads the guest's heap. The result is a `job`, which holds nothing of the VM, and which the `pool`
//! compiles and installs while the interpreter goes on.

mod disk_cache;
pub(crate) mod external;
pub(crate) mod frame;
pub(crate) mod job;
pub(crate) mod pool;
pub(crate) mod request;
pub(crate) mod routine;
mod speculation;
pub(crate) mod submit;
mod translation;
