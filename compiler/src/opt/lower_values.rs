//! Lowers operations on guest values to operations on the words of the host's encoding.
//!
//! The passes before this one reason about kinds, whatever the encoding, and the back end knows
//! only integers and floats. Here each guest value is split into its words, in parameters, loads,
//! stores and calls, and each kind test becomes a test of a tag. The words are at once wrapped in a
//! `box` or a `pack`, from which the next user takes them again, and which tells an exit how to
//! rebuild the value.
//!
//! Invariants:
//! - Afterwards only frame states use guest values, and each is a `box`, a `pack` or a `virtual`.
//! - No later pass moves a node, so the refinements that held nodes below their tests are dropped.

use super::substitution::Substitution;
use super::value_encoding::{Encoder, Words};
use crate::ir::*;
use cranelift_entity::EntitySet;

struct Lowering<'a> {
    encoder: Encoder<'a>,
    substitution: Substitution,
    /// Loads whose payload is best put straight into a float register.
    used_as_float: EntitySet<Value>,
}

pub(super) fn run(unit: &mut Unit) {
    let (graph, model) = (&mut unit.graph, &unit.schema.values);
    let mut used_as_float = EntitySet::new();
    for value in graph.placed() {
        if model.payload_type(graph[value].ty.kinds()) == Some(Type::Float)
            && graph[value].op != Op::Narrow
        {
            used_as_float.insert(graph.unrefined(value));
        }
    }
    let layout = graph.layout.clone();
    let (substitution, mut bodies) = (Substitution::new(graph), graph.block_table::<BlockNodes>());
    graph.nodes.reserve(graph.nodes.len() / 2);
    let encoder = Encoder { graph, model, block: layout[0], site: Site::default() };
    let mut lowering = Lowering { encoder, substitution, used_as_float };
    for &block in &layout {
        let nodes = &mut lowering.encoder.graph.blocks[block].nodes;
        bodies[block] =
            std::mem::replace(nodes, BlockNodes::with_capacity(nodes.len() + nodes.len() / 2));
        lowering.split_params(block);
    }
    for block in layout {
        lowering.encoder.block = block;
        for &value in &bodies[block] {
            lowering.visit(value);
        }
    }
}

