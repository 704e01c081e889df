//! Operations that a host declares. The passes see one node with the declared effects, which they
//! can share or drop as a whole, until `expand_host_ops` puts the template in its place.

use super::Builder;
use crate::ir::*;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub struct HostOp {
    /// Operations with one name are the same.
    pub name: &'static str,
    pub params: &'static [Operand],
    /// The effects of the whole template, and its result: `Int` or `Void`. It cannot see frames.
    pub callee: Callee,
    /// Builds the body from its parameters, and returns the result. It has no slots, symbols or
    /// guards, and but for its calls, stores only to `frame` memory and to new objects.
    pub template: fn(&mut Builder, &[Value]) -> Option<Value>,
}

impl Builder {
    pub fn host_op(&mut self, op: &HostOp, args: &[Value]) -> Value {
        if op.params.len() != args.len() || op.callee.effects.intersects(Effects::SEE_FRAMES) {
            self.misuse(format!("`{}` got the wrong operands, or sees frames", op.name));
        }
        let args = args.iter().zip(op.params).map(|(&arg, &param)| self.coerce(arg, param));
        let args: SmallVec<[Value; 6]> = args.collect();
        let imm = Imm::HostOp(self.template_of(op), op.callee);
        self.push(Node::new(Op::HostOp, op.callee.result, imm, &args))
    }

    fn template_of(&mut self, op: &HostOp) -> TemplateRef {
        if let Some((known, _)) = self.unit.templates.iter().find(|(_, it)| it.name == op.name) {
            return known;
        }
        let mut builder = Builder::new(self.unit.schema.clone());
        let (entry, any) = (builder.unit.graph.layout[0], Type::Guest(self.any_kind()));
        builder.unit.graph.blocks[entry].params.clear();
        let params = op.params.iter().map(|param| match param {
            Operand::Guest => any,
            Operand::Float => Type::Float,
            Operand::Bool => Type::Bool,
            _ => Type::Int,
        });
        let params: Vec<Value> = params.map(|ty| builder.unit.graph.add_param(entry, ty)).collect();
        let result = (op.template)(&mut builder, &params).unwrap_or_else(|| builder.int(0));
        builder.ret(result);
        let graph = builder.finish().map(|unit| unit.graph).unwrap_or_else(|error| {
            self.fail(error);
            Graph::default()
        });
        self.unit.templates.push(Template { name: op.name.into(), graph })
    }
}
