//! A safe view of one Lua state.
//!
//! Lua raises errors with `longjmp`. Whatever can raise one runs inside [`protect`], so the jump
//! crosses only small frames in this module, none of which has anything to drop. Everyone else
//! gets a `Result`.
//!
//! Between operations the Lua stack holds nothing of value. A [`Call`] or its results own the whole
//! stack, and borrow the state for as long as they do.

mod call;
mod error;
mod ffi;
mod interrupt;
mod protect;
mod state;

pub use call::Call;
pub use error::{Error, Result};
pub use interrupt::raise_sigint;
pub use state::{Lua, version};
