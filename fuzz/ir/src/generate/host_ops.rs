//! Host ops. A template branches on the kind of an operand, and may read or write memory.

use super::Generator;
use super::declarations::{HEAP, area};
use jitd_compiler::ir::*;

impl Generator {
    pub(super) fn host_op(&mut self) {
        let (reads, writes) = (self.rng.bool(), self.rng.bool());
        let result = self.any(&[Type::Int, Type::Int, Type::Void]);
        let callee = (Callee::pure(result).reading(if reads { &[HEAP] } else { &[] }))
            .writing(if writes { &[AliasClass::FRAME] } else { &[] });

        let args = [self.int(), self.guest()];
        let unit = (std::mem::take(&mut self.unit.graph), self.block);
        self.template(reads, writes);
        let graph = std::mem::replace(&mut self.unit.graph, unit.0);
        self.block = unit.1;
        let template = self.unit.templates.push(Template { name: "op".into(), graph });

        let node = Node::new(Op::HostOp, result, Imm::HostOp(template, callee), &args);
        self.scope.calls.push(node.clone());
        let result = self.unit.graph.append(self.block, node);
        self.offer(result);
    }

    fn template(&mut self, reads: bool, writes: bool) {
        let [entry, yes, no] = [false, false, self.rng.bool()]
            .map(|cold| self.unit.graph.blocks.push(BlockData { cold, ..BlockData::default() }));
        let [number, guest] = [Type::Int, Type::Guest(self.model().all())]
            .map(|ty| self.unit.graph.add_param(entry, ty));
        let word = |class| Imm::Access(Access::new(class, Width::U64, area(class, false).start));

        self.start(entry);
        let (context, kinds) = (self.plain(Op::Context, &[]), self.some_kinds());
        let has_kind = self.add(Op::IsKind, Type::Bool, Imm::Kinds(kinds), &[guest]);
        self.add(Op::Branch, Type::Void, Imm::Targets([yes, no]), &[has_kind]);

        self.start(yes);
        if writes {
            self.add(Op::Store, Type::Void, word(AliasClass::FRAME), &[context, number]);
        }
        let next = self.with_int(Op::Iadd, number, 1);
        self.plain(Op::Return, &[next]);

        self.start(no);
        let other = match reads {
            true => self.add(Op::Load, Type::Int, word(HEAP), &[context]),
            false => self.unit.graph.int(self.rng.i64(..)),
        };
        self.plain(Op::Return, &[other]);
    }
}
