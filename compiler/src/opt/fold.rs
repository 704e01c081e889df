//! Constant folding and algebraic simplification of one node.
//!
//! The builder folds each node as it is emitted, and the passes fold again once they know more. A
//! rule looks at the node and at the definitions of its operands. It gives an existing value or a
//! constant, or it rewrites the node in place.
//!
//! Invariants:
//! - A rule never adds a node to a block, so it can be applied anywhere, even just to ask.
//! - A folded result has exactly the bits that the machine would compute.
//! - A commutative node comes out with any constant on the right, so other code looks only there.

use crate::ir::*;

/// Returns the value that `node` equals, if one is known. Otherwise it may simplify `node` in
/// place.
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
            Op::Isub | Op::Ixor => return Some(graph.int(0)),
            Op::Iand | Op::Ior => return Some(left),
            _ => {}
        }
    }
    if let Some(remaining) = cancel(graph, node.op, left, right) {
        return Some(remaining);
    }
    if node.op == Op::Ieq {
        return fold_equality(graph, node);
    }
    match (node.op, graph.as_int(right)?) {
        (Op::Iadd | Op::Isub | Op::Ior | Op::Ixor | Op::Shl | Op::Shr | Op::Sar, 0)
        | (Op::Imul | Op::Sdiv | Op::Udiv, 1)
        | (Op::Iand, -1) => Some(left),
        (Op::Imul | Op::Iand, 0) | (Op::Ior, -1) => Some(right),
        (Op::Isub, number) => rewrite(graph, node, Op::Iadd, left, number.wrapping_neg()),
        (Op::Imul, number) if number.count_ones() == 1 => {
            rewrite(graph, node, Op::Shl, left, number.trailing_zeros().into())
        }
        (op @ (Op::Iadd | Op::Imul | Op::Iand | Op::Ior | Op::Ixor), number)
            if graph[left].op == op =>
        {
            let both = evaluate_integers(graph, op, graph.as_int(graph[left].args[1])?, number)?;
            rewrite(graph, node, op, graph[left].args[0], graph.as_int(both)?)
        }
        _ => None,
    }
}

/// The result of an operation that undoes the one that made its operand, as in `(a + b) - b`.
fn cancel(graph: &Graph, op: Op, left: Value, right: Value) -> Option<Value> {
    let made_by = |op, value: Value| match graph[value].args[..] {
        [a, b] if graph[value].op == op => Some((a, b)),
        _ => None,
    };
    let beside = |known, (a, b)| (a == known).then_some(b).or((b == known).then_some(a));
    let minuend = |known, (a, b)| (b == known).then_some(a);
    let either_way =
        |rule: &dyn Fn(Value, Value) -> _| Option::or(rule(left, right), rule(right, left));
    match op {
        Op::Isub => (made_by(Op::Iadd, left).and_then(|sum| beside(right, sum)))
            .or_else(|| made_by(Op::Isub, right).filter(|&(a, _)| a == left).map(|(_, b)| b)),
        Op::Iadd => either_way(&|a, b| minuend(b, made_by(Op::Isub, a)?)),
        Op::Ixor => either_way(&|a, b| beside(b, made_by(Op::Ixor, a)?)),
        _ => None,
    }
}

/// Replaces the node with `left op right`, and folds that.
fn rewrite(graph: &mut Graph, node: &mut Node, op: Op, left: Value, right: i64) -> Option<Value> {
    *node = Node::plain(op, &[left, graph.int(right)]).at(node.site);
    fold_integers(graph, node)
}

fn evaluate_integers(graph: &mut Graph, op: Op, a: i64, b: i64) -> Option<Value> {
    let number = match op {
        Op::Iadd => a.wrapping_add(b),
        Op::Isub => a.wrapping_sub(b),
        Op::Imul => a.wrapping_mul(b),
        Op::SmulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Op::UmulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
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

/// Whether two constants are equal. Different symbols stand for different addresses.
fn are_equal(graph: &Graph, left: Value, right: Value) -> Option<bool> {
    match (graph[left].op, graph[right].op) {
        (Op::Symbol, Op::Symbol) => Some(graph[left].imm == graph[right].imm),
        _ => Some(graph.as_int(left)? == graph.as_int(right)?),
    }
}

/// Compares a constant with another, or with a choice between two.
fn fold_equality(graph: &mut Graph, node: &mut Node) -> Option<Value> {
    let (left, right) = (node.args[0], node.args[1]);
    let (Op::Select, &[condition, yes, no]) = (graph[left].op, graph[left].args.as_slice()) else {
        return are_equal(graph, left, right).map(|truth| graph.bool(truth));
    };
    match (are_equal(graph, yes, right)?, are_equal(graph, no, right)?) {
        (true, false) => Some(condition),
        (false, true) => {
            *node = Node::plain(Op::Not, &[condition]).at(node.site);
            fold_others(graph, node)
        }
        (either, _) => Some(graph.bool(either)),
    }
}

fn fold_floats(graph: &mut Graph, node: &mut Node) -> Option<Value> {
    let (first, last) = (node.args[0], *node.args.last()?);
    match (node.op, graph[first].op) {
        (Op::BitsOf, Op::FromBits) | (Op::Fneg, Op::Fneg) => return Some(graph[first].args[0]),
        (Op::Fabs, Op::Fabs) | (Op::Ffloor | Op::Fceil, Op::IntToFloat) => return Some(first),
        _ => {}
    }
    let b = graph.as_float(last)?;
    if let Some(a) = graph.as_float(first) {
        return evaluate_floats(graph, node.op, a, b);
    }
    // Only a power of two has an exact reciprocal.
    let has_no_fraction = b.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    if node.op == Op::Fdiv && has_no_fraction && b.is_normal() && b.recip().is_normal() {
        *node = Node::plain(Op::Fmul, &[first, graph.float(b.recip())]).at(node.site);
    }
    None
}

fn evaluate_floats(graph: &mut Graph, op: Op, a: f64, b: f64) -> Option<Value> {
    let number = match op {
        Op::Fadd => a + b,
        Op::Fsub => a - b,
        Op::Fmul => a * b,
        Op::Fdiv => a / b,
        Op::Fneg => -a,
        Op::Fabs => a.abs(),
        Op::Fsqrt => a.sqrt(),
        Op::Ffloor => a.floor(),
        Op::Fceil => a.ceil(),
        Op::FloatToInt => {
            let fits = a.abs() < -(i64::MIN as f64);
            return Some(graph.int(if fits { a as i64 } else { i64::MIN }));
        }
        Op::Feq => return Some(graph.bool(a == b)),
        Op::Flt => return Some(graph.bool(a < b)),
        Op::Fle => return Some(graph.bool(a <= b)),
        Op::BitsOf => return Some(graph.int(a.to_bits() as i64)),
        Op::SingleBitsOf if !a.is_nan() => return Some(graph.int((a as f32).to_bits().into())),
        _ => return None,
    };
    // A guest can see the sign of a NaN, and Rust does not promise the one that the hardware gives.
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
        Op::FromSingleBits => {
            let number = f32::from_bits(graph.as_int(operand)? as u32);
            (!number.is_nan()).then(|| graph.float(number.into()))
        }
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

/// `Some(true)` if a guard is known to pass, and `Some(false)` if it is known to exit.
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
