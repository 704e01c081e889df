//! Warm starts: functions inherit the profiles that earlier processes saved.
//!
//! **Problem.** Each new process of a service would count and profile the same functions again before it got any
//! code. But code cannot be saved, since it depends on this process's heap, and the daemon is not trusted with it.
//!
//! **Approach.** Profiles are saved instead, under `names` that are the same in every process. `snapshot` makes a
//! saved profile from a live one, and `inherit` does the reverse. The `exchange` carries them between the VMs and
//! the daemon or a file.
//!
//! **Invariant.** What is inherited goes only where a live profile could have gone. Code guards against it as it
//! does against any profile, so a wrong one costs time and nothing else.

mod exchange;
mod identity;
mod inherit;
mod names;
mod saved;
mod snapshot;
mod start;

pub(crate) use exchange::ProfileExchange;
pub use names::{Key, KeyHasher};
pub use saved::Prospect;
pub(crate) use saved::SavedProfiles;
pub(crate) use start::{Forks, WarmStart};
