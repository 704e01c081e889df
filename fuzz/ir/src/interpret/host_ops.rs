//! A host op means what its template does, provided that it declares as much.

use super::{Datum, Interpreter, Undefined};
use jitd_compiler::ir::*;

impl Interpreter<'_> {
    pub(super) fn host_op(
        &mut self,
        template: TemplateRef,
        declared: Callee,
        args: &[Datum],
    ) -> Result<Datum, Undefined> {
        let template = &self.unit.templates[template].graph;
        if !template.placed().all(|value| self.is_declared(&template[value], declared)) {
            return Err(Undefined::WrongTemplate);
        }
        let graph = std::mem::replace(&mut self.graph, template);
        let values = std::mem::take(&mut self.values);
        let result = self.run(args.to_vec())?;
        (self.graph, self.values) = (graph, values);
        Ok(if declared.result == Type::Int { Datum::Int(result) } else { Datum::Nothing })
    }

    fn is_declared(&self, node: &Node, declared: Callee) -> bool {
        let has_effect = declared.writes != ClassSet::NONE || !declared.effects.is_empty();
        let may_write = |class| declared.writes.iter().any(|it| it == class);
        let may_read = |class: AliasClass| {
            let mutability = self.unit.schema.classes.get(usize::from(class.0)).map(|it| it.1);
            declared.reads.iter().any(|it| it == class)
                || mutability == Some(Mutability::Immutable)
                || mutability == Some(Mutability::Volatile) && has_effect
        };
        match (node.op, node.imm) {
            (Op::Load, Imm::Access(access)) => may_read(access.class),
            (Op::Store | Op::CountUp | Op::CountDown, Imm::Access(access)) => {
                may_write(access.class)
            }
            (Op::Initialize, _) => declared.effects.contains(Effects::ALLOCATE),
            (_, Imm::Callee(inner)) => {
                declared.effects.contains(inner.effects)
                    && inner.reads.iter().all(may_read)
                    && inner.writes.iter().all(may_write)
            }
            _ => true,
        }
    }
}
