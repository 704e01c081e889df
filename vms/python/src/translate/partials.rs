//! Calls of a `functools.partial`, as calls of its function.
//!
//! All its fields can change, so they are loaded behind guards. The partial stays on the stack meanwhile.

use super::continuation::{Continuation, Sequel};
use super::instructions::dicts::is_virtual_key;
use super::plans::{Arguments, CallPlan, Callee};
use super::prelude::*;
use crate::bytecode::Opcode::CALL_FUNCTION_EX;

/// One with more arguments takes the general case.
const MAX_BOUND_ARGUMENTS: usize = 8;

pub struct PartialPlan<'a> {
    class: Class,
    call: CallPlan<'a>,
    /// The number of arguments that it has, and the names of its keywords.
    count: usize,
    keywords: Vec<Object>,
}

impl<'a> Translator<'a, '_> {
    pub fn plan_partial(
        &mut self,
        class: Class,
        callee: Callee,
        bound: Arguments,
        given: Arguments,
    ) -> Option<PartialPlan<'a>> {
        let Arguments(count, keywords) = bound;
        let is_plain = count + keywords.len() <= MAX_BOUND_ARGUMENTS
            && keywords.iter().all(|&it| is_virtual_key(it));
        if !is_plain
            || self.i().op == CALL_FUNCTION_EX
            || !runtime::jitd_is_partial_class(class)
            || !self.depend_on(class)
        {
            return None;
        }
        let names = [given.1, keywords].concat();
        let call = self.plan_call(callee, Arguments(count + given.0 + keywords.len(), &names))?;
        // Stock holds the partial's arguments until the call returns. Here only the callee's parameters do.
        let keeps_arguments =
            call.record.readonly_parameters.get() == call.record.code.parameters();
        let is_callable = keeps_arguments && !call.record.code.is_generator()
            // `**kwargs` would show the order of the keywords.
            && (keywords.is_empty() || !call.record.code.takes_keywords());
        is_callable.then(|| PartialPlan { class, call, count, keywords: keywords.into() })
    }

    pub fn call_partial(
        &mut self,
        plan: PartialPlan<'a>,
        partial: Value,
        given: &[Value],
        or: Otherwise,
    ) {
        self.require_class(partial, plan.class, or);
        let [function, bound, named] =
            [at::PARTIAL_FUNCTION, at::PARTIAL_ARGS, at::PARTIAL_KEYWORDS]
                .map(|it| self.load_object(partial, it));
        self.require_callee(function, plan.call.callee, or);
        let sizes = [
            (self.b.load(partial, at::PARTIAL_PLACEHOLDERS), 0),
            (self.b.load(bound, at::TUPLE_LENGTH), plan.count),
            (self.b.load(named, at::DICT_LENGTH), plan.keywords.len()),
        ];
        for (actual, expected) in sizes {
            self.require_op(actual, Op::Ieq, expected as i64, or);
        }
        let (bound, mut args) = (self.b.op(Op::Pin, &[bound]), Vec::new());
        for index in 0..plan.count {
            let index = self.b.int(index as i64);
            args.push(self.item_at(bound, TypeTag::Tuple, index));
        }
        args.extend(given);
        for keyword in plan.keywords {
            let key = self.constant(keyword);
            let place = self.place_of_entry(named, key);
            args.push(self.load_object(place, at::DICT_VALUE));
        }
        self.call_function(plan.call, function, &args, Continuation::Then(Sequel::Keep));
    }
}
