//! Says why a side exit was taken, in Python's terms. The frames have been rebuilt by then.

use crate::bytecode::Opcode::*;
use crate::cpython::{Class, Object, Thread, runtime};
use crate::jit::{IS_OWNER, Jit, Record, Site};
use jitd_agent::ir::Reason;
use jitd_agent::{Exit, Explanation};

/// An operand whose class compiled code was not made for.
struct Mismatch<'a> {
    site: Site<'a>,
    seen: Class,
    /// The operand is that class itself, and no instance of it.
    is_owner: bool,
    /// Its place in the site's pairs of types. None if the site records classes.
    side: Option<usize>,
}

/// One guard after a call tests for all of the first three.
fn cause_of_watched(thread: Thread, exit: &Exit, raises: bool) -> Reason {
    if thread.exception().is_some() || raises {
        Reason::Exception
    } else if runtime::jitd_has_new_events() {
        Reason::Tool
    } else if thread.frames().take(exit.frames().count()).any(|it| it.frame_object().is_some()) {
        Reason::Introspection
    } else {
        Reason::Watched
    }
}

/// The record of the innermost frame, if that is about to run the instruction whose guard has failed.
fn blamed_record<'a>(exit: &Exit) -> Option<&'a Record> {
    let ((blamed, pc), innermost) = (exit.blame(), exit.frames().next_back()?);
    let is_there =
        innermost.note != 0 && innermost.pc == pc && innermost.function.token() == blamed.token();
    // SAFETY: the frame owns a reference to its code.
    is_there.then(|| unsafe { Record::of(blamed) })
}

fn mismatch<'a>(exit: &Exit) -> Option<Mismatch<'a>> {
    let (analysis, frame) = (blamed_record(exit)?.analysis()?, Thread::current().frame()?);
    let (i, site) = (analysis.bytecode.at(exit.blame().1), analysis.site(exit.blame().1));
    let observed = site.0.observations()?;
    let operand = |index: u32| frame.peek(i.popped.checked_sub(1 + index)?);
    let first = match i.op {
        LOAD_ATTR | STORE_ATTR => {
            let owner = frame.peek(0)?;
            let class = owner.as_class().filter(|_| i.op == LOAD_ATTR);
            let seen = class.unwrap_or(owner.class());
            return Some(Mismatch { site, seen, is_owner: class.is_some(), side: None });
        }
        BINARY_OP | COMPARE_OP | UNARY_NEGATIVE | UNARY_INVERT | UNPACK_SEQUENCE | TO_BOOL
        | GET_ITER => 0,
        CONTAINS_OP | STORE_SUBSCR => 1,
        _ => return None,
    };
    let usual = site.types().0.next();
    let differs =
        |&(side, object): &(usize, Object)| usual.is_some_and(|it| it[side] != object.type_tag());
    let mut operands =
        [0, 1].into_iter().filter_map(|side| Some((side, operand(first + side as u32)?)));
    match operands.find(differs) {
        Some((side, object)) => {
            Some(Mismatch { site, seen: object.class(), is_owner: false, side: Some(side) })
        }
        None if observed.targets.is_empty() => None,
        None => Some(Mismatch { site, seen: operand(first)?.class(), is_owner: false, side: None }),
    }
}

pub fn explain(exit: &Exit) -> Explanation {
    match exit.reason() {
        Reason::Watched => {
            let instruction = blamed_record(exit)
                .and_then(Record::analysis)
                .map(|it| it.bytecode.at(exit.blame().1));
            let raises = instruction.is_some_and(|i| i.always_raises());
            Explanation::new(cause_of_watched(Thread::current(), exit, raises), None)
        }
        reason @ (Reason::Type | Reason::Target) => {
            Explanation::new(reason, mismatch(exit).map(|it| it.seen.address()))
        }
        reason => Explanation::new(reason, None),
    }
}

/// The classes in the profile, and the one that has come. By now the profile may have that too.
pub fn name_classes(jit: &Jit, exit: &Exit) -> Option<[String; 2]> {
    let Mismatch { site, seen, is_owner, side } = mismatch(exit)?;
    let seen = (seen, is_owner);
    let types =
        side.into_iter().flat_map(|side| site.types().0.filter_map(move |it| it[side].class()));
    let mut classes = Vec::from_iter(types.map(|class| (class, false)));
    if classes.iter().all(|&class| class == seen) {
        let resolve = |it| Some((jit.resolve_class(it & !IS_OWNER)?, it & IS_OWNER != 0));
        classes.extend(site.classes().0.filter_map(resolve));
    }
    let title = |(class, is_owner): (Class, bool)| match is_owner {
        true => format!("type[{}]", class.title()),
        false => class.title(),
    };
    let mut names = Vec::from_iter(classes.into_iter().filter(|&class| class != seen).map(title));
    names.sort_unstable();
    names.dedup();
    (!names.is_empty()).then(|| [names.join(" or "), title(seen)])
}
