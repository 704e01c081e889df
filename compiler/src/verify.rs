//! The verifier: checks what the passes and the back end rely on.
//!
//! A unit comes from a host's code or from a text, and a mistake in either must end as an error and
//! not as wrong machine code. So every unit is verified before the first pass, and with
//! `JITD=verify` after each pass too. `docs/ir.md` lists the invariants, with the reason for each.
//!
//! This file checks the shape of the graph, dominance, the types of the op table, and the rule that
//! deoptimization rests on. The submodules check the schema, templates, virtual objects and the
//! sizes of exits.
//!
//! Invariant: each check may rely on those before it, and on nothing else about the unit's
//! structure.

use crate::ir::*;
use crate::{Error, x64};
use cranelift_entity::EntitySet;

macro_rules! ensure {
    ($holds:expr, $($problem:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Error::Invalid(format!($($problem)*)));
        }
    };
}

// These come after the macro, so that they can use it.
mod exit_sizes;
mod objects;
mod schema;
mod templates;

/// Checks a host's declarations alone, so that it can hear of a mistake before any unit is built.
pub fn verify_schema(schema: &Schema) -> Result<(), Error> {
    schema::check(schema)
}

/// Checks a unit, and returns the first problem that it finds.
pub fn verify(unit: &Unit) -> Result<(), Error> {
    schema::check(&unit.schema)?;
    templates::check(unit)?;
    let graph = &unit.graph;
    let entry = graph.layout.first().map(|&entry| graph.blocks[entry].params.as_slice());
    let takes_one_int = matches!(entry, Some(&[argument]) if graph[argument].ty == Type::Int);
    ensure!(takes_one_int, "the entry block must take one int");
    check_graph(unit)
}

fn check_graph(unit: &Unit) -> Result<(), Error> {
    let graph = &unit.graph;
    check_blocks(graph)?;
    let cfg = Cfg::new(graph);
    check_edges(graph, &cfg)?;
    check_dominance(unit, &cfg)?;
    // An operand that is not checked by the time of its use is a parameter or a constant.
    let (mut checked, mut types) = (EntitySet::with_capacity(graph.nodes.len()), Vec::new());
    for value in graph.placed() {
        for &arg in &graph[value].args {
            if checked.insert(arg) && graph.is_constant(arg) {
                check_types(unit, arg, &mut types)?;
            }
        }
        checked.insert(value);
        check_types(unit, value, &mut types)?;
    }
    exit_sizes::check(graph)?;
    objects::check(graph)?;
    check_states(unit, &cfg)
}

fn check_blocks(graph: &Graph) -> Result<(), Error> {
    let mut laid_out = EntitySet::new();
    for &block in &graph.layout {
        ensure!(laid_out.insert(block), "{block} is laid out twice");
    }
    for &block in &graph.layout {
        let BlockData { params, nodes, .. } = &graph.blocks[block];
        let is_data = |&param: &Value| !matches!(graph[param].ty, Type::Void | Type::State);
        ensure!(params.iter().all(is_data), "{block} has a parameter that is no value");
        let end = nodes.iter().position(|&value| graph[value].op.is(Traits::TERMINATOR));
        ensure!(
            end.is_some_and(|end| end + 1 == nodes.len()),
            "{block} must end with its one terminator"
        );
        for &target in graph.successors(block) {
            ensure!(laid_out.contains(target), "{block} goes to {target}, which is not laid out");
        }
    }
    Ok(())
}

fn check_edges(graph: &Graph, cfg: &Cfg) -> Result<(), Error> {
    ensure!(cfg.predecessors(graph.layout[0]).is_empty(), "the entry block has a predecessor");
    for &block in &graph.layout[1..] {
        let predecessors = cfg.predecessors(block);
        let reached = predecessors.iter().any(|&from| !cfg.is_back_edge(from, block));
        ensure!(reached, "no block above {block} goes to it");
        let params = &graph.blocks[block].params;
        for &from in predecessors {
            let reducible = !cfg.is_back_edge(from, block) || cfg.dominates(block, from);
            ensure!(reducible, "{from} goes back to {block}, which does not dominate it");
            let Some(edge) = graph.terminator(from).map(|last| &graph[last]) else { continue };
            if edge.op == Op::Branch {
                let alone = predecessors.len() == 1 && params.is_empty();
                ensure!(
                    alone,
                    "{block} is a branch target, so it can have no parameter or other predecessor"
                );
                continue;
            }
            let fits = |(&arg, &param): (&Value, &Value)| {
                graph[arg].ty.join(graph[param].ty) == Some(graph[param].ty)
            };
            let matching =
                edge.args.len() == params.len() && edge.args.iter().zip(params).all(fits);
            ensure!(matching, "the arguments from {from} do not fit the parameters of {block}");
        }
    }
    Ok(())
}

