//! The reference for what a unit means, at any point of the pipeline.
//!
//! It takes a unit that passes the verifier. What the verifier cannot see, because the host answers
//! for it, is checked as the unit runs, and a broken promise is reported as [`Undefined`].

mod aliasing;
mod arithmetic;
mod effects;
mod exits;
mod host_ops;

use crate::Observation;
use crate::world::encoding::{decode, fitted, kind_of_tag};
use crate::world::{self, Input, LEFT, World};
use Datum::{Bool, Float, Guest, Int, Nothing};
use aliasing::Aliasing;
use cranelift_entity::SecondaryMap;
use jitd_agent::GuestValue;
use jitd_compiler::ir::*;

/// The most blocks that one run may enter.
const FUEL: usize = 100_000;

/// Why a run has no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    #[error("a divisor is zero")]
    ZeroDivisor,
    #[error("a division overflows")]
    Overflow,
    #[error("an address is neither in memory nor that of a routine")]
    BadAddress,
    #[error("accesses in different classes or under different keys overlap")]
    Overlap,
    #[error("immutable memory changes")]
    ImmutableChanged,
    #[error("a payload does not fit its encoding, or words encode no value")]
    BadValue,
    #[error("a value has a kind outside its type")]
    WrongKind,
    #[error("a call does not declare its routine as it is")]
    WrongCallee,
    #[error("a place is initialized after it has been read or written")]
    NotNew,
    #[error("a template does more than its host op declares")]
    WrongTemplate,
    #[error("an object has another number of fields than its shape")]
    WrongShape,
    #[error("an exit has a reason that is the agent's own")]
    AgentsReason,
    #[error("the unit runs through more than {FUEL} blocks")]
    Endless,
    #[error("the result depends on an address, or on a payload that a kind does not have")]
    Unspecified,
    #[error("the interpreter has no rule for `{0}` with these operands")]
    Op(Op),
}

/// The numbers that a unit can see, but that its result must not depend on.
#[derive(Clone, Copy)]
pub struct Placement {
    memory: u64,
    routines: u64,
    stack: u64,
    junk: u64,
}

impl Placement {
    pub const USUAL: Placement =
        Placement { memory: 0x1000_0000, routines: 0x2000_0000, stack: 0x3000_0000, junk: 0 };
    pub const OTHER: Placement = Placement {
        memory: 0x7EDC_AFFF_FFF0,
        routines: 0x5ABC_DFFF_FFF0,
        stack: 0x7FFF_CFFF_FFF0,
        junk: 0xBAD0_BAD0_BAD0_BAD1,
    };
}

#[derive(Clone, Copy, Default)]
enum Datum {
    /// Also a state or a virtual object, whose operands are read when an exit needs them.
    #[default]
    Nothing,
    Bool(bool),
    Int(u64),
    /// As bits.
    Float(u64),
    Guest(GuestValue),
}

enum Step {
    Yield(Datum),
    Goto(Block),
    Finish(u64),
}

struct Interpreter<'a> {
    unit: &'a Unit,
    /// The unit's, or that of the template that is running.
    graph: &'a Graph,
    model: &'a ValueModel,
    placement: Placement,
    addresses: Vec<u64>,
    world: World,
    aliasing: Aliasing,
    values: SecondaryMap<Value, Datum>,
    fuel: usize,
    /// How many more guards are tested before one is made to fail.
    guards_left: usize,
    executed: &'a mut dyn FnMut(Op),
}

/// Runs the unit, and tells `executed` of each node that it runs or reads.
pub fn interpret(
    unit: &Unit,
    input: &Input,
    placement: Placement,
    executed: impl FnMut(Op),
) -> Result<Observation, Undefined> {
    run_unit(unit, input, placement, usize::MAX, executed)
}

/// The runs that are made to exit early: at the first guard that they meet, at the second, and so
/// on.
pub(crate) fn early_exits(unit: &Unit, input: &Input) -> impl Iterator<Item = Observation> {
    let runs =
        (0..).map_while(|guards| run_unit(unit, input, Placement::USUAL, guards, |_| {}).ok());
    runs.take_while(|run| run.exit_reason() == Some(Reason::ForcedInvalidation))
}

