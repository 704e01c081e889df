//! [`Builder`], the API that hosts call.
//!
//! It owns one of each part that the parent module lists, and has no analysis of its own. A method
//! here checks and coerces what the host passes, asks the parts what is needed, and runs the host's
//! [hooks](super::hooks) for it. Each file has the methods for one topic of the API.
//!
//! Invariants:
//! - Every node that a host asks for goes through `Builder::emit`, so it never has a virtual object
//!   where it needs a real one, nor a stale reference.
//! - There is one walk for each frame.

mod boxing;
mod bytecode;
mod calls;
mod control;
mod counts;
mod division;
mod frames;
mod guards;
mod host_ops;
mod memory;
mod objects;
mod queries;
mod slots;
mod symbols;
mod tracking;
mod values;

pub use bytecode::Position;
pub use control::LoopLabel;
pub use guards::Otherwise;
pub use host_ops::HostOp;
pub use queries::Definition;

use super::emitter::Emitter;
use super::escape::{AllocationSites, needs_real_object};
use super::frames::Frames;
use super::hooks::Counting;
use super::labels::Labels;
use super::path::Path;
use super::refcounts::CountedValues;
use super::walk::Walk;
use crate::ir::*;
use crate::{Error, Skipped};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct BuildOptions {
    /// Another thread may invalidate the unit, so each loop needs a patchpoint.
    pub patch_loops: bool,
    /// For `deopt-every`: a word that is counted down at each frame state. At zero the code exits.
    pub deopt_countdown: Option<Symbol>,
    /// For `invalidate-every`: a word that is counted down before each patchpoint. At zero the code
    /// pauses to be invalidated.
    pub invalidation_countdown: Option<Symbol>,
    pub skipped: Skipped,
    /// The most instructions in a peeled loop, in place of the default.
    pub longest_peeled_loop: Option<Pc>,
}

/// Builds the IR of one unit while a host walks its bytecode. A host gets one as part of a request.
///
/// The builder folds as it goes. After an exit, or a test that cannot pass, the current path is
/// *dead*, and all that is emitted is dropped until a label is bound. So a host can write the
/// general case of an instruction once, and let known kinds prune it.
///
/// A misuse does not panic. It gives the unit up, with an error that names the method and the
/// bytecode instruction.
pub struct Builder {
    #[doc(hidden)]
    pub options: BuildOptions,
    emitter: Emitter,
    /// What is known at the point where the emitter is.
    path: Path,
    frames: Frames,
    walks: Vec<Walk>,
    labels: Labels,
    allocations: AllocationSites,
    counted: CountedValues,
    counting: Option<Rc<dyn Counting>>,
    bindings: symbols::Bindings,
    /// The address that was last given to `initialize`. Boxing it as an integer is surely a
    /// mistake.
    newest_object: Option<Value>,
}

impl Builder {
    #[doc(hidden)]
    pub fn new(schema: Arc<Schema>) -> Builder {
        let emitter = Emitter::new(schema);
        Builder {
            options: BuildOptions::default(),
            path: Path::new(emitter.argument()),
            emitter,
            frames: Frames::default(),
            walks: Vec::new(),
            labels: Labels::default(),
            allocations: AllocationSites::default(),
            counted: CountedValues::default(),
            counting: None,
            bindings: Default::default(),
            newest_object: None,
        }
    }

    #[doc(hidden)]
    pub fn finish(self) -> Result<Unit, Error> {
        let Builder { mut emitter, allocations, labels, .. } = self;
        if let Err(error) = allocations.finish() {
            emitter.fail(error);
        }
        if let Some(site) = labels.first_dangling_jump() {
            emitter.misuse_at(
                site,
                "goto",
                "its label is not bound afterwards; call `bind` after the last jump",
            );
        }
        emitter.finish()
    }

    /// Has `may_grow` asked before the unit grows by a number of nodes. If it refuses, the unit is
    /// given up.
    #[doc(hidden)]
    pub fn ask_before_growing(&mut self, may_grow: impl FnMut(usize) -> bool + 'static) {
        self.emitter.ask_before_growing(Box::new(may_grow));
    }

    /// The word that the unit is entered with.
    pub fn argument(&self) -> Value {
        self.emitter.argument()
    }

    #[doc(hidden)]
    pub fn graph(&self) -> &Graph {
        self.emitter.graph()
    }

    /// The number of nodes that have been built, as a measure for an inlining budget.
    pub fn size(&self) -> usize {
        self.emitter.size()
    }

    #[doc(hidden)]
    pub fn declare_symbol(&mut self, name: String) -> Symbol {
        self.emitter.declare_symbol(name)
    }

    #[doc(hidden)]
    pub fn declare_function(&mut self, name: String) -> FunctionRef {
        self.emitter.declare_function(name)
    }

    #[doc(hidden)]
    pub fn symbol_count(&self) -> usize {
        self.emitter.unit().symbols.len()
    }

    /// The instruction that is being translated.
    #[doc(hidden)]
    pub fn site(&self) -> Site {
        self.emitter.site()
    }

    /// Puts a patchpoint in each loop, so that a running loop notices an invalidation by another
    /// thread. Call it before anything is built.
    pub fn patch_loops(&mut self) {
        self.options.patch_loops = true;
    }

    /// Has the first iteration peeled from innermost loops that span up to this many pcs. The
    /// default is 48. Peeling doubles a loop's code, and spares it its invariant guards and loads.
    pub fn peel_loops_up_to(&mut self, instructions: Pc) {
        self.options.longest_peeled_loop = Some(instructions);
    }

    /// Whether control can reach the current point. On a dead path, all that is emitted is dropped.
    pub fn is_reachable(&self) -> bool {
        self.emitter.is_reachable()
    }

    /// Gives the unit up, with an error that names `call` and the current instruction.
    pub fn misuse(&mut self, call: impl Display, problem: impl Into<String>) {
        self.emitter.misuse(call, problem);
    }

    /// For the C API: has each misuse name this function of its own. Returns the one that was named before.
    #[doc(hidden)]
    pub fn set_c_function(&mut self, name: Option<&'static str>) -> Option<&'static str> {
        std::mem::replace(&mut self.emitter.c_function, name)
    }

    #[doc(hidden)]
    pub fn misuse_at(&mut self, site: Site, call: impl Display, problem: impl Into<String>) {
        self.emitter.misuse_at(site, call, problem);
    }

    /// Emits a node on the current path, after materializing the virtual objects that escape to it.
    fn emit(&mut self, mut node: Node) -> Value {
        for index in 0..node.args.len() {
            if needs_real_object(self.graph(), &node, node.args[index]) {
                node.args[index] = self.materialize(node.args[index]);
            }
        }
        if self.counted.is_enabled() && self.is_reachable() && node.imm.callee().is_some() {
            self.path.owned.note_call();
        }
        self.path.emit(&mut self.emitter, node)
    }
}
