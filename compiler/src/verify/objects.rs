//! Checks that only frame states use a virtual object, and that each exit has one description of
//! every virtual object that it must allocate.

use crate::Error;
use crate::build::MAX_OBJECTS;
use crate::ir::*;

pub(super) fn check(graph: &Graph) -> Result<(), Error> {
    let is = |op: Op| move |value: &&Value| graph[**value].op == op;
    // A definition comes before its uses, so until the first `virtual` there is little to check.
    let mut has_objects = false;
    for value in graph.placed() {
        let Node { op, args, .. } = &graph[value];
        has_objects |= *op == Op::Virtual;
        if !has_objects && !matches!(op, Op::Object | Op::State) {
            continue;
        }
        match op {
            Op::Object => {
                ensure!(graph[args[0]].op == Op::Virtual, "{value} describes no virtual object");
            }
            Op::State => {
                let mut objects = graph.state(value).into_iter().flat_map(|state| state.objects);
                ensure!(objects.all(|it| is(Op::Object)(&it)), "{value} has a second caller");
            }
            _ => {
                let unreal = args.iter().find(is(Op::Virtual)).or(args.iter().find(is(Op::Object)));
                ensure!(unreal.is_none(), "{value} uses an object that is not allocated");
            }
        }
        let Some(state) = args.first().filter(|_| op.is(Traits::GUARD)) else { continue };
        let objects = graph.state(*state).map_or(&[][..], |state| state.objects);
        ensure!(objects.len() <= MAX_OBJECTS, "{value} exits with more than {MAX_OBJECTS} objects");
        let slots = graph.state_chain(*state).flat_map(|state| state.slots);
        let fields = objects.iter().flat_map(|&object| &graph[object].args);
        for name in slots.chain(fields).filter(is(Op::Virtual)) {
            let descriptions = objects.iter().filter(|&&object| graph[object].args[0] == *name);
            ensure!(descriptions.count() == 1, "{value} needs one description of {name}");
        }
    }
    Ok(())
}
