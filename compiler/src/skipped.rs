//! The optimizations that the `no=` option can leave out, so that a wrong result can be traced to
//! one.
//!
//! Invariant: the code is correct with any set of them left out.

use crate::opt::PIPELINE;
use crate::x64::OPTIONAL_EXTENSIONS;

/// The host's translation of a callee into its caller's unit.
pub const INLINE: &str = "inline";
pub const PEEL_LOOPS: &str = "peel_loops";
pub const ESCAPE_ANALYSIS: &str = "escape_analysis";
/// The optimizations that happen while a unit is built. A dumped unit already shows their work, so
/// they cannot be left out when it is replayed.
pub const BUILD_STEPS: [&str; 3] = [INLINE, PEEL_LOOPS, ESCAPE_ANALYSIS];

/// The name of each optimization that can be left out, in the order in which they first run.
pub fn optional_passes() -> impl Iterator<Item = &'static str> {
    let passes = PIPELINE.iter().enumerate().filter(|&(index, pass)| {
        !pass.is_required() && PIPELINE[..index].iter().all(|earlier| earlier.name != pass.name)
    });
    BUILD_STEPS.into_iter().chain(passes.map(|(_, pass)| pass.name)).chain(OPTIONAL_EXTENSIONS)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotSkip {
    #[error("there is no pass {name:?} (did you mean {nearest:?}?)")]
    Unknown { name: String, nearest: &'static str },
    #[error("{name:?} is required (the nearest optional one is {nearest:?})")]
    Required { name: String, nearest: &'static str },
}

/// A set of [`optional_passes`], with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Skipped(u128);

const _: () =
    assert!(BUILD_STEPS.len() + PIPELINE.len() + OPTIONAL_EXTENSIONS.len() <= u128::BITS as usize);

impl Skipped {
    /// Takes a name as a user types it: in either case, and with `-` or `_`.
    pub fn insert(&mut self, typed: &str) -> Result<(), CannotSkip> {
        let wanted = typed.to_lowercase().replace('-', "_");
        let distance = |known: &str| strsim::damerau_levenshtein(known, &wanted);
        let (index, nearest) = optional_passes()
            .enumerate()
            .min_by_key(|(_, known)| distance(known))
            .expect("the build steps are optional");
        if nearest == wanted {
            self.0 |= 1 << index;
            Ok(())
        } else if PIPELINE.iter().any(|pass| pass.name == wanted) {
            Err(CannotSkip::Required { name: typed.into(), nearest })
        } else {
            Err(CannotSkip::Unknown { name: typed.into(), nearest })
        }
    }

    pub fn contains(self, name: &str) -> bool {
        self.0 != 0 && self.names().any(|skipped| skipped == name)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        optional_passes()
            .enumerate()
            .filter_map(move |(index, name)| (self.0 >> index & 1 == 1).then_some(name))
    }
}
