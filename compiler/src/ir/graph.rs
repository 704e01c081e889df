//! Nodes, blocks and their layout.
//!
//! Two invariants keep the passes simple. Only `jump` carries arguments, and each target of a
//! `branch` has no other predecessor, so there are no critical edges. And the layout is a reverse
//! postorder: an edge goes backwards only to a loop header that dominates it.

use super::*;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

/// What an op yields: an integer, a float, a condition or a guest value. It belongs to one unit,
/// and can be used only on paths that have passed the place where it was made.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FrameId(u32);
entity_impl!(FrameId, "frame");

/// The part of a node that is known at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Imm {
    None,
    Int(i64),
    /// As bits, so that `0.0` and `-0.0` differ.
    Float(u64),
    Symbol(Symbol),
    Kind(Kind),
    Kinds(KindSet),
    Access(Access),
    Callee(Callee),
    HostOp(TemplateRef, Callee),
    Frame(FrameId),
    /// The reason, and for a kind guard the kinds that pass.
    Exit(Reason, KindSet),
    Target(Block),
    /// Where a branch goes if its condition holds, and if not.
    Targets([Block; 2]),
}

impl Imm {
    pub fn kind(self) -> ImmKind {
        match self {
            Imm::None => ImmKind::None,
            Imm::Int(_) => ImmKind::Int,
            Imm::Float(_) => ImmKind::Float,
            Imm::Symbol(_) => ImmKind::Symbol,
            Imm::Kind(_) => ImmKind::Kind,
            Imm::Kinds(_) => ImmKind::Kinds,
            Imm::Access(_) => ImmKind::Access,
            Imm::Callee(_) => ImmKind::Callee,
            Imm::HostOp(..) => ImmKind::HostOp,
            Imm::Frame(_) => ImmKind::Frame,
            Imm::Exit(..) => ImmKind::Exit,
            Imm::Target(_) => ImmKind::Target,
            Imm::Targets(_) => ImmKind::Targets,
        }
    }

    /// The effects of a call or a host op.
    pub fn callee(self) -> Option<Callee> {
        if let Imm::Callee(callee) | Imm::HostOp(_, callee) = self { Some(callee) } else { None }
    }

    /// The kinds that a test, a narrowing or a guard is about.
    pub fn kinds(self) -> KindSet {
        match self {
            Imm::Kind(kind) => kind.into(),
            Imm::Kinds(kinds) | Imm::Exit(_, kinds) => kinds,
            _ => KindSet::EMPTY,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub imm: Imm,
    pub args: SmallVec<[Value; 4]>,
    /// The bytecode instruction that the node came from. A failing guard is attributed to it.
    pub site: Site,
}

impl Clone for Node {
    #[inline]
    fn clone(&self) -> Node {
        Node { args: copy_operands(&self.args), ..*self }
    }
}

/// `SmallVec`'s own ways call `memcpy` or go item by item, which for so few takes several times as long.
#[inline(always)]
pub(crate) fn copy_operands(operands: &[Value]) -> SmallVec<[Value; 4]> {
    let filled = match *operands {
        [] => return SmallVec::new(),
        [a] => [a; 4],
        [a, b] => [a, b, b, b],
        [a, b, c] => [a, b, c, c],
        _ => return SmallVec::from_slice(operands),
    };
    SmallVec::from_buf_and_len(filled, operands.len())
}

impl Node {
    #[inline]
    pub fn new(op: Op, ty: Type, imm: Imm, args: &[Value]) -> Node {
        Node { op, ty, imm, args: copy_operands(args), site: Site::default() }
    }

    /// A node with no immediate, whose type the op table gives.
    pub fn plain(op: Op, args: &[Value]) -> Node {
        let ty = match op.result() {
            Operand::Bool => Type::Bool,
            Operand::Int => Type::Int,
            Operand::Float => Type::Float,
            _ => Type::Void,
        };
        Node::new(op, ty, Imm::None, args)
    }

    pub(crate) fn jump(target: Block) -> Node {
        Node::new(Op::Jump, Type::Void, Imm::Target(target), &[])
    }

    pub fn at(self, site: Site) -> Node {
        Node { site, ..self }
    }

    pub(crate) fn is_removable(&self) -> bool {
        self.imm.callee().map_or(self.op.is(Traits::REMOVABLE), Callee::only_reads)
    }
}

/// What a `state` node says besides its values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FrameLayout {
    /// Where the innermost frame resumes; for an outer frame, the call that it waits on.
    pub site: Site,
    /// The frame's slot 0, counted from the outermost frame's.
    pub base: Slot,
    /// Whatever else the host needs to rebuild the frame.
    pub note: u32,
    /// The slot of each operand, counted from `base`.
    pub slots: Vec<Slot>,
}

/// A `state` node's operands, taken apart.
pub struct StateParts<'a> {
    pub layout: &'a FrameLayout,
    pub slots: &'a [Value],
    pub caller: Option<Value>,
    pub objects: &'a [Value],
}

/// Most blocks are only a test, a call or a jump.
pub type BlockNodes = SmallVec<[Value; 6]>;

#[derive(Clone, Debug, Default, Hash)]
pub struct BlockData {
    pub params: Vec<Value>,
    /// Ends with the terminator.
    pub nodes: BlockNodes,
    /// Whether it rarely runs. Cold blocks are emitted after the hot ones.
    pub cold: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub frames: PrimaryMap<FrameId, FrameLayout>,
    /// The blocks in use, entry first. The entry's one parameter is the unit's argument.
    pub layout: Vec<Block>,
    constants: FxHashMap<(Op, Imm, Option<Value>), Value>,
}

