//! The x86-64 back end. All that the compiler knows of the machine is in this module.
//!
//! A unit that has been through `lower_values` becomes machine code in three stages:
//!
//! 1. `select` turns nodes into x86 instructions over virtual registers, which `mir` defines.
//! 2. `allocate` assigns registers and spill slots, from those that `registers` offers it.
//! 3. `emit` takes the blocks in the order of `layout` and has `assembler` encode them. `exits` adds each guard to
//!    the `exit_table`, with where the allocator has put the values of its frame state.
//!
//! The result is an [`output::Code`], which is run as `abi` says. The verifier and the passes use
//! only the few limits that are re-exported here.

mod abi;
mod allocate;
mod assembler;
mod cpu;
mod deferred;
mod emit;
mod exit_table;
mod exits;
mod flags;
mod layout;
mod mir;
pub mod output;
mod registers;
mod select;
mod span;

pub(crate) use abi::{REGISTERS_ACROSS_A_LOOP, fits_registers};
pub use cpu::CpuFeatures;
pub(crate) use cpu::OPTIONAL_EXTENSIONS;

use crate::ir::Graph;
use crate::{Error, Phase};
use regalloc2::RegallocOptions;
use regalloc2::checker::Checker;

/// Holds regalloc2's memory from one unit to the next.
#[derive(Default)]
pub(crate) struct BackEnd {
    allocator: regalloc2::Ctx,
}

impl BackEnd {
    /// With `verify`, the register allocation is checked. `ended` is called after each phase.
    pub fn generate(
        &mut self,
        graph: &Graph,
        cpu: CpuFeatures,
        verify: bool,
        ended: &mut dyn FnMut(Phase),
    ) -> Result<output::Code, Error> {
        let program = select::select(graph, cpu)?;
        let machine = registers::machine();
        let options = RegallocOptions { validate_ssa: verify, ..RegallocOptions::default() };
        let in_one_walk = allocate::run(&program);
        let allocation = match &in_one_walk {
            Some(allocation) => allocation,
            // regalloc2 takes several times as long, but far less memory if hundreds of values are live.
            None => regalloc2::run_with_ctx(&program, &machine, &options, &mut self.allocator)
                .map_err(|error| Error::Backend(format!("register allocation failed: {error}")))?,
        };
        if verify {
            let mut checker = Checker::new(&program, &machine);
            checker.prepare(allocation);
            checker
                .run()
                .map_err(|errors| Error::Backend(format!("the allocation is wrong: {errors:?}")))?;
        }
        ended(Phase::Allocate);
        let code = emit::emit(graph, &program, allocation)?;
        ended(Phase::Emit);
        Ok(code)
    }
}
