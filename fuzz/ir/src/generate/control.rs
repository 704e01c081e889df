//! Branches, joins and loops.
//!
//! Blocks are laid out as they are started, which makes a reverse postorder. Every back edge counts
//! its loop's counter down, so every run ends.

use super::{Generator, Scope};
use jitd_compiler::ir::*;

const MAX_LOOP_DEPTH: usize = 4;

/// A join that lies ahead.
pub(super) struct Label {
    block: Block,
    /// The scope where the construct began, since only that dominates the join.
    scope: Scope,
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    header: Block,
    /// The header's first parameter.
    counter: Value,
}

impl Generator {
    pub(super) fn start(&mut self, block: Block) {
        self.unit.graph.layout.push(block);
        self.block = block;
    }

    fn new_block(&mut self, params: &[Type]) -> Block {
        let cold = self.one_in(6);
        let block = self.unit.graph.blocks.push(BlockData { cold, ..BlockData::default() });
        for &ty in params {
            self.unit.graph.add_param(block, ty);
        }
        block
    }

    fn params(&self, block: Block) -> Vec<Value> {
        self.unit.graph.blocks[block].params.clone()
    }

    fn param_types(&mut self) -> Vec<Type> {
        let count = if self.one_in(12) { self.rng.usize(8..20) } else { self.rng.usize(..4) };
        (0..count).map(|_| self.any_type()).collect()
    }

    fn a_few_statements(&mut self, most: u32) {
        let count = self.rng.u32(..=most);
        self.statements(count);
        self.disturb_watched();
    }

    /// Passes `first`, then whatever fits. On a back edge that is often a parameter of the same
    /// block, which leaves it unchanged or permutes the registers.
    fn jump(&mut self, target: Block, first: Option<Value>, goes_back: bool) {
        let (params, mut args) = (self.params(target), Vec::from_iter(first));
        for &param in &params[args.len()..] {
            let (ty, other) = (self.ty(param), self.any(&params));
            args.push(match self.rng.u8(..6) {
                0 if goes_back => param,
                1 | 2 if goes_back && self.ty(other) == ty => other,
                3 | 4 if goes_back && ty == Type::Int => {
                    let step = self.any(&[1, 1, -1, 2, i64::MAX / 2]);
                    self.with_int(Op::Iadd, param, step)
                }
                _ => self.value(ty),
            });
        }
        self.add(Op::Jump, Type::Void, Imm::Target(target), &args);
    }

    /// Has `side` fill and end one arm, and goes on in the other. `prepare` starts each arm, and is
    /// told whether the condition holds there.
    fn fork(
        &mut self,
        condition: Value,
        side_holds: bool,
        prepare: impl Fn(&mut Generator, bool),
        side: impl FnOnce(&mut Generator),
    ) {
        let [yes, no] = [(); 2].map(|()| self.new_block(&[]));
        self.add(Op::Branch, Type::Void, Imm::Targets([yes, no]), &[condition]);
        let scope = self.scope.clone();
        self.start(if side_holds { yes } else { no });
        prepare(self, side_holds);
        side(self);
        self.scope = scope;
        self.start(if side_holds { no } else { yes });
        prepare(self, !side_holds);
    }

    /// Forks on any condition, or on a value's kind, which each arm then knows.
    fn any_fork(&mut self, side: impl FnOnce(&mut Generator)) {
        let side_holds = self.rng.bool();
        if !self.one_in(3) {
            let condition = self.condition();
            return self.fork(condition, side_holds, |_, _| {}, side);
        }
        let (value, kinds, all) = (self.guest(), self.some_kinds(), self.model().all());
        let condition = self.add(Op::IsKind, Type::Bool, Imm::Kinds(kinds), &[value]);
        let narrow = |generator: &mut Generator, holds| {
            generator.narrow(value, if holds { kinds } else { all - kinds });
        };
        self.fork(condition, side_holds, narrow, side);
    }

    fn goto_label(&mut self, index: usize) {
        self.jump(self.labels[index].block, None, false);
        self.labels[index].scope.resumable.take_if(|state| Some(*state) != self.scope.resumable);
    }