impl Lowering<'_> {
    fn split_params(&mut self, block: Block) {
        let encoder = &mut self.encoder;
        encoder.block = block;
        for param in std::mem::take(&mut encoder.graph.blocks[block].params) {
            let Type::Guest(kinds) = encoder.graph[param].ty else {
                encoder.graph.blocks[block].params.push(param);
                continue;
            };
            let words: Words = (0..encoder.word_count())
                .map(|_| encoder.graph.add_param(block, Type::Int))
                .collect();
            self.substitution.replace(param, encoder.assemble(&words, kinds));
        }
    }

    fn visit(&mut self, value: Value) {
        let (graph, block) = (&mut *self.encoder.graph, self.encoder.block);
        self.substitution.apply_to(&mut graph[value]);
        if can_stay(graph, &graph[value]) {
            return graph.blocks[block].nodes.push(value);
        }
        let node = self.encoder.graph[value].clone();
        self.encoder.site = node.site;
        let lowered = self.lower(value, node);
        self.substitution.replace(value, lowered);
    }

    /// Emits the lowered form of a node, and returns the value that replaces it.
    fn lower(&mut self, value: Value, mut node: Node) -> Value {
        let encoder = &mut self.encoder;
        let Some(&last) = node.args.last() else { return encoder.emit(node) };
        let possible = encoder.graph[last].ty.kinds();
        match (node.op, node.imm) {
            (Op::Pin, _) => last,
            (Op::GuardValue, imm) => {
                encoder.emit(Node::new(Op::Guard, Type::Void, imm, &node.args[..2]));
                last
            }
            (Op::Narrow, imm) => self.narrow(last, possible & imm.kinds()),
            (Op::GuardKind, imm) => {
                let tag = encoder.tag(last);
                let passes = encoder.test_tag(tag, possible, imm.kinds());
                encoder.emit(Node::new(
                    Op::GuardTag,
                    Type::Void,
                    imm,
                    &[node.args[0], passes, tag],
                ));
                self.narrow(last, possible & imm.kinds())
            }
            (Op::IsKind, imm) => {
                let tag = encoder.tag(last);
                encoder.test_tag(tag, possible, imm.kinds())
            }
            (Op::Unbox, _) => self.unbox(last, node.ty),
            (Op::Select, _) if node.ty.is_guest() => {
                let arms = encoder.words(node.args[1]).into_iter().zip(encoder.words(last));
                let select = |(yes, no)| {
                    Node::new(Op::Select, Type::Int, Imm::None, &[node.args[0], yes, no])
                };
                let words: Words = arms.map(|arms| encoder.emit(select(arms))).collect();
                encoder.assemble(&words, node.ty.kinds())
            }
            (Op::Load, Imm::Access(access)) if node.ty.is_guest() => {
                self.load(last, access, node.ty.kinds(), self.used_as_float.contains(value))
            }
            (Op::Store | Op::Initialize, Imm::Access(access))
                if encoder.graph[last].ty.is_guest() =>
            {
                self.store(node.op, node.args[0], access, last);
                value
            }
            (Op::Call | Op::Jump, _) => {
                for arg in std::mem::take(&mut node.args) {
                    match encoder.graph[arg].ty {
                        Type::Guest(_) => node.args.extend(encoder.words(arg)),
                        _ => node.args.push(arg),
                    }
                }
                encoder.emit(node)
            }
            _ => encoder.emit(node),
        }
    }

    fn narrow(&mut self, value: Value, kinds: KindSet) -> Value {
        if self.encoder.graph[value].op == Op::Box {
            return value;
        }
        let words = self.encoder.words(value);
        self.encoder.assemble(&words, kinds)
    }

    fn unbox(&mut self, value: Value, ty: Type) -> Value {
        let encoder = &mut self.encoder;
        let folded =
            super::fold::fold(encoder.graph, &mut Node::new(Op::Unbox, ty, Imm::None, &[value]));
        folded.unwrap_or_else(|| {
            let mut reprs =
                encoder.graph[value].ty.kinds().iter().map(|kind| encoder.model.info(kind).repr);
            // If no kind has such a payload, the code is unreachable and any representation will
            // do.
            let any = if ty == Type::Float { Repr::Float } else { Repr::Int };
            let repr = reprs.find(|repr| repr.unboxed() == ty).unwrap_or(any);
            let word = encoder.words(value)[0];
            encoder.decode_payload(word, repr).unwrap_or(word)
        })
    }

    fn load(&mut self, address: Value, access: Access, kinds: KindSet, as_float: bool) -> Value {
        let encoder = &mut self.encoder;
        let is_pair = encoder.model.encoding == Encoding::Pair;
        let load = |ty, access| Node::new(Op::Load, ty, Imm::Access(access), &[address]);
        let mut words = Words::new();
        if is_pair && as_float {
            let number = encoder.emit(load(Type::Float, access));
            words.push(encoder.op(Op::BitsOf, &[number]));
        } else {
            words.push(encoder.emit(load(Type::Int, access)));
        }
        if is_pair {
            words.push(encoder.emit(load(Type::Int, tag_beside(access))));
        }
        encoder.assemble(&words, kinds)
    }

    fn store(&mut self, op: Op, address: Value, access: Access, value: Value) {
        let encoder = &mut self.encoder;
        let store = |access, word| Node::new(op, Type::Void, Imm::Access(access), &[address, word]);
        let words = encoder.words(value);
        let payload = encoder.model.payload_type(encoder.graph[value].ty.kinds());
        // The tag goes first, while `simplify` may still know that the place has it already.
        if let Some(&tag) = words.get(1) {
            encoder.emit(store(tag_beside(access), tag));
        }
        if words.len() == 1 || payload != Some(Type::Void) {
            encoder.emit(store(access, words[0]));
        }
    }
}

/// Whether the node needs neither lowering nor folding.
fn can_stay(graph: &Graph, node: &Node) -> bool {
    match node.op {
        Op::State | Op::Object | Op::Patchpoint | Op::Exit | Op::CountUp | Op::CountDown => true,
        Op::Store | Op::Initialize | Op::Jump => {
            node.args.iter().all(|&arg| !graph[arg].ty.is_guest())
        }
        _ => false,
    }
}

/// The place of the tag byte, in the pair encoding.
fn tag_beside(payload: Access) -> Access {
    Access { width: Width::U8, ..payload.plus(Encoding::PAIR_TAG_OFFSET) }
}
