//! Operations that a host declares. The passes see one node with the declared effects, which they
//! can share or drop as a whole, until `expand_host_ops` puts the template in its place.

use super::Builder;
use crate::ir::*;
use smallvec::SmallVec;

/// A short sequence with branches, such as a write barrier, that the passes see as one node.
#[derive(Clone, Copy, Debug)]
pub struct HostOp {
    name: &'static str,
    params: &'static [Operand],
    callee: Callee,
    template: fn(&mut Builder, &[Value]) -> Option<Value>,
}

impl HostOp {
    /// Operations with one name are the same. `callee` has the effects of the whole, which cannot see
    /// frames, and its result: `Int` or `Void`.
    ///
    /// `template` builds the body from its parameters, and returns the result. It has no slots, symbols
    /// or guards, and but for its calls, stores only to frame memory and to new objects.
    pub const fn new(
        name: &'static str,
        params: &'static [Operand],
        callee: Callee,
        template: fn(&mut Builder, &[Value]) -> Option<Value>,
    ) -> HostOp {
        HostOp { name, params, callee, template }
    }
}

type Body<'a> = &'a dyn Fn(&mut Builder, &[Value]) -> Option<Value>;

impl Builder {
    /// Emits a host op, and returns its result.
    pub fn host_op(&mut self, op: &HostOp, args: &[Value]) -> Value {
        self.host_op_from(op.name, op.params, op.callee, &op.template, args)
    }

    #[doc(hidden)]
    pub fn host_op_from(
        &mut self,
        name: &str,
        params: &[Operand],
        callee: Callee,
        body: Body,
        args: &[Value],
    ) -> Value {
        if params.len() != args.len() || callee.effects.intersects(Effects::SEE_FRAMES) {
            self.misuse(name, "it got the wrong number of operands, or it sees frames");
        }
        let args = args.iter().zip(params).map(|(&arg, &param)| self.coerce(name, arg, param));
        let args: SmallVec<[Value; 6]> = args.collect();
        let imm = Imm::HostOp(self.template_of(name, params, body), callee);
        self.push(Node::new(Op::HostOp, callee.result, imm, &args))
    }

    fn template_of(&mut self, name: &str, params: &[Operand], body: Body) -> TemplateRef {
        if let Some((known, _)) = self.unit.templates.iter().find(|(_, it)| it.name == name) {
            return known;
        }
        let mut builder = Builder::new(self.unit.schema.clone());
        let (entry, any) = (builder.unit.graph.layout[0], Type::Guest(self.any_kind()));
        builder.unit.graph.blocks[entry].params.clear();
        let params = params.iter().map(|param| match param {
            Operand::Guest => any,
            Operand::Float => Type::Float,
            Operand::Bool => Type::Bool,
            _ => Type::Int,
        });
        let params: Vec<Value> = params.map(|ty| builder.unit.graph.add_param(entry, ty)).collect();
        let result = body(&mut builder, &params).unwrap_or_else(|| builder.int(0));
        builder.ret(result);
        let graph = builder.finish().map(|unit| unit.graph).unwrap_or_else(|error| {
            self.misuse(name, format!("its template is wrong ({error})"));
            Graph::default()
        });
        self.unit.templates.push(Template { name: name.into(), graph })
    }
}
