//! Makes a random case from a seed.
//!
//! The unit passes the verifier, ends, and keeps the host's promises, all by construction.
//! Addresses never mix with data, so a seed means the same wherever memory lies. The graph is
//! written directly, since the builder would fold away much of what the passes should meet.

mod calls;
mod constants;
mod control;
mod declarations;
mod guards;
mod guests;
mod host_ops;
mod memory;
mod objects;
mod ranges;
mod scalars;

use crate::{Case, Run};
use declarations::Declarations;
use fastrand::Rng;
use jitd_compiler::ir::*;
use jitd_compiler::skipped::{BUILD_STEPS, Skipped, optional_passes};

/// Adds a few nodes or a whole construct, and leaves the current block open.
type Recipe = fn(&mut Generator);

/// The recipes, each with its relative frequency.
const RECIPES: &[(u32, Recipe)] = &[
    (14, Generator::integer_op),
    (8, Generator::float_op),
    (3, Generator::division),
    (4, |generator| _ = generator.new_condition()),
    (4, Generator::select),
    (1, Generator::stack_check),
    (5, Generator::new_box),
    (6, Generator::unbox),
    (1, Generator::pack),
    (12, Generator::load),
    (10, Generator::store),
    (3, Generator::reload),
    (1, Generator::raise_pressure),
    (6, Generator::call),
    (1, Generator::commit),
    (2, Generator::host_op),
    (2, Generator::initialize),
    (3, Generator::virtual_objects),
    (3, Generator::guard),
    (4, Generator::guard_kind),
    (1, Generator::guard_tag),
    (2, Generator::pause),
    (2, Generator::patchpoint),
    (4, Generator::if_else),
    (3, Generator::tested_merge),
    (3, Generator::related_comparisons),
    (2, Generator::update_in_place),
    (3, Generator::change_count),
    (3, Generator::leave_early),
    (1, Generator::breakable),
    (3, Generator::counted_loop),
    (1, Generator::repeat_early),
];
const RUNS: usize = 3;

/// The values that dominate the current place, by type.
#[derive(Clone, Default)]
struct Scope {
    ints: Vec<Value>,
    floats: Vec<Value>,
    bools: Vec<Value>,
    guests: Vec<Value>,
    places: Vec<memory::Place>,
    /// Calls, to be made again with the same arguments.
    calls: Vec<Node>,
    /// The names of virtual objects.
    objects: Vec<Value>,
    /// Frame states, each of which can serve as a caller's.
    states: Vec<Value>,
    /// The latest state, unless a visible effect may lie between it and here.
    resumable: Option<Value>,
}

struct Generator {
    rng: Rng,
    declared: Declarations,
    unit: Unit,
    /// The weight of each recipe. Some are off in each unit, so that the others meet more often.
    weights: Vec<u32>,
    /// How many more recipes may be picked.
    budget: u32,
    block: Block,
    scope: Scope,
    /// The constructs around the current place, innermost last.
    labels: Vec<control::Label>,
    loops: Vec<control::Loop>,
    /// How many places have been initialized.
    initialized: usize,
    /// The place that will be loaded again after the current construct, and as what.
    watched: Option<(memory::Place, Type)>,
}

pub fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (declared, mut unit) = declarations::declare(&mut rng);
    let weights = RECIPES.iter().map(|(weight, _)| weight * [0, 1, 1, 3][rng.usize(..4)]).collect();
    let budget = if rng.u8(..64) == 0 { rng.u32(40..150) } else { rng.u32(2..20) };
    let block = unit.graph.blocks.push(BlockData::default());
    let (scope, labels, loops, watched) = Default::default();
    let mut generator = Generator {
        rng,
        declared,
        unit,
        weights,
        budget,
        block,
        scope,
        labels,
        loops,
        watched,
        initialized: 0,
    };
    generator.start(block);
    let argument = generator.unit.graph.add_param(block, Type::Int);
    generator.offer(argument);
    generator.statements(budget);
    generator.finish();
    let runs = (0..RUNS).map(|_| Run { input: generator.input(), expected: None }).collect();
    Case { skipped: skipped_passes(&mut generator.rng), unit: generator.unit, runs }
}

/// The passes to skip, which is mostly none. Skipping some has the later passes and the back end
/// meet nodes that are usually gone by then.
fn skipped_passes(rng: &mut Rng) -> Skipped {
    let (mut skipped, skips_any) = (Skipped::default(), rng.u8(..6) == 0);
    for pass in optional_passes().filter(|pass| !BUILD_STEPS.contains(pass)) {
        if skips_any && rng.bool() {
            skipped.insert(pass).expect("the pass is optional");
        }
    }
    skipped
}

impl Generator {
    fn statements(&mut self, count: u32) {
        let total: u32 = self.weights.iter().sum();
        for _ in 0..count {
            if self.budget == 0 || total == 0 {
                return;
            }
            self.budget -= 1;
            let (mut ticket, mut index) = (self.rng.u32(..total), 0);
            while ticket >= self.weights[index] {
                ticket -= self.weights[index];
                index += 1;
            }
            RECIPES[index].1(self);
        }
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn any<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Picks from a part of the scope, with a liking for what came last.
    fn recall<T: Clone>(&mut self, part: fn(&Scope) -> &Vec<T>) -> Option<T> {
        let count = part(&self.scope).len();
        let first = if self.rng.bool() { count.saturating_sub(3) } else { 0 };
        let index = self.rng.choice(first..count)?;
        Some(part(&self.scope)[index].clone())
    }

    fn site(&mut self) -> Site {
        let function = FunctionRef::from_u32(self.rng.u32(..self.unit.functions.len() as u32));
        Site { function, pc: self.rng.u32(..100) }
    }

    fn add(&mut self, op: Op, ty: Type, imm: Imm, args: &[Value]) -> Value {
        self.unit.graph.append(self.block, Node::new(op, ty, imm, args))
    }

    fn plain(&mut self, op: Op, args: &[Value]) -> Value {
        self.unit.graph.append(self.block, Node::plain(op, args))
    }

    fn with_int(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.unit.graph.int(right);
        self.plain(op, &[left, right])
    }

    fn ty(&self, value: Value) -> Type {
        self.unit.graph[value].ty
    }

    /// Lets later recipes use the value as data.
    fn offer(&mut self, value: Value) {
        match self.ty(value) {
            Type::Int => self.scope.ints.push(value),
            Type::Float => self.scope.floats.push(value),
            Type::Bool => self.scope.bools.push(value),
            Type::Guest(_) => self.scope.guests.push(value),
            _ => {}
        }
    }

    /// A value that fits `ty`, from the scope or newly made.
    fn value(&mut self, ty: Type) -> Value {
        match ty {
            Type::Float => self.float(),
            Type::Bool => self.condition(),
            Type::Guest(kinds) => self.guest_within(kinds),
            _ => self.int(),
        }
    }

    fn any_type(&mut self) -> Type {
        let (all, some) = (self.model().all(), self.some_kinds());
        let guest = Type::Guest(if self.one_in(3) { some } else { all });
        self.any(&[Type::Int, Type::Int, Type::Float, Type::Bool, guest, guest])
    }

    fn model(&self) -> &ValueModel {
        &self.unit.schema.values
    }
}
