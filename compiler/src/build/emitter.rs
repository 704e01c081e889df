//! Appends nodes to the unit, and folds them on the way.
//!
//! A host should be able to emit the general case of an instruction without asking what is known
//! or whether the code is reachable, and a mistake of the host's must not panic. So emitting always
//! yields a value. After a terminator, a guard that cannot pass or an error, there is no current
//! block: the path is *dead*, and its nodes get a number but no place.
//!
//! Invariants:
//! - The current block has no terminator yet.
//! - Blocks are laid out in the order in which they are created.
//! - The first error is kept, and [`Emitter::finish`] returns it in place of the unit.

use crate::Error;
use crate::ir::*;
use crate::opt::fold::{fold, guard_outcome, into_exit};
use std::fmt::Display;
use std::sync::Arc;

/// The most nodes that a unit may have. The builder gives up a larger one.
pub const MAX_NODES: usize = 400_000;
/// Memory is requested this many nodes ahead, so that it is not requested for every instruction.
const NODES_PER_REQUEST: usize = 512;

pub(super) struct Emitter {
    unit: Unit,
    argument: Value,
    /// The block being filled, or `None` on a dead path.
    block: Option<Block>,
    /// The bytecode instruction that new nodes are attributed to.
    site: Site,
    /// The number of nodes for which memory has been granted.
    granted_nodes: usize,
    may_grow: Box<dyn FnMut(usize) -> bool>,
    error: Option<Error>,
    /// The function of the C API that is running.
    pub c_function: Option<&'static str>,
}

impl Emitter {
    /// Starts a unit at its entry block.
    pub fn new(schema: Arc<Schema>) -> Emitter {
        let mut unit = Unit::new(schema);
        let entry = unit.graph.blocks.push(BlockData::default());
        unit.graph.layout.push(entry);
        Emitter {
            argument: unit.graph.add_param(entry, Type::Int),
            unit,
            block: Some(entry),
            site: Site::default(),
            granted_nodes: 0,
            may_grow: Box::new(|_| true),
            error: None,
            c_function: None,
        }
    }

    pub fn finish(mut self) -> Result<Unit, Error> {
        let graph = self.graph();
        if graph.blocks.keys().any(|block| graph.terminator(block).is_none()) {
            self.misuse("ret", "a path ends with no return, exit or jump; end it with `ret`");
        }
        self.error.map_or(Ok(self.unit), Err)
    }

    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    pub fn graph(&self) -> &Graph {
        &self.unit.graph
    }

