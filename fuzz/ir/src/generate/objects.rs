//! Virtual objects. They refer to each other and to themselves, and change from state to state.

use super::Generator;
use jitd_compiler::ir::*;

const MAX_IN_SCOPE: usize = 4;

impl Generator {
    pub(super) fn virtual_objects(&mut self) {
        for _ in 0..self.rng.usize(1..3).min(MAX_IN_SCOPE - self.scope.objects.len()) {
            let ty = Type::Guest(self.kind_among(self.model().all()).into());
            let name = self.add(Op::Virtual, ty, Imm::None, &[]);
            self.scope.objects.push(name);
        }
    }

    pub(super) fn guest_or_object(&mut self) -> Value {
        let object = self.recall(|scope| &scope.objects).filter(|_| self.rng.bool());
        object.unwrap_or_else(|| self.guest())
    }

    /// Describes every virtual object that is in scope, which covers those in the callers' states.
    pub(super) fn describe_objects(&mut self) -> Vec<Value> {
        let mut names = self.scope.objects.clone();
        self.rng.shuffle(&mut names);
        let describe = |name| {
            let (count, mut args) = (self.rng.usize(..4), vec![name]);
            args.extend((0..count).map(|_| self.guest_or_object()));
            let token = self.symbol(count.to_string());
            self.add(Op::Object, Type::State, self.unit.graph[token].imm, &args)
        };
        names.into_iter().map(describe).collect()
    }
}
