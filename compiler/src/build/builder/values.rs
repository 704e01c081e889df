//! Constants and pure operations.

use super::Builder;
use crate::ir::*;

impl Builder {
    /// An integer constant.
    pub fn int(&mut self, number: i64) -> Value {
        self.emitter.graph_mut().int(number)
    }

    /// A float constant.
    pub fn float(&mut self, number: f64) -> Value {
        self.emitter.graph_mut().float(number)
    }

    /// A constant condition.
    pub fn bool(&mut self, truth: bool) -> Value {
        self.emitter.graph_mut().bool(truth)
    }

    /// The address that a symbol is bound to when the code is installed.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        self.emitter.graph_mut().symbol(symbol)
    }

    /// A placeholder for an integer constant that is known only later, such as the size of all the
    /// frames that get inlined. [`Builder::settle`] gives it its number.
    pub fn unsettled(&mut self) -> Value {
        self.emitter.graph_mut().add(Node::new(Op::Param, Type::Int, Imm::None, &[]))
    }

    /// Gives its number to a constant from [`Builder::unsettled`].
    pub fn settle(&mut self, unsettled: Value, number: i64) {
        let Node { op, ty, .. } = self.graph()[unsettled];
        if (op, ty) != (Op::Param, Type::Int) {
            return self.misuse(
                "settle",
                "the value is not unsettled; pass one from `unsettled`, and only once",
            );
        }
        self.emitter.graph_mut()[unsettled] =
            Node::new(Op::Iconst, Type::Int, Imm::Int(number), &[]);
    }

    /// Emits an op. An operand that is a guest value is unboxed, provided that all of its possible
    /// kinds have the same type of payload.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let is_plain = op.imm() == ImmKind::None
            && op.result() != Operand::Any
            && op.result() != Operand::Guest
            && !op.operands().contains(&Operand::State);
        if !is_plain || args.len() != op.operands().len() {
            let problem = match is_plain {
                true => format!("it got {} operands; give it {}", args.len(), op.operands().len()),
                false => "this op has a method of its own; call that".into(),
            };
            self.misuse(op, problem);
            return self.int(0);
        }
        let mut node = Node::plain(op, &[]);
        for (&arg, &operand) in args.iter().zip(op.operands()) {
            node.args.push(self.coerce(op, arg, operand));
        }
        self.emit(node)
    }

    /// The host's context pointer, which the code was entered with and keeps in a register.
    pub fn context(&mut self) -> Value {
        self.op(Op::Context, &[])
    }

    /// Emits a binary op whose right operand is a constant.
    pub fn op_int(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.int(right);
        self.op(op, &[left, right])
    }

    /// The opposite of a condition.
    pub fn not(&mut self, condition: Value) -> Value {
        self.op(Op::Not, &[condition])
    }

    /// `yes` if the condition holds, or else `no`, without a branch. If their types differ, both
    /// are boxed.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let ty = self.emitter.common_type([yes, no].into_iter());
        let args = [
            self.coerce("select", condition, Operand::Bool),
            self.box_for(yes, ty),
            self.box_for(no, ty),
        ];
        self.emit(Node::new(Op::Select, ty, Imm::None, &args))
    }
}
