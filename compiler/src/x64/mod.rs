//! The x86-64 back end: select instructions, allocate registers, encode.

mod assembler;
mod deferred_sums;
mod emit;
mod exits;
mod flags;
mod mir;
mod registers;
mod select;
mod select_control;
mod select_data;
mod select_memory;

use crate::output::Code;
use crate::skipped::{AVX, BMI2, Skipped};
use crate::{Error, Phase, Settings, Unit};
use regalloc2::RegallocOptions;
use regalloc2::checker::Checker;

/// The extensions beyond SSE2 that the code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuFeatures {
    pub sse41: bool,
    pub avx: bool,
    pub bmi2: bool,
}

impl CpuFeatures {
    fn without(self, skipped: Skipped) -> CpuFeatures {
        let (avx, bmi2) =
            (self.avx && !skipped.contains(AVX), self.bmi2 && !skipped.contains(BMI2));
        CpuFeatures { avx, bmi2, ..self }
    }
}

pub(crate) fn generate(
    unit: &Unit,
    settings: Settings,
    allocator: &mut regalloc2::Ctx,
    ended: &mut dyn FnMut(Phase),
) -> Result<Code, Error> {
    let program = select::select(&unit.graph, settings.cpu.without(settings.skipped))?;
    let machine = registers::machine();
    let options = RegallocOptions { validate_ssa: settings.verify, ..RegallocOptions::default() };
    let allocation = regalloc2::run_with_ctx(&program, &machine, &options, allocator)
        .map_err(|error| Error::Backend(format!("register allocation failed: {error}")))?;
    if settings.verify {
        let mut checker = Checker::new(&program, &machine);
        checker.prepare(allocation);
        checker
            .run()
            .map_err(|errors| Error::Backend(format!("the allocation is wrong: {errors:?}")))?;
    }
    ended(Phase::Allocate);
    emit::emit(&unit.graph, &program, allocation).inspect(|_| ended(Phase::Emit))
}