impl Graph {
    /// Makes room for a unit of the usual size, since growing to that would copy it twice over.
    pub(crate) fn reserve_usual(&mut self) {
        self.nodes.reserve(1_500);
        self.blocks.reserve(256);
        self.frames.reserve(128);
        self.constants.reserve(200);
    }

    /// A side table that has room for each node so far. One that starts empty would grow at
    /// nearly every write.
    pub(crate) fn value_table<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        let mut table = SecondaryMap::new();
        table.resize(self.nodes.len());
        table
    }

    /// Like [`Graph::value_table`], for blocks.
    pub(crate) fn block_table<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        let mut table = SecondaryMap::new();
        table.resize(self.blocks.len());
        table
    }

    /// Adds a node, without placing it in a block. Equal constants are one node.
    pub fn add(&mut self, node: Node) -> Value {
        if !self.would_be_constant(&node) {
            return self.nodes.push(node);
        }
        let key = (node.op, node.imm, node.args.first().copied());
        *self.constants.entry(key).or_insert_with(|| self.nodes.push(node.at(Site::default())))
    }

    /// Adds a node and, unless it is a constant, places it at the end of `block`.
    pub fn append(&mut self, block: Block, node: Node) -> Value {
        if self.would_be_constant(&node) {
            return self.add(node);
        }
        let value = self.nodes.push(node);
        self.blocks[block].nodes.push(value);
        value
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.nodes.push(Node::new(Op::Param, ty, Imm::None, &[]));
        self.blocks[block].params.push(param);
        param
    }

    pub(crate) fn would_be_constant(&self, node: &Node) -> bool {
        node.op.is(Traits::CONSTANT)
            || node.op == Op::Box && node.args.iter().all(|&arg| self[arg].op.is(Traits::CONSTANT))
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.would_be_constant(&self[value])
    }

    pub fn int(&mut self, number: i64) -> Value {
        self.add(Node::new(Op::Iconst, Type::Int, Imm::Int(number), &[]))
    }

    pub fn float(&mut self, number: f64) -> Value {
        self.add(Node::new(Op::Fconst, Type::Float, Imm::Float(number.to_bits()), &[]))
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.add(Node::new(Op::Bconst, Type::Bool, Imm::Int(truth.into()), &[]))
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        self.add(Node::new(Op::Symbol, Type::Int, Imm::Symbol(symbol), &[]))
    }

    pub fn as_int(&self, value: Value) -> Option<i64> {
        match (self[value].op, self[value].imm) {
            (Op::Iconst, Imm::Int(number)) => Some(number),
            _ => None,
        }
    }

    pub fn as_float(&self, value: Value) -> Option<f64> {
        match self[value].imm {
            Imm::Float(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn as_bool(&self, value: Value) -> Option<bool> {
        (self[value].op == Op::Bconst).then(|| self[value].imm != Imm::Int(0))
    }

    /// The value, then each less refined form of it.
    pub fn refinements(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(value), |&value| {
            self[value].args.last().copied().filter(|_| self[value].op.is(Traits::REFINES))
        })
    }

    /// The value as it was before any guard or branch refined it.
    pub fn unrefined(&self, value: Value) -> Value {
        self.refinements(value).last().unwrap_or(value)
    }

    /// Takes a state apart: its layout, the values of its slots, its caller's state, and the
    /// descriptions of virtual objects.
    pub fn state(&self, state: Value) -> Option<StateParts<'_>> {
        let Node { imm: Imm::Frame(frame), args, .. } = &self[state] else { return None };
        let layout = &self.frames[*frame];
        let (slots, rest) = args.split_at_checked(layout.slots.len())?;
        let caller = rest.first().copied().filter(|&first| self[first].op == Op::State);
        Some(StateParts { layout, slots, caller, objects: &rest[usize::from(caller.is_some())..] })
    }

    /// A state and those of its callers, innermost first.
    pub fn state_chain(&self, state: Value) -> impl Iterator<Item = StateParts<'_>> {
        std::iter::successors(self.state(state), |inner| self.state(inner.caller?))
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Option<Value> {
        self.blocks[block]
            .nodes
            .last()
            .copied()
            .filter(|&last| self[last].op.is(Traits::TERMINATOR))
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        match self.blocks[block].nodes.last().map(|&last| &self[last].imm) {
            Some(Imm::Target(target)) => std::slice::from_ref(target),
            Some(Imm::Targets(targets)) => targets,
            _ => &[],
        }
    }

    pub(crate) fn drop_unreached_blocks(&mut self) {
        let mut is_reached = self.block_table();
        is_reached[self.layout[0]] = true;
        for &block in &self.layout {
            if is_reached[block] {
                self.successors(block).iter().for_each(|&next| is_reached[next] = true);
            }
        }
        self.layout.retain(|&block| is_reached[block]);
    }

    /// Every node that stands in a block, in layout order.
    pub fn placed(&self) -> impl DoubleEndedIterator<Item = Value> {
        self.layout.iter().flat_map(|&block| &self.blocks[block].nodes).copied()
    }
}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The constants are only an index of the nodes.
        let Graph { nodes, blocks, frames, layout, constants: _ } = self;
        (nodes, blocks, frames, layout).hash(state);
    }
}

impl Index<Value> for Graph {
    type Output = Node;
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Graph {
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}