    /// Runs `body` with a label at its end, which it gets the index of.
    fn labelled(&mut self, body: impl FnOnce(&mut Generator, usize)) {
        let types = self.param_types();
        let (block, index) = (self.new_block(&types), self.labels.len());
        self.labels.push(Label { block, scope: self.scope.clone() });
        body(self, index);
        self.goto_label(index);
        self.scope = self.labels.remove(index).scope;
        self.start(block);
        self.params(block).into_iter().for_each(|param| self.offer(param));
    }

    pub(super) fn if_else(&mut self) {
        self.labelled(|generator, join| {
            generator.any_fork(|generator| {
                generator.a_few_statements(4);
                generator.goto_label(join);
            });
            generator.a_few_statements(4);
        });
    }

    /// Branches on what a merge was passed, which is often decided on some of its edges.
    pub(super) fn tested_merge(&mut self) {
        self.if_else();
        let Some(&param) = self.params(self.block).last() else { return };
        self.a_few_statements(1);
        let condition = match self.ty(param) {
            Type::Bool => param,
            Type::Int => self.with_int(Op::Ilt, param, 1),
            Type::Guest(_) => {
                let kinds = self.some_kinds();
                self.add(Op::IsKind, Type::Bool, Imm::Kinds(kinds), &[param])
            }
            _ => return,
        };
        self.either_way(condition, |generator| generator.a_few_statements(3));
    }

    /// Runs `arm` where the condition holds and where it does not, and joins the two.
    pub(super) fn either_way(&mut self, condition: Value, arm: impl Fn(&mut Generator)) {
        let side_holds = self.rng.bool();
        self.labelled(|generator, join| {
            let side = |generator: &mut Generator| {
                arm(generator);
                generator.goto_label(join);
            };
            generator.fork(condition, side_holds, |_, _| {}, side);
            arm(generator);
        });
    }

    pub(super) fn breakable(&mut self) {
        self.labelled(|generator, _| generator.a_few_statements(8));
    }

    /// Breaks out of any enclosing construct, or now and then ends the unit.
    pub(super) fn leave_early(&mut self) {
        match self.rng.choice(0..self.labels.len()) {
            Some(label) if !self.one_in(4) => self.any_fork(|generator| {
                generator.a_few_statements(2);
                generator.goto_label(label);
            }),
            _ => {
                let goes_on = self.likely();
                self.fork(goes_on, false, |_, _| {}, Generator::finish);
            }
        }
    }

    pub(super) fn counted_loop(&mut self) {
        if self.loops.len() == MAX_LOOP_DEPTH {
            return;
        }
        let types = [vec![Type::Int], self.param_types()].concat();
        let (header, any) = (self.new_block(&types), self.int());
        let count = match self.rng.bool() {
            true => self.with_int(Op::Iand, any, 3),
            false => self.unit.graph.int(self.rng.i64(1..4)),
        };
        self.jump(header, Some(count), false);
        self.start(header);
        self.scope.resumable = None;
        self.params(header).into_iter().for_each(|param| self.offer(param));
        let this = Loop { header, counter: self.params(header)[0] };
        self.loops.push(this);
        match self.rng.u8(..6) {
            0 | 1 => self.invariant_guard(any),
            2 => self.bounds_check(this.counter, any),
            _ => {}
        }
        self.a_few_statements(8);
        self.repeat(this);
        self.loops.pop();
    }

    /// Goes back to the start of any enclosing loop.
    pub(super) fn repeat_early(&mut self) {
        if let Some(index) = self.rng.choice(0..self.loops.len()) {
            self.repeat(self.loops[index]);
        }
    }

    fn repeat(&mut self, Loop { header, counter }: Loop) {
        let test = self.any(&[Op::Ile, Op::Ieq]);
        let is_done = self.with_int(test, counter, 0);
        let go_back = |generator: &mut Generator| {
            generator.a_few_statements(3);
            let next = generator.with_int(Op::Isub, counter, 1);
            generator.jump(header, Some(next), true);
        };
        self.fork(is_done, false, |_, _| {}, go_back);
        // An effect on the way round may lie between any state and here.
        self.scope.resumable = None;
    }

    /// Ends the current block and the unit.
    pub(super) fn finish(&mut self) {
        if self.one_in(6) {
            return self.exit();
        }
        let count = self.any(&[1, 2, 3, 12]);
        let result = self.digest(count);
        if self.one_in(6) && self.has_room_for_routine() {
            return self.tail_call(result);
        }
        self.plain(Op::Return, &[result]);
    }
}
