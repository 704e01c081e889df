//! Constant folding and algebra. The builder folds as it goes, and the passes fold again.
//!
//! A rule looks at one node and its operands. It gives an existing value or a constant, or it
//! rewrites the node in place; it never adds a node to a block.

use crate::ir::*;

/// Returns the value that `node` equals, if one is known.
pub(crate) fn fold(graph: &mut Graph, node: &mut Node) -> Option<Value> {
    if node.op.is(Traits::COMMUTATIVE) {
        let rank = |value| (graph.is_constant(value), value);
        if rank(node.args[0]) > rank(node.args[1]) {
            node.args.swap(0, 1);
        }
    }
    match node.op.operands() {
        [Operand::Int, Operand::Int] => fold_integers(graph, node),
        [Operand::Float, ..] => fold_floats(graph, node),
        _ => fold_others(graph, node),
    }
}

fn fold_integers(graph: &mut Graph, node: &mut Node) -> Option<Value> {
    let (left, right) = (node.args[0], node.args[1]);
    if let (Some(a), Some(b)) = (graph.as_int(left), graph.as_int(right)) {
        return evaluate_integers(graph, node.op, a, b);
    }
    if left == right {
        match node.op {
            Op::Ieq | Op::Ile => return Some(graph.bool(true)),
            Op::Ilt | Op::Ult => return Some(graph.bool(false)),
            _ => {}
        }
    }
    match (node.op, graph.as_int(right)?) {
        (Op::Iadd | Op::Isub | Op::Ior | Op::Ixor | Op::Shl | Op::Shr | Op::Sar, 0)
        | (Op::Imul | Op::Sdiv | Op::Udiv, 1)
        | (Op::Iand, -1) => Some(left),
        (Op::Imul | Op::Iand, 0) => Some(right),
        (Op::Isub, number) => rewrite(graph, node, Op::Iadd, left, number.wrapping_neg()),
        (Op::Imul, number) if number.count_ones() == 1 => {
            rewrite(graph, node, Op::Shl, left, number.trailing_zeros().into())
        }
        (Op::Iadd, number) if graph[left].op == Op::Iadd => {
            let inner = graph.as_int(graph[left].args[1])?;
            rewrite(graph, node, Op::Iadd, graph[left].args[0], number.wrapping_add(inner))
        }
        _ => None,
    }
}

fn rewrite(graph: &mut Graph, node: &mut Node, op: Op, left: Value, right: i64) -> Option<Value> {
    *node = Node::plain(op, &[left, graph.int(right)]).at(node.site);
    fold_integers(graph, node)
}

fn evaluate_integers(graph: &mut Graph, op: Op, a: i64, b: i64) -> Option<Value> {
    let number = match op {
        Op::Iadd => a.wrapping_add(b),
        Op::Isub => a.wrapping_sub(b),
        Op::Imul => a.wrapping_mul(b),
        Op::Iand => a & b,
        Op::Ior => a | b,
        Op::Ixor => a ^ b,
        Op::Shl => a.wrapping_shl(b as u32),
        Op::Shr => (a as u64).wrapping_shr(b as u32) as i64,
        Op::Sar => a.wrapping_shr(b as u32),
        Op::Sdiv => a.checked_div(b)?,
        Op::Srem => a.checked_rem(b)?,
        Op::Udiv => (a as u64).checked_div(b as u64)? as i64,
        Op::Ieq => return Some(graph.bool(a == b)),
        Op::Ilt => return Some(graph.bool(a < b)),
        Op::Ile => return Some(graph.bool(a <= b)),
        Op::Ult => return Some(graph.bool((a as u64) < b as u64)),
        _ => return None,
    };
    Some(graph.int(number))
}

fn fold_floats(graph: &mut Graph, node: &Node) -> Option<Value> {
    let first = node.args[0];
    if node.op == Op::BitsOf && graph[first].op == Op::FromBits {
        return Some(graph[first].args[0]);
    }
    let (a, b) = (graph.as_float(first)?, graph.as_float(*node.args.last()?)?);
    let number = match node.op {
        Op::Fadd => a + b,
        Op::Fsub => a - b,
        Op::Fmul => a * b,
        Op::Fdiv => a / b,
        Op::Fneg => -a,
        Op::Fabs => a.abs(),
        Op::Feq => return Some(graph.bool(a == b)),
        Op::Flt => return Some(graph.bool(a < b)),
        Op::Fle => return Some(graph.bool(a <= b)),
        Op::BitsOf => return Some(graph.int(a.to_bits() as i64)),
        _ => return None,
    };
    // The sign of a NaN can be printed, and only the hardware knows it.
    (!number.is_nan()).then(|| graph.float(number))
}

fn fold_others(graph: &mut Graph, node: &Node) -> Option<Value> {
    let operand = *node.args.last()?;
    let (kinds, wanted) = (graph[operand].ty.kinds(), node.imm.kinds());
    let inside = |op| (graph[operand].op == op).then(|| graph[operand].args[0]);
    match node.op {
        Op::IntToFloat => graph.as_int(operand).map(|number| graph.float(number as f64)),
        Op::FromBits => inside(Op::BitsOf).or_else(|| {
            Some(f64::from_bits(graph.as_int(operand)? as u64)).map(|number| graph.float(number))
        }),
        Op::Not => {
            inside(Op::Not).or_else(|| graph.as_bool(operand).map(|truth| graph.bool(!truth)))
        }
        Op::Or => graph.as_bool(operand).map(|truth| if truth { operand } else { node.args[0] }),
        Op::Select if node.args[1] == operand => Some(operand),
        Op::Select => graph.as_bool(node.args[0]).map(|truth| node.args[if truth { 1 } else { 2 }]),
        Op::Unbox => {
            let boxed = &graph[graph.unrefined(operand)];
            let payload = boxed.args.first().copied().filter(|_| boxed.op == Op::Box)?;
            (graph[payload].ty == node.ty).then_some(payload)
        }
        Op::IsKind if kinds.is_within(wanted) => Some(graph.bool(true)),
        Op::IsKind if !kinds.intersects(wanted) => Some(graph.bool(false)),
        Op::IsKind if graph[operand].op == Op::Select => {
            let &[condition, yes, no] = graph[operand].args.as_slice() else { return None };
            let (yes, no) = (graph[yes].ty.kinds(), graph[no].ty.kinds());
            (yes.is_within(wanted) && !no.intersects(wanted)).then_some(condition)
        }
        Op::Narrow | Op::GuardKind => kinds.is_within(wanted).then_some(operand),
        Op::Pin => graph.is_constant(operand).then_some(operand),
        Op::GuardValue => (graph.as_bool(node.args[1]) == Some(true)).then_some(operand),
        _ => None,
    }
}

/// Whether a guard is known to pass or known to leave.
pub(crate) fn guard_outcome(graph: &Graph, guard: &Node) -> Option<bool> {
    match guard.op {
        Op::Guard | Op::GuardValue | Op::GuardTag => graph.as_bool(guard.args[1]),
        Op::GuardKind => {
            (!graph[guard.args[1]].ty.kinds().intersects(guard.imm.kinds())).then_some(false)
        }
        Op::Pause => (graph.as_bool(guard.args[1]) == Some(false)).then_some(true),
        _ => None,
    }
}

/// Turns a guard that always fails into the exit that it takes.
pub(crate) fn into_exit(guard: &mut Node) {
    (guard.op, guard.ty) = (Op::Exit, Type::Void);
    guard.args.truncate(1);
}
