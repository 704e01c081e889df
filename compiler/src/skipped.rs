//! The optimizations that can be left out. Any set of them can, and the code is still right.

use crate::opt::PIPELINE;

/// The host's translation of a callee into its caller's unit.
pub const INLINE: &str = "inline";
pub const PEEL_LOOPS: &str = "peel_loops";
pub const ESCAPE_ANALYSIS: &str = "escape_analysis";
/// These happen while a unit is built, so the unit already shows their work.
pub const BUILD_STEPS: [&str; 3] = [INLINE, PEEL_LOOPS, ESCAPE_ANALYSIS];

pub const AVX: &str = "avx";
pub const BMI2: &str = "bmi2";
/// Without one of these, the code is that for a CPU that lacks it.
const EXTENSIONS: [&str; 2] = [AVX, BMI2];

/// Each name once, in the order that they first run.
pub fn optional_passes() -> impl Iterator<Item = &'static str> {
    let passes = PIPELINE.iter().enumerate().filter(|&(index, pass)| {
        !pass.is_required() && PIPELINE[..index].iter().all(|earlier| earlier.name != pass.name)
    });
    BUILD_STEPS.into_iter().chain(passes.map(|(_, pass)| pass.name)).chain(EXTENSIONS)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotSkip {
    #[error("there is no pass {name:?} (did you mean {nearest:?}?)")]
    Unknown { name: String, nearest: &'static str },
    #[error("{name:?} is required (the nearest optional one is {nearest:?})")]
    Required { name: String, nearest: &'static str },
}

/// A set of [`optional_passes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skipped(u128);

const _: () = assert!(BUILD_STEPS.len() + PIPELINE.len() + EXTENSIONS.len() <= u128::BITS as usize);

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
