//! Makes a failing case small, by trying edits and keeping those after which it still fails.
//!
//! An edit may be careless: one that leaves the unit invalid or undefined is not kept. No edit uses
//! the compiler's passes, which are under suspicion.

use crate::{Case, reference};
use cranelift_entity::EntitySet;
use jitd_compiler::ir::*;
use jitd_compiler::verify;

/// Makes the change with the given index among those of its sort, or returns `None` if there are no
/// more.
type Edit = fn(&mut Case, usize) -> Option<()>;

const EDITS: [Edit; 10] = [
    drop_run,
    return_early,
    decide_branch,
    drop_node,
    drop_param,
    drop_slot,
    drop_field,
    join_blocks,
    |case, index| drop_memory(case, index, 16),
    |case, index| drop_memory(case, index, 1),
];

pub fn shrink(mut case: Case, mut fails: impl FnMut(&Case) -> bool) -> Case {
    let is_defined =
        |case: &Case| case.runs.iter().all(|run| reference(&case.unit, &run.input).is_ok());
    let must_be_defined = is_defined(&case);
    let mut has_shrunk = true;
    while std::mem::take(&mut has_shrunk) {
        for edit in EDITS {
            let mut index = 0;
            loop {
                let mut smaller = case.clone();
                let Some(()) = edit(&mut smaller, index) else { break };
                if size(&smaller) < size(&case)
                    && verify(&smaller.unit).is_ok()
                    && (!must_be_defined || is_defined(&smaller))
                    && fails(&smaller)
                {
                    (case, has_shrunk) = (smaller, true);
                } else {
                    index += 1;
                }
            }
        }
    }
    case
}

fn size(case: &Case) -> usize {
    let graph = &case.unit.graph;
    let nodes = graph.placed().map(|value| 1 + graph[value].args.len());
    nodes.chain(case.runs.iter().map(|run| 1 + run.input.memory.len())).sum()
}

fn drop_run(case: &mut Case, index: usize) -> Option<()> {
    case.runs.get(index)?;
    case.runs.remove(index);
    Some(())
}

fn drop_memory(case: &mut Case, index: usize, count: usize) -> Option<()> {
    let memory = &mut case.runs.first_mut()?.input.memory;
    let cells = index * count..memory.len().min((index + 1) * count);
    if cells.is_empty() {
        return None;
    }
    memory.drain(cells);
    Some(())
}

fn decide_branch(case: &mut Case, index: usize) -> Option<()> {
    let graph = &mut case.unit.graph;
    let branch = graph.placed().filter(|&value| graph[value].op == Op::Branch).nth(index / 2)?;
    let Imm::Targets(targets) = graph[branch].imm else { return None };
    graph[branch] = Node::new(Op::Jump, Type::Void, Imm::Target(targets[index % 2]), &[]);
    drop_unreached_blocks(graph);
    Some(())
}

/// Has the unit return an integer right after computing it.
fn return_early(case: &mut Case, index: usize) -> Option<()> {
    let graph = &mut case.unit.graph;
    let result = graph.placed().filter(|&value| graph[value].ty == Type::Int).nth(index)?;
    let block = *graph.layout.iter().find(|&&it| graph.blocks[it].nodes.contains(&result))?;
    let nodes = &mut graph.blocks[block].nodes;
    nodes.truncate(nodes.iter().position(|&value| value == result)? + 1);
    graph.append(block, Node::plain(Op::Return, &[result]));
    drop_unreached_blocks(graph);
    Some(())
}

fn drop_unreached_blocks(graph: &mut Graph) {
    let mut reached = EntitySet::new();
    reached.insert(graph.layout[0]);
    for &block in &graph.layout {
        if reached.contains(block) {
            reached.extend(graph.successors(block).iter().copied());
        }
    }
    graph.layout.retain(|&block| reached.contains(block));
}

fn replace_uses(graph: &mut Graph, old: Value, new: Value) {
    for user in graph.placed().collect::<Vec<_>>() {
        graph[user].args.iter_mut().filter(|arg| **arg == old).for_each(|arg| *arg = new);
    }
}