fn run_unit(
    unit: &Unit,
    input: &Input,
    placement: Placement,
    guards_left: usize,
    mut executed: impl FnMut(Op),
) -> Result<Observation, Undefined> {
    let (graph, mut world) = (&unit.graph, World::new(unit));
    world.start(input);
    let mut interpreter = Interpreter {
        unit,
        graph,
        model: &unit.schema.values,
        placement,
        addresses: world::addresses(&world.bindings, placement.memory, placement.routines),
        world,
        aliasing: Aliasing::new(&unit.schema),
        values: SecondaryMap::with_capacity(graph.nodes.len()),
        fuel: FUEL,
        guards_left,
        executed: &mut executed,
    };
    let result = interpreter.run(vec![Int(input.argument)])?;
    Ok(interpreter.world.finish(result))
}

impl Interpreter<'_> {
    /// Runs the current graph from its entry, which takes `operands`.
    fn run(&mut self, mut operands: Vec<Datum>) -> Result<u64, Undefined> {
        let (graph, mut block) = (self.graph, self.graph.layout[0]);
        loop {
            self.fuel = self.fuel.checked_sub(1).ok_or(Undefined::Endless)?;
            let data = &graph.blocks[block];
            for (&param, &argument) in data.params.iter().zip(&operands) {
                self.define(param, argument)?;
            }
            for &value in &data.nodes {
                operands.clear();
                for &arg in &graph[value].args {
                    operands.push(self.get(arg)?);
                    (self.executed)(graph[arg].op);
                }
                (self.executed)(graph[value].op);
                match self.step(&graph[value], &operands)? {
                    Step::Yield(result) => self.define(value, result)?,
                    Step::Goto(target) => block = target,
                    Step::Finish(result) => return Ok(result),
                }
            }
        }
    }

    fn define(&mut self, value: Value, datum: Datum) -> Result<(), Undefined> {
        if matches!(datum, Guest(guest) if !self.graph[value].ty.kinds().contains(guest.kind)) {
            return Err(Undefined::WrongKind);
        }
        self.values[value] = datum;
        Ok(())
    }

    fn get(&self, value: Value) -> Result<Datum, Undefined> {
        let node = &self.graph[value];
        Ok(match (node.op, node.imm) {
            _ if !self.graph.is_constant(value) => self.values[value],
            (Op::Iconst, Imm::Int(number)) => Int(number as u64),
            (Op::Bconst, Imm::Int(truth)) => Bool(truth != 0),
            (Op::Fconst, Imm::Float(bits)) => Float(bits),
            (Op::Symbol, Imm::Symbol(symbol)) => Int(self.addresses[symbol.as_u32() as usize]),
            (Op::Context, _) => Int(self.placement.memory),
            (Op::StackPointer, _) => Int(self.placement.stack),
            (Op::Box, Imm::Kind(kind)) => {
                self.boxed(kind, node.args.first().map(|&arg| self.get(arg)).transpose()?)?
            }
            (op, _) => return Err(Undefined::Op(op)),
        })
    }

    fn boxed(&self, kind: Kind, payload: Option<Datum>) -> Result<Datum, Undefined> {
        let bits = if let Some(Int(bits) | Float(bits)) = payload { bits } else { 0 };
        let value = fitted(self.model, kind, bits);
        if value.payload == bits { Ok(Guest(value)) } else { Err(Undefined::BadValue) }
    }

    fn packed(&self, words: [u64; 2]) -> Result<Datum, Undefined> {
        decode(self.model, words).map(Guest).ok_or(Undefined::BadValue)
    }

    fn step(&mut self, node: &Node, operands: &[Datum]) -> Result<Step, Undefined> {
        if node.op.is(Traits::GUARD) {
            return self.guard(node, &operands[1..]);
        }
        Ok(Step::Yield(match (node.op, node.imm, operands) {
            (Op::Box, Imm::Kind(kind), payload) => self.boxed(kind, payload.first().copied())?,
            (Op::Pack, _, &[Int(word)]) => self.packed([word, 0])?,
            (Op::Pack, _, &[Int(payload), Int(tag)]) => self.packed([payload, tag])?,
            (Op::Unbox, _, &[Guest(value)]) if node.ty == Type::Float => Float(value.payload),
            (Op::Unbox, _, &[Guest(value)]) => Int(value.payload),
            (Op::IsKind, Imm::Kinds(kinds), &[Guest(value)]) => Bool(kinds.contains(value.kind)),
            (Op::Narrow, Imm::Kinds(kinds), &[Guest(value)]) if !kinds.contains(value.kind) => {
                return Err(Undefined::WrongKind);
            }
            (Op::Narrow | Op::Pin, _, &[operand]) => operand,

            (Op::Load, Imm::Access(access), &[Int(address)]) => {
                self.load(address, access, node.ty)?
            }
            (Op::Store | Op::Initialize, Imm::Access(access), &[Int(address), new]) => {
                self.store(node.op, address, access, new).map(|()| Nothing)?
            }
            (Op::CountUp | Op::CountDown, Imm::Access(access), &[Int(address)]) => {
                let changed = match self.load(address, access, Type::Int)? {
                    Int(count) if count >> 31 != 0 => count,
                    Int(count) if node.op == Op::CountUp => count + 1,
                    Int(count) => count.wrapping_sub(1),
                    _ => unreachable!("an integer was loaded"),
                };
                self.store(Op::Store, address, access, Int(changed)).map(|()| Nothing)?
            }
            (Op::HostOp, Imm::HostOp(template, callee), args) => {
                self.host_op(template, callee, args)?
            }
            (Op::Call, Imm::Callee(callee), &[Int(target), ref args @ ..]) => {
                self.call(callee, target, args)?
            }
            (Op::Commit | Op::State | Op::Virtual | Op::Object, ..) => Nothing,

            (Op::Jump, Imm::Target(target), _) => return Ok(Step::Goto(target)),
            (Op::Branch, Imm::Targets([yes, no]), &[Bool(truth)]) => {
                return Ok(Step::Goto(if truth { yes } else { no }));
            }
            (Op::Return, _, &[Int(result)]) => return Ok(Step::Finish(result)),
            (Op::TailCall, _, &[Int(target), argument]) => {
                let callee = Callee::new(Type::Int).by(Convention::Compiled);
                let result = self.call(callee, target, &[argument])?;
                return self.step(&Node::plain(Op::Return, &[]), &[result]);
            }
            (op, ..) => arithmetic::evaluate(op, operands)?,
        }))
    }

    /// `operands` are those after the state.
    fn guard(&mut self, node: &Node, operands: &[Datum]) -> Result<Step, Undefined> {
        let Some(guards_left) = self.guards_left.checked_sub(1) else {
            return self.leave(node, Reason::ForcedInvalidation, None).map(|_| Step::Finish(LEFT));
        };
        self.guards_left = guards_left;
        let (passes, guilty) = match (node.op, operands) {
            (Op::Guard | Op::GuardValue, &[Bool(holds), ..]) => (holds, None),
            (Op::GuardKind, &[Guest(value)]) => {
                (node.imm.kinds().contains(value.kind), Some(value.kind))
            }
            (Op::GuardTag, &[Bool(holds), Int(tag)]) => (holds, kind_of_tag(self.model, tag)),
            (Op::Pause, &[Bool(is_due)]) => (!is_due, None),
            (Op::Patchpoint, []) => (!self.world.is_invalidated, None),
            (Op::Exit, []) => (false, None),
            (op, _) => return Err(Undefined::Op(op)),
        };
        Ok(match passes || self.exit(node, guilty)? {
            true if node.op.is(Traits::REFINES) => Step::Yield(operands[operands.len() - 1]),
            true => Step::Yield(Nothing),
            false => Step::Finish(LEFT),
        })
    }
}