    /// For what stands outside the current block: constants, block parameters and frame layouts.
    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.unit.graph
    }

    /// The host's kinds and their encoding.
    pub fn model(&self) -> &ValueModel {
        &self.unit.schema.values
    }

    pub fn argument(&self) -> Value {
        self.argument
    }

    pub fn site(&self) -> Site {
        self.site
    }

    pub fn set_site(&mut self, site: Site) {
        self.site = site;
    }

    pub fn declare_symbol(&mut self, name: String) -> Symbol {
        self.unit.symbols.push(name)
    }

    pub fn declare_function(&mut self, name: String) -> FunctionRef {
        self.unit.functions.push(name)
    }

    pub fn declare_template(&mut self, template: Template) -> TemplateRef {
        self.unit.templates.push(template)
    }

    /// The kinds that a value may have, or would have once boxed.
    pub fn kinds(&self, value: Value) -> KindSet {
        let boxed_as = |repr| self.model().first_with(repr).into_iter().collect();
        match self.graph()[value].ty {
            Type::Int => boxed_as(Repr::Int),
            Type::Float => boxed_as(Repr::Float),
            other => other.kinds(),
        }
    }

    /// A type that can hold each of `values`: their own if they agree, or else a guest type that
    /// holds them once they are boxed.
    pub fn common_type(&self, values: impl Iterator<Item = Value> + Clone) -> Type {
        let mut types = values.clone().map(|value| self.graph()[value].ty);
        let joined = types.next().and_then(|first| types.try_fold(first, Type::join));
        joined.unwrap_or_else(|| {
            Type::Guest(values.fold(KindSet::EMPTY, |kinds, value| kinds | self.kinds(value)))
        })
    }

    pub fn is_reachable(&self) -> bool {
        self.block.is_some()
    }

    pub fn current_block(&self) -> Option<Block> {
        self.block
    }

    pub fn switch_to(&mut self, block: Block) {
        self.block = Some(block);
    }

    /// Makes the path dead, and returns the block that it was in.
    pub fn leave_block(&mut self) -> Option<Block> {
        self.block.take()
    }

    pub fn new_block(&mut self, cold: bool) -> Block {
        let block = self.unit.graph.blocks.push(BlockData { cold, ..BlockData::default() });
        self.unit.graph.layout.push(block);
        block
    }

    pub fn is_cold(&self, block: Block) -> bool {
        self.graph().blocks[block].cold
    }

    /// Continues a block that was left without a terminator.
    ///
    /// If other blocks have been created since, it jumps on to a new one, so that the layout stays
    /// in the order in which code is emitted.
    pub fn resume(&mut self, block: Block) {
        self.switch_to(block);
        if self.graph().layout.last() != Some(&block) {
            let next = self.new_block(self.is_cold(block));
            self.emit(Node::jump(next));
            self.switch_to(next);
        }
    }

    /// Returns the value that the node folds to, or else appends the node to the current block.
    pub fn emit(&mut self, node: Node) -> Value {
        let (graph, mut node) = (&mut self.unit.graph, node.at(self.site));
        let Some(block) = self.block else { return graph.add(node) };
        match guard_outcome(graph, &node) {
            Some(true) => return node.args[node.args.len() - 1],
            Some(false) => {
                // The caller still needs a value of the guard's type, for its dead code.
                let unplaced = graph.add(node.clone());
                into_exit(&mut node);
                graph.append(block, node);
                self.block = None;
                return unplaced;
            }
            None => {}
        }
        if node.op.is(Traits::TERMINATOR) {
            self.block = None;
        }
        fold(graph, &mut node).unwrap_or_else(|| graph.append(block, node))
    }

    /// The number of nodes so far, which is also the number of the next value.
    pub fn size(&self) -> usize {
        self.graph().nodes.len()
    }

    pub fn ask_before_growing(&mut self, may_grow: Box<dyn FnMut(usize) -> bool>) {
        self.may_grow = may_grow;
    }

    /// Fails if the unit has become too large, or if memory for it is refused.
    pub fn check_size(&mut self) {
        if self.size() > MAX_NODES {
            self.fail(Error::TooLarge(MAX_NODES));
        } else if self.size() > self.granted_nodes && !self.has_failed() {
            let more = self.size() + NODES_PER_REQUEST - self.granted_nodes;
            self.granted_nodes += more;
            if !(self.may_grow)(more) {
                self.fail(Error::NoMemory);
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Gives the unit up, and makes the path dead.
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.block = None;
    }

    /// Fails because the host has used the builder's method `call` wrongly.
    pub fn misuse(&mut self, call: impl Display, problem: impl Into<String>) {
        self.misuse_at(self.site, call, problem);
    }

    pub fn misuse_at(&mut self, site: Site, call: impl Display, problem: impl Into<String>) {
        let (call, problem) = match self.c_function {
            Some(name) => (name.into(), with_c_names(&problem.into())),
            None => (call.to_string(), problem.into()),
        };
        let function = self.unit.name_of(site.function).into();
        self.fail(Error::Misuse { call, function, pc: site.pc, problem });
    }
}

/// Gives each method in backticks the prefix that it has in C.
fn with_c_names(problem: &str) -> String {
    let separators = ["", "`jitd_"].into_iter().chain(["`", "`jitd_"].into_iter().cycle());
    separators.zip(problem.split('`')).flat_map(|(separator, part)| [separator, part]).collect()
}