/// Names a node, and the bytecode that it came from.
fn describe(unit: &Unit, value: Value) -> String {
    format!("{value}, the `{}` at {},", unit.graph[value].op, place_of(unit, value))
}

fn place_of(unit: &Unit, value: Value) -> String {
    let Site { function, pc } = unit.graph[value].site;
    format!("pc {pc} of {}", unit.name_of(function))
}

fn check_dominance(unit: &Unit, cfg: &Cfg) -> Result<(), Error> {
    let graph = &unit.graph;
    let mut home = graph.value_table::<Option<Block>>();
    for &block in &graph.layout {
        let data = &graph.blocks[block];
        for &value in data.params.iter().chain(&data.nodes) {
            for &arg in &graph[value].args {
                let visible = home[arg].is_some_and(|home| cfg.dominates(home, block))
                    || graph.is_constant(arg);
                if !visible {
                    let problem =
                        format!("{} uses {arg}, which does not dominate it", describe(unit, value));
                    let (made, used) = (place_of(unit, arg), place_of(unit, value));
                    return Err(Error::Undefined { problem, made, used });
                }
            }
            ensure!(home[value].replace(block).is_none(), "{value} is placed twice");
        }
    }
    Ok(())
}

fn admits(operand: Operand, ty: Type) -> bool {
    match operand {
        Operand::Void => ty == Type::Void,
        Operand::Bool => ty == Type::Bool,
        Operand::Int => ty == Type::Int,
        Operand::Float => ty == Type::Float,
        Operand::State => ty == Type::State,
        Operand::Guest => ty.is_guest(),
        Operand::Any => ty != Type::State,
    }
}

/// `types` is scratch space.
fn check_types(unit: &Unit, value: Value, types: &mut Vec<Type>) -> Result<(), Error> {
    let Node { op, ty, imm, args, .. } = &unit.graph[value];
    types.clear();
    types.extend(args.iter().map(|&arg| unit.graph[arg].ty));
    let (it, schema) = (|| describe(unit, value), &unit.schema);
    let is_declared = match imm {
        Imm::Access(access) => usize::from(access.class.0) < schema.classes.len(),
        _ => (imm.kinds() | ty.kinds()).is_within(schema.values.all()),
    };
    ensure!(is_declared, "{} names a kind or an alias class that the schema lacks", it());
    let declared = op.operands();
    let counted =
        types.len() == declared.len() || op.is(Traits::VARIADIC) && types.len() > declared.len();
    let typed = declared.iter().zip(&*types).all(|(&operand, &ty)| admits(operand, ty));
    ensure!(
        counted && typed && !types.contains(&Type::Void),
        "{} takes {declared:?}, not {types:?}",
        it()
    );
    ensure!(admits(op.result(), *ty), "{} yields {:?}, not {ty:?}", it(), op.result());
    ensure!(imm.kind() == op.imm(), "{} has the wrong immediate", it());
    ensure!(
        agrees_with_operands(unit, &unit.graph[value], types),
        "{} cannot make {ty:?} from {types:?}",
        it()
    );
    Ok(())
}

