//! The compiler of jitd: a [`Unit`] goes in, and x86-64 code with its exit tables comes out.
//!
//! Compiling is a pure function. A unit holds no address, the crate has no threads, I/O or
//! globals, and equal units give equal bytes. A host makes units with the [`build::Builder`].

#![forbid(unsafe_code)]

pub mod build;
mod error;
pub mod ir;
pub mod opt;
pub mod output;
mod text;
mod verify;
mod x64;

pub use error::Error;
pub use ir::Unit;
pub use verify::verify;
pub use x64::CpuFeatures;

/// Everything besides the unit that decides the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub cpu: CpuFeatures,
    /// Run the verifier after each pass, and the register allocator's checker.
    pub verify: bool,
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
        if settings.verify {
            verify(&unit).map_err(|error| error.after("build"))?;
        }
        for pass in opt::PIPELINE {
            (pass.run)(&mut unit);
            if settings.verify {
                verify(&unit).map_err(|error| error.after(pass.name))?;
            }
        }
        ended(Phase::Optimize);
        x64::generate(&unit, settings, &mut self.allocator, ended)
    }
}
