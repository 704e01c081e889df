//! Host ops: operations that a host declares, with a template of IR as their body.
//!
//! The passes see one node with the declared effects, which they can share or remove as a whole,
//! until `expand_host_ops` puts the template in its place. A builder of its own makes the template,
//! once for each unit that uses the op.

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
    /// Declares a host op. Ops with the same name are taken to be the same. `callee` gives the
    /// effects of the whole sequence, which must not need the frames in memory, and its result:
    /// `Int` or `Void`.
    ///
    /// `template` builds the body from its parameters, and returns the result. The body can be
    /// copied to any place, so it cannot use slots, symbols or guards. Apart from what its calls
    /// do, it may store only to frame memory and to new objects.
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
        self.emit(Node::new(Op::HostOp, callee.result, imm, &args))
    }

    fn template_of(&mut self, name: &str, params: &[Operand], body: Body) -> TemplateRef {
        if let Some((known, _)) =
            self.emitter.unit().templates.iter().find(|(_, it)| it.name == name)
        {
            return known;
        }
        let mut builder = Builder::new(self.emitter.unit().schema.clone());
        let graph = builder.emitter.graph_mut();
        // The op's operands take the place of a unit's argument.
        let (entry, any) = (graph.layout[0], Type::Guest(self.any_kind()));
        graph.blocks[entry].params.clear();
        let params = params.iter().map(|param| match param {
            Operand::Guest => any,
            Operand::Float => Type::Float,
            Operand::Bool => Type::Bool,
            _ => Type::Int,
        });
        let params: Vec<Value> = params.map(|ty| graph.add_param(entry, ty)).collect();
        let result = body(&mut builder, &params).unwrap_or_else(|| builder.int(0));
        builder.ret(result);
        let graph = builder.finish().map(|unit| unit.graph).unwrap_or_else(|error| {
            self.misuse(name, format!("its template is wrong ({error})"));
            Graph::default()
        });
        self.emitter.declare_template(Template { name: name.into(), graph })
    }
}
