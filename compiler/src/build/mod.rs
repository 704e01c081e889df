//! Turns a host's walk over its bytecode into SSA.
//!
//! The host reads and writes numbered frame slots, and says where each instruction goes next. The
//! builder makes the block parameters, captures frame states, chains them for inlined calls, places
//! patchpoints, and restructures loops so that any instruction can be the entry.
//!
//! The agent offers this module to hosts, but for what is hidden from its documentation.

#![deny(missing_docs)]

mod checks;
mod counts;
mod division;
mod facts;
mod flow;
mod frames;
mod host_ops;
mod moves;
mod object_merges;
mod objects;
mod paths;
mod queries;
mod tally;
mod values;
mod walk;

pub use checks::Otherwise;
pub use counts::Counting;
pub use flow::{Flow, SlotSet, Step};
pub use frames::{FrameSpec, Storage};
pub use host_ops::HostOp;
pub use objects::{MAX_OBJECTS, Object, Shape};
pub use paths::{Label, LoopLabel};
pub use queries::Definition;
pub use walk::Position;

use crate::ir::*;
use crate::opt::fold::{fold, guard_outcome, into_exit};
use crate::{Error, Skipped};
use counts::References;
use frames::Frame;
use paths::{Edge, Path};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

/// A unit with more nodes is declined.
pub const MAX_NODES: usize = 400_000;
const NODES_PER_ALLOWANCE: usize = 512;

#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct BuildOptions {
    /// Another thread may invalidate, so loops need patchpoints.
    pub patch_loops: bool,
    /// A word to count down before each frame state's guards; at zero the code exits.
    pub deopt_countdown: Option<Symbol>,
    /// A word to count down before each patchpoint; at zero the code pauses to be invalidated.
    pub invalidation_countdown: Option<Symbol>,
    pub skipped: Skipped,
    /// Innermost loops of up to this many instructions are peeled, in place of the default.
    pub longest_peeled_loop: Option<Pc>,
}

/// Makes the code of one unit from a walk over bytecode. A host gets one as part of a request.
///
/// It folds as it goes. After an exit, or a test that cannot pass, the current path is dead, and all
/// that is emitted is dropped until a label is bound. So a host can write the general case once, and
/// let known kinds prune it. A misuse ends every path and gives the unit up, with an error that names
/// the call and the instruction.
pub struct Builder {
    unit: Unit,
    #[doc(hidden)]
    pub options: BuildOptions,
    /// The block being filled; none on a dead path.
    block: Option<Block>,
    path: Path,
    frames: Vec<Frame>,
    labels: Vec<Vec<Edge>>,
    site: Site,
    argument: Value,
    first_object: Option<Site>,
    first_shapes: FxHashMap<Value, Rc<dyn Shape>>,
    /// The allocations whose objects escape in a loop: as the host said, and as found since.
    escaping: FxHashSet<Site>,
    newly_escaping: Vec<Site>,
    counting: Option<Rc<dyn Counting>>,
    uncounted: FxHashSet<Value>,
    /// The address that was last given to `initialize`.
    newest_object: Option<Value>,
    /// How many nodes there is memory for, and whom to ask for so many more.
    allowance: usize,
    may_grow: Box<dyn FnMut(usize) -> bool>,
    error: Option<Error>,
}

impl Builder {
    #[doc(hidden)]
    pub fn new(schema: Arc<Schema>) -> Builder {
        let mut unit = Unit::new(schema);
        let entry = unit.graph.blocks.push(BlockData::default());
        unit.graph.layout.push(entry);
        let argument = unit.graph.add_param(entry, Type::Int);
        Builder {
            unit,
            options: BuildOptions::default(),
            block: Some(entry),
            path: Path::new(argument),
            frames: Vec::new(),
            labels: Vec::new(),
            site: Site::default(),
            argument,
            first_object: None,
            first_shapes: FxHashMap::default(),
            escaping: FxHashSet::default(),
            newly_escaping: Vec::new(),
            counting: None,
            uncounted: FxHashSet::default(),
            newest_object: None,
            allowance: 0,
            may_grow: Box::new(|_| true),
            error: None,
        }
    }

    /// Has `may_grow` asked before the unit grows by so many nodes. If it refuses, the unit is given up.
    #[doc(hidden)]
    pub fn ask_before_growing(&mut self, may_grow: impl FnMut(usize) -> bool + 'static) {
        self.may_grow = Box::new(may_grow);
    }

