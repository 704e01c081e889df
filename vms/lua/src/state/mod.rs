pub mod jit;
pub mod record;
pub mod warm;
pub mod watch;
