//! Calls in each convention, to routines that do all that the call declares.

use super::Generator;
use super::declarations::{ALL_CLASSES, FIXED, area};
use crate::world::encoding::word_count;
use crate::world::{Param, ROUTINE_COUNT, Routine};
use jitd_compiler::ir::*;

impl Generator {
    pub(super) fn call(&mut self) {
        let node = match self.recall(|scope| &scope.calls) {
            Some(earlier) if self.rng.bool() => earlier,
            _ if self.has_room_for_routine() => self.new_call(),
            _ => return,
        };
        if matches!(node.imm, Imm::Callee(callee) if callee.effects.contains(Effects::RUN_GUEST)) {
            self.scope.resumable = None;
        }
        self.scope.calls.push(node.clone());
        let result = self.unit.graph.append(self.block, node);
        self.offer(result);
    }

    pub(super) fn commit(&mut self) {
        self.plain(Op::Commit, &[]);
        self.scope.resumable = None;
    }

    pub(super) fn has_room_for_routine(&self) -> bool {
        self.unit.symbols.len() < ROUTINE_COUNT
    }

    pub(super) fn tail_call(&mut self, argument: Value) {
        let (params, logged, compiled) = (vec![Param::Int], true, true);
        let routine = Routine { params, logged, compiled, ..Routine::default() };
        let target = self.symbol(routine.to_string());
        self.plain(Op::TailCall, &[target, argument]);
    }

    fn new_call(&mut self) -> Node {
        let convention =
            self.any(&[Convention::C, Convention::C, Convention::Cold, Convention::Compiled]);
        let result = match convention {
            Convention::C => self.any(&[Type::Void, Type::Int, Type::Float]),
            _ => self.any(&[Type::Void, Type::Int, Type::Int]),
        };
        let is_pure = self.one_in(3);
        let reads: Vec<_> = ALL_CLASSES.into_iter().filter(|_| self.one_in(4)).collect();
        let writable = ALL_CLASSES.into_iter().filter(|&class| class != FIXED && !is_pure);
        let writes: Vec<_> = writable.filter(|_| self.one_in(4)).collect();
        let effects = if is_pure { 0 } else { self.rng.u8(..) & self.rng.u8(..) };
        let callee = match self.one_in(8) {
            true => Callee::new(result),
            false => (Callee::pure(result).reading(&reads).writing(&writes))
                .with(Effects::from_bits_truncate(effects.into())),
        };
        let areas = |classes: &[AliasClass]| {
            classes.iter().flat_map(|&class| [area(class, false), area(class, true)]).collect()
        };
        let routine = Routine {
            params: self.routine_params(convention),
            reads: areas(&reads),
            writes: areas(&writes),
            logged: callee.writes != ClassSet::NONE || !callee.effects.is_empty(),
            invalidates: callee.effects.contains(Effects::INVALIDATE) && self.one_in(3),
            compiled: convention == Convention::Compiled,
        };
        let mut args = vec![self.symbol(routine.to_string())];
        if self.one_in(6) {
            // The same target, but in a register.
            let zero = self.stack_misalignment();
            args[0] = self.plain(Op::Iadd, &[args[0], zero]);
        }
        args.extend(routine.params.iter().map(|param| match param {
            Param::Int => self.int(),
            Param::Float => self.float(),
            Param::Guest => self.guest(),
        }));
        Node::new(Op::Call, result, Imm::Callee(callee.by(convention)), &args)
    }

    fn routine_params(&mut self, convention: Convention) -> Vec<Param> {
        if convention == Convention::Compiled {
            return vec![Param::Int];
        }
        let is_full = self.one_in(6);
        let mut words = if is_full { 6 } else { self.rng.usize(..4) };
        let floats = if is_full { 8 } else { self.rng.usize(..3) };
        let mut params = vec![Param::Float; if convention == Convention::C { floats } else { 0 }];
        while words > 0 {
            let is_guest = words >= word_count(self.model()) && self.one_in(3);
            params.push(if is_guest { Param::Guest } else { Param::Int });
            words -= if is_guest { word_count(self.model()) } else { 1 };
        }
        self.rng.shuffle(&mut params);
        params
    }
}
