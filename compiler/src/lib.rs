//! The compiler of jitd: a [`Unit`] goes in, and x86-64 code with its exit tables comes out.
//!
//! Compiling is a pure function. A unit holds no address, the crate has no threads, I/O or
//! globals, and equal units give equal bytes. A host makes units with the [`build::Builder`].
//!
//! This crate is a part of `jitd-agent` and `jitd`. Only what `jitd-agent` documents is kept from one
//! release to the next.

#![forbid(unsafe_code)]

pub mod build;
mod error;
pub mod ir;
pub mod opt;
pub mod output;
pub mod skipped;
mod text;
mod verify;
mod x64;

pub use error::Error;
pub use ir::Unit;
pub use skipped::Skipped;
pub use verify::{verify, verify_schema};
pub use x64::CpuFeatures;

/// Everything besides the unit that decides the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub cpu: CpuFeatures,
    /// Run the verifier after each pass, and the register allocator's checker.
    pub verify: bool,
    pub skipped: Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Optimize,
    /// Instruction selection and register allocation.
    Allocate,
    Emit,
}

/// Holds the memory that one compile leaves for the next to reuse. Keep one for each thread.
#[derive(Default)]
pub struct Compiler {
    allocator: regalloc2::Ctx,
}

impl Compiler {
    pub fn compile(&mut self, unit: Unit, settings: Settings) -> Result<output::Code, Error> {
        self.compile_in_phases(unit, settings, &mut |_| {})
    }

    /// Calls `ended` after each phase, so that a caller with a clock can time them.
    pub fn compile_in_phases(
        &mut self,
        mut unit: Unit,
        settings: Settings,
        ended: &mut dyn FnMut(Phase),
    ) -> Result<output::Code, Error> {
        optimize(&mut unit, settings, &mut |_, _| {})?;
        ended(Phase::Optimize);
        self.generate(&unit, settings, ended)
    }

    /// The second half of a compile, for a unit that has been through [`optimize`].
    pub fn generate(
        &mut self,
        unit: &Unit,
        settings: Settings,
        ended: &mut dyn FnMut(Phase),
    ) -> Result<output::Code, Error> {
        x64::generate(unit, settings, &mut self.allocator, ended)
    }
}

/// The first half of a compile. `ran` sees the unit after each pass, before the verifier does.
pub fn optimize(
    unit: &mut Unit,
    settings: Settings,
    ran: &mut dyn FnMut(&opt::Pass, &Unit),
) -> Result<(), Error> {
    // A host's mistake must not get as far as machine code, so this check is always made.
    verify(unit).map_err(|error| error.after("build"))?;
    for pass in opt::PIPELINE.iter().filter(|pass| !settings.skipped.contains(pass.name)) {
        (pass.run)(unit);
        ran(pass, unit);
        if settings.verify {
            verify(unit).map_err(|error| error.after(pass.name))?;
        }
    }
    Ok(())
}
