//! Runs the host's translation, and turns its request into a job. Whatever goes wrong there costs one unit.

use super::external::ExternalWork;
use super::job::{IrWork, Job, Work};
use super::request::Request;
use crate::base::memory::{self, BYTES_PER_INSTRUCTION, BYTES_PER_NODE};
use crate::base::obstacle::Obstacle;
use crate::base::panics;
use crate::base::x64::trampolines::ExitHandler;
use crate::code::installed::Metadata;
use crate::code::units::UnitRecord;
use crate::profile::function::Function;
use jitd_compiler::Error as CompileError;
use jitd_compiler::ir::Site;
use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;
use std::time::Instant;

/// A longer function is declined before anything is built.
const MAX_INSTRUCTIONS: usize = 500_000;

/// Why a translation gave no job.
pub(crate) enum NoJob {
    /// The unit has been given up, and its compilation says why.
    Failed,
    NoMemory,
    /// A choice turned out wrong, as when a virtual object escapes in a loop. That has been noted, and the unit must
    /// be built again. The next tick does that, so that no one request takes long.
    Rebuild,
}

impl Request<'_> {
    /// `can_materialize` says whether the host can make virtual objects real at an exit.
    pub(crate) fn into_job(
        mut self,
        translate: impl FnOnce(&mut Request),
        can_materialize: bool,
        exit_handler: ExitHandler,
        uses_disk_cache: bool,
    ) -> Result<Job, NoJob> {
        let (started, unit, cache) = (Instant::now(), self.unit.clone(), &self.vm.units.cache);
        let fail = |problem: &dyn Display| {
            unit.compilation.fail(&cache.context, problem);
            NoJob::Failed
        };
        let rebuild = |why: &str| {
            let (name, number) = (&unit.compilation.name, unit.compilation.number);
            cache.context.log(|| format!("rebuild {name}: {why} (unit {number})"));
            NoJob::Rebuild
        };
        let length = unit.function.profile().len();
        if length > MAX_INSTRUCTIONS {
            return Err(fail(&format!(
                "the function has more than {MAX_INSTRUCTIONS} instructions"
            )));
        }
        jitd_compiler::verify_schema(self.vm.schema).map_err(|error| fail(&error))?;

        let memory = memory::reserve(&cache.context, length * BYTES_PER_INSTRUCTION);
        let memory = Rc::new(RefCell::new(memory.ok_or(NoJob::NoMemory)?));
        let growing = memory.clone();
        self.ask_before_growing(move |nodes| growing.borrow_mut().add(nodes * BYTES_PER_NODE));
        if let Err(panic) = panics::contain(|| translate(&mut self)) {
            let (pc, name) = (self.site().pc, self.current_function().describe_entry(0));
            return Err(fail(&format!("the host {panic}, at pc {pc} of {name}")));
        }
        if let Some(why) = self.starts_over {
            return Err(rebuild(why));
        }
        let job = |work| Job {
            cache: cache.clone(),
            compilation: unit.compilation.clone(),
            work,
            built_at: Instant::now(),
            build_time: started.elapsed(),
            _memory: memory.take(),
        };
        if let Some(backend) = self.backend {
            let place = unit.function.place(None).ok_or(NoJob::NoMemory)?;
            return Ok(job(Work::External(ExternalWork { backend, place, has_vm: true })));
        }
        if let Some(site) = self.first_virtual_object().filter(|_| !can_materialize) {
            self.misuse_at(
                site,
                "new_object",
                "an exit could not make the object; give the VM an object maker",
            );
        }

        let (bindings, built) = match self.ready_made {
            Some((unit, bindings)) => (bindings, Ok(unit)),
            None => (self.builder.take_bindings(), self.builder.finish()),
        };
        let ir = built.map_err(|error| match error {
            CompileError::Escaped(sites) => {
                note_escapes(&unit, &sites);
                rebuild("an object escapes in a loop")
            }
            CompileError::NoMemory => {
                cache.context.note_obstacle(Obstacle::NO_MEMORY);
                NoJob::NoMemory
            }
            error => fail(&error.for_host()),
        })?;
        let metadata = Metadata {
            number: unit.compilation.number,
            name: unit.compilation.name.clone(),
            schema: self.vm.schema.clone(),
            functions: unit.functions.borrow().iter().map(Function::info).collect(),
            inlined_at: self.inlined_at,
            bindings,
        };
        let exit_handler =
            std::ptr::from_ref(unit.exit_handler.get_or_init(|| exit_handler)).expose_provenance();
        Ok(job(Work::Ir(IrWork { unit: ir, metadata, exit_handler, uses_disk_cache })))
    }
}

fn note_escapes(unit: &UnitRecord, allocations: &[Site]) {
    for Site { function, pc } in allocations {
        let function = &unit.functions.borrow()[function.as_u32() as usize];
        function.escapes().borrow_mut().push(*pc);
    }
}