/// Checks the typing rules that the op table cannot express, such as those behind `Operand::Any`.
fn agrees_with_operands(unit: &Unit, node: &Node, types: &[Type]) -> bool {
    let model = &unit.schema.values;
    let fits = |access: Access, ty: Type| match ty {
        Type::Int => true,
        Type::Float => access.width == Width::U64,
        Type::Guest(_) => {
            let last_word = access.offset.checked_add(model.encoding.stride() - 8);
            access.width == Width::U64 && last_word.is_some()
        }
        _ => false,
    };
    match (node.op, node.imm) {
        (Op::Param, _) => false,
        (Op::Bconst, imm) => matches!(imm, Imm::Int(0 | 1)),
        (Op::Select, _) => {
            types[1].join(types[2]).and_then(|both| both.join(node.ty)) == Some(node.ty)
        }
        (Op::Box, Imm::Kind(kind)) => {
            let payload = types.first().copied().unwrap_or(Type::Void);
            types.len() <= 1
                && payload == model.info(kind).repr.unboxed()
                && node.ty == Type::Guest(kind.into())
        }
        (Op::Pack, _) => types == vec![Type::Int; model.encoding.stride() as usize / 8],
        (Op::Unbox, _) => {
            let kinds = types[0].kinds();
            matches!(node.ty, Type::Int | Type::Float)
                && (kinds.is_empty() || model.payload_type(kinds) == Some(node.ty))
        }
        (Op::Narrow | Op::GuardKind, imm) => {
            (types[types.len() - 1].kinds() & imm.kinds()).is_within(node.ty.kinds())
        }
        (Op::Load, Imm::Access(access)) => fits(access, node.ty),
        (Op::Store | Op::Initialize, Imm::Access(access)) => fits(access, types[1]),
        (Op::CountUp | Op::CountDown, Imm::Access(access)) => {
            (access.class, access.width) == (AliasClass::FRAME, Width::U32)
        }
        (Op::Call, Imm::Callee(callee)) => {
            let passable = |ty: &Type| matches!(ty, Type::Int | Type::Float | Type::Guest(_));
            let returnable = matches!(node.ty, Type::Void | Type::Int | Type::Float);
            let count = |wanted: fn(&&Type) -> bool| types[1..].iter().filter(wanted).count();
            let words = count(|ty| ty.is_guest()) * model.encoding.stride() as usize / 8;
            let (ints, floats) = (count(|ty| **ty == Type::Int), count(|ty| **ty == Type::Float));
            returnable
                && node.ty == callee.result
                && types.iter().all(passable)
                && x64::fits_registers(callee, ints + words, floats)
        }
        (Op::State, Imm::Frame(frame)) => {
            let split = types.split_at_checked(unit.graph.frames[frame].slots.len());
            split.is_some_and(|(slots, rest)| {
                slots.iter().all(|ty| ty.is_guest()) && rest.iter().all(|&ty| ty == Type::State)
            })
        }
        (Op::Virtual, _) => node.ty.kinds().single().is_some(),
        (Op::Object, _) => types.iter().all(|ty| ty.is_guest()),
        (Op::HostOp, Imm::HostOp(template, callee)) => {
            let template = unit.templates.get(template).map(|template| &template.graph);
            let fits = |graph: &Graph| {
                let params = graph.blocks[graph.layout[0]].params.iter().map(|&it| graph[it].ty);
                params.len() == types.len()
                    && params.zip(types).all(|(param, &ty)| param.join(ty) == Some(param))
            };
            template.is_some_and(fits)
                && matches!(node.ty, Type::Void | Type::Int)
                && node.ty == callee.result
        }
        _ => true,
    }
}

/// Whether running the bytecode again after this node would do something twice.
fn is_visible_effect(node: &Node) -> bool {
    let visible = |class: AliasClass| class != AliasClass::FRAME;
    match node.imm {
        Imm::Access(access) => node.op == Op::Store && visible(access.class),
        Imm::Callee(callee) => callee.effects.contains(Effects::RUN_GUEST),
        _ => node.op == Op::Commit,
    }
}

/// Checks that no visible effect lies between a frame state and a guard that resumes at it. The
/// interpreter would repeat such an effect after the exit.
///
/// A routine that runs no guest code has its effect at the `commit` that follows it, so a guard
/// between the two may test whether it failed.
fn check_states(unit: &Unit, cfg: &Cfg) -> Result<(), Error> {
    let graph = &unit.graph;
    let has_effect =
        |block| graph.blocks[block].nodes.iter().any(|&it| is_visible_effect(&graph[it]));
    let loops_with_effects = Loops::new(graph, cfg).summarize(
        graph,
        |any: &mut bool, block| *any |= has_effect(block),
        |any, inner| *any |= inner,
    );
    // An epoch ends at each effect, and where paths from different epochs meet.
    let (mut at_end, mut of_state) = (graph.block_table::<u32>(), graph.value_table());
    let mut fresh = 1..;
    for &block in &graph.layout {
        let forward = cfg.predecessors(block).iter().filter(|&&it| !cfg.is_back_edge(it, block));
        let mut incoming = forward.map(|&from| at_end[from]);
        let agreed = incoming.next().filter(|&first| incoming.all(|other| other == first));
        let mut epoch = agreed.filter(|_| !loops_with_effects[block]).or_else(|| fresh.next());
        for &value in &graph.blocks[block].nodes {
            let node = &graph[value];
            if node.op == Op::State {
                of_state[value] = epoch;
            } else if node.op.is(Traits::GUARD) {
                let state = node.args[0];
                ensure!(
                    of_state[state] == epoch,
                    "{} resumes at {state}, but a visible effect lies between",
                    describe(unit, value)
                );
            } else if is_visible_effect(node) {
                epoch = fresh.next();
            }
        }
        at_end[block] = epoch.unwrap_or_default();
    }
    Ok(())
}
