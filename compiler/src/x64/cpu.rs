//! The instruction set extensions that the code may use. The agent detects them, so that compiling
//! stays a pure function.

const AVX: &str = "avx";
const BMI2: &str = "bmi2";

/// The extensions that the `no=` option can turn off, to get the code for a CPU that lacks them.
pub(crate) const OPTIONAL_EXTENSIONS: [&str; 2] = [AVX, BMI2];

/// The extensions beyond SSE2 that the code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CpuFeatures {
    /// Needed for `ffloor` and `fceil`.
    pub sse41: bool,
    /// Gives float arithmetic three operands, which saves copies.
    pub avx: bool,
    /// Lets a shift take its count from any register.
    pub bmi2: bool,
}

impl CpuFeatures {
    /// Turns off each of the [`OPTIONAL_EXTENSIONS`] that `is_skipped`.
    pub(crate) fn without(self, is_skipped: impl Fn(&str) -> bool) -> CpuFeatures {
        let (avx, bmi2) = (self.avx && !is_skipped(AVX), self.bmi2 && !is_skipped(BMI2));
        CpuFeatures { avx, bmi2, ..self }
    }
}