    fn check_size(&mut self) {
        if self.size() > MAX_NODES {
            self.fail(Error::TooLarge(MAX_NODES));
        } else if self.size() > self.allowance && self.error.is_none() {
            let more = self.size() + NODES_PER_ALLOWANCE - self.allowance;
            self.allowance += more;
            if !(self.may_grow)(more) {
                self.fail(Error::NoMemory);
            }
        }
    }

    /// The word that the unit is entered with.
    pub fn argument(&self) -> Value {
        self.argument
    }

    #[doc(hidden)]
    pub fn graph(&self) -> &Graph {
        &self.unit.graph
    }

    /// How much has been built, for a host's inlining budget.
    pub fn size(&self) -> usize {
        self.unit.graph.nodes.len()
    }

    #[doc(hidden)]
    pub fn declare_symbol(&mut self, name: String) -> Symbol {
        self.unit.symbols.push(name)
    }

    #[doc(hidden)]
    pub fn declare_function(&mut self, name: String) -> FunctionRef {
        self.unit.functions.push(name)
    }

    /// Has the objects from `site` made before they enter a loop.
    #[doc(hidden)]
    pub fn expect_escape(&mut self, site: Site) {
        self.escaping.insert(site);
    }

    #[doc(hidden)]
    pub fn symbol_count(&self) -> usize {
        self.unit.symbols.len()
    }

    #[doc(hidden)]
    pub fn label_count(&self) -> usize {
        self.labels.len()
    }

    /// The instruction that is being translated.
    #[doc(hidden)]
    pub fn site(&self) -> Site {
        self.site
    }

    /// Puts a patchpoint in each loop, as is needed if another thread may invalidate. Call it first.
    pub fn patch_loops(&mut self) {
        self.options.patch_loops = true;
    }

    /// Has innermost loops of up to so many instructions peeled, in place of 48. Their guards and
    /// loads then need not be repeated, for twice the code.
    pub fn peel_loops_up_to(&mut self, instructions: Pc) {
        self.options.longest_peeled_loop = Some(instructions);
    }

    /// False on a dead path.
    pub fn is_reachable(&self) -> bool {
        self.block.is_some()
    }

    #[doc(hidden)]
    pub fn finish(mut self) -> Result<Unit, Error> {
        if !self.newly_escaping.is_empty() {
            self.fail(Error::Escaped(self.newly_escaping.clone()));
        }
        if let Some(site) = self.labels.iter().flatten().next().map(|edge| edge.site) {
            self.misuse_at(site, "goto", "its label is not bound afterwards");
        }
        let graph = &self.unit.graph;
        if graph.blocks.keys().any(|block| graph.terminator(block).is_none()) {
            self.misuse("ret", "a path ends with no return, exit or jump");
        }
        self.error.map_or(Ok(self.unit), Err)
    }

    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.block = None;
    }

    /// Gives the unit up, with an error that names `call` and the current instruction.
    pub fn misuse(&mut self, call: impl Display, problem: impl Into<String>) {
        self.misuse_at(self.site, call, problem);
    }

    #[doc(hidden)]
    pub fn misuse_at(&mut self, site: Site, call: impl Display, problem: impl Into<String>) {
        let (call, function) = (call.to_string(), self.unit.name_of(site.function).into());
        self.fail(Error::Misuse { call, function, pc: site.pc, problem: problem.into() });
    }

    /// Folds the node, or adds it to the current block.
    fn push(&mut self, mut node: Node) -> Value {
        self.materialize_operands(&mut node);
        self.reject_stale(node.op, &node.args);
        let (graph, mut node) = (&mut self.unit.graph, node.at(self.site));
        let Some(block) = self.block else { return graph.add(node) };
        match guard_outcome(graph, &node) {
            Some(true) => return node.args[node.args.len() - 1],
            Some(false) => {
                let never_made = graph.add(node.clone());
                into_exit(&mut node);
                graph.append(block, node);
                self.block = None;
                return never_made;
            }
            None => {}
        }
        self.path.has_loose_result |= self.counting.is_some() && node.imm.callee().is_some();
        if node.op.is(Traits::TERMINATOR) {
            self.block = None;
        }
        fold(graph, &mut node).unwrap_or_else(|| graph.append(block, node))
    }
}