fn constant(unit: &mut Unit, ty: Type, number: u8) -> Option<Value> {
    Some(match ty {
        Type::Int => unit.graph.int(number.into()),
        Type::Float => unit.graph.float(number.into()),
        Type::Bool => unit.graph.bool(number != 0),
        Type::Guest(kinds) => {
            let kind = kinds.iter().nth(number.into())?;
            let payload = constant(unit, unit.schema.values.info(kind).repr.unboxed(), 0);
            let ty = Type::Guest(kind.into());
            unit.graph.add(Node::new(Op::Box, ty, Imm::Kind(kind), payload.as_slice()))
        }
        _ => return None,
    })
}

/// The node's users get one of two constants instead, or one of its last two operands.
fn drop_node(case: &mut Case, index: usize) -> Option<()> {
    let value = case.unit.graph.placed().collect::<Vec<_>>().into_iter().rev().nth(index / 4)?;
    let node = case.unit.graph[value].clone();
    let stand_in = match index % 4 {
        number @ 0..2 => constant(&mut case.unit, node.ty, number as u8),
        number => node.args.iter().copied().nth_back(number - 2),
    };
    let graph = &mut case.unit.graph;
    if node.ty != Type::Void || index.is_multiple_of(4) {
        graph.blocks.values_mut().for_each(|block| block.nodes.retain(|other| *other != value));
        if let Some(stand_in) = stand_in {
            replace_uses(graph, value, stand_in);
        }
    }
    Some(())
}

fn jumps_to(graph: &Graph, block: Block) -> Vec<Value> {
    graph.placed().filter(|&value| graph[value].imm == Imm::Target(block)).collect()
}

/// The parameter's users get what the first jump passed, or a constant.
fn drop_param(case: &mut Case, index: usize) -> Option<()> {
    let graph = &mut case.unit.graph;
    let places = |&block: &Block| (0..graph.blocks[block].params.len()).map(move |it| (block, it));
    let (block, position) = graph.layout[1..].iter().flat_map(places).nth(index / 2)?;
    let param = graph.blocks[block].params.remove(position);
    let jumps = jumps_to(graph, block).into_iter();
    let passed: Vec<Value> = jumps.map(|jump| graph[jump].args.remove(position)).collect();
    let ty = graph[param].ty;
    let constant = constant(&mut case.unit, ty, 0).filter(|_| index % 2 == 1);
    replace_uses(&mut case.unit.graph, param, constant.unwrap_or(passed[0]));
    Some(())
}

/// Drops one slot of a state, its caller, or the description of an object.
fn drop_slot(case: &mut Case, index: usize) -> Option<()> {
    let graph = &mut case.unit.graph;
    let states = graph.placed().filter(|&value| graph[value].op == Op::State);
    let operands = |state| (0..graph[state].args.len()).map(move |position| (state, position));
    let (state, position) = states.flat_map(operands).nth(index)?;
    let Imm::Frame(frame) = graph[state].imm else { return None };
    graph[state].args.remove(position);
    if position < graph.frames[frame].slots.len() {
        graph.frames[frame].slots.remove(position);
    }
    Some(())
}

/// Drops the last field of an object, which then needs another shape.
fn drop_field(case: &mut Case, index: usize) -> Option<()> {
    let Unit { graph, symbols, .. } = &mut case.unit;
    let has_field = |&value: &Value| graph[value].op == Op::Object && graph[value].args.len() > 1;
    let object = graph.placed().filter(has_field).nth(index)?;
    graph[object].args.pop();
    graph[object].imm = Imm::Symbol(symbols.push((graph[object].args.len() - 1).to_string()));
    Some(())
}

/// Appends a block to the only one that jumps to it.
fn join_blocks(case: &mut Case, index: usize) -> Option<()> {
    let graph = &mut case.unit.graph;
    let block = *graph.layout.get(index)?;
    if let &[next] = graph.successors(block)
        && graph.blocks[next].params.is_empty()
        && jumps_to(graph, next).len() == 1
    {
        let nodes = std::mem::take(&mut graph.blocks[next].nodes);
        graph.blocks[block].nodes.pop();
        graph.blocks[block].nodes.extend(nodes);
        graph.layout.retain(|&other| other != next);
    }
    Some(())
}
