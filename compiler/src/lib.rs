//! The compiler of jitd: a [`Unit`] goes in, and machine code with its exit tables comes out.
//!
//! A *unit* is the IR of one entry of a guest function, with all that it inlines. It goes through
//! these modules in turn; `docs/ir.md` is the introduction to them.
//!
//! | Module | Job |
//! |---|---|
//! | [`build`] | makes a unit while a host walks its bytecode |
//! | [`ir`], `text` | define a unit, and print and parse it |
//! | `verify` | checks the invariants that the later stages rely on |
//! | [`opt`] | runs the passes |
//! | `x64` | selects instructions, allocates registers and encodes; it alone knows the machine |
//!
//! Compiling is a pure function. A unit holds no address, the crate has no threads, I/O or globals,
//! and equal units give equal bytes. So any compile can be replayed from the unit's text.
//!
//! This crate is a part of `jitd-agent` and `jitd`. Only what `jitd-agent` documents is kept from
//! one release to the next.

#![forbid(unsafe_code)]

pub mod build;
mod error;
pub mod ir;
pub mod opt;
pub mod skipped;
mod text;
mod verify;
mod x64;

pub use error::Error;
pub use ir::Unit;
pub use skipped::Skipped;
pub use verify::{verify, verify_schema};
pub use x64::{CpuFeatures, output};

/// A hash of this crate's source and of its libraries' versions. With a unit and its [`Settings`], it decides the code.
pub const BUILD: &str = env!("JITD_COMPILER_BUILD");

/// Everything besides the unit that decides the code.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Settings {
    pub cpu: CpuFeatures,
    /// Run the verifier after each pass, and the register allocator's checker.
    pub verify: bool,
    pub skipped: Skipped,
}

/// A part of a compile that is timed on its own.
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
    back_end: x64::BackEnd,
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
        let cpu = settings.cpu.without(|extension| settings.skipped.contains(extension));
        self.back_end.generate(&unit.graph, cpu, settings.verify, ended)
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
