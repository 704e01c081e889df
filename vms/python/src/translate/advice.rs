//! Tells the program's author why the current instruction takes its general case.

use super::prelude::*;
use crate::bytecode::Opcode::*;
use crate::jit::{Called, IS_OWNER, watch};
use jitd_agent::{Advice, Topic};
use std::time::Duration;

/// An estimate of what it costs over a fast path.
const COST_OF_GENERAL_CASE: Duration = Duration::from_nanos(25);

const NEEDS_REAL_FRAME: [&str; 2] = [
    "often raises, or has its frame looked at",
    "Test for the case instead of raising, and keep sys._getframe off the hot path.",
];

/// A topic, the problem and its remedy.
type Finding = (Topic, String, &'static str);

impl Translator<'_, '_> {
    pub fn advise_on_general_case(&mut self) {
        let finding = self.b.agent().wants_advice().then(|| self.finding()).flatten();
        let place = self.current().analysis.function.place(Some(self.current().pc));
        if let Some(((topic, problem, remedy), place)) = finding.zip(place) {
            let cost = COST_OF_GENERAL_CASE;
            self.b.advise(|| Some(Advice::new(topic, place, problem, remedy, cost)));
        }
    }

    fn finding(&mut self) -> Option<Finding> {
        match self.i().op {
            LOAD_ATTR | STORE_ATTR => self.on_attribute(),
            CALL | CALL_KW | CALL_FUNCTION_EX => self.on_call(),
            BINARY_OP | COMPARE_OP => self.on_operands(),
            _ => None,
        }
    }

    fn on_changing(&self, class: Class) -> Option<Finding> {
        let problem = format!("The class {} keeps being changed.", class.title());
        let remedy =
            "Keep what changes in an instance or a global, not in an attribute of the class.";
        let keeps_changing = self.jit.watches.classes.keeps_changing(&self.jit.vm, class);
        keeps_changing.then_some((Topic::Redefinition, problem, remedy))
    }

    fn on_attribute(&self) -> Option<Finding> {
        let (seen, has_more) = self.site().classes();
        let mut classes = seen.filter_map(|it| self.jit.resolve_class(it & !IS_OWNER));
        classes.find_map(|class| self.on_changing(class)).or_else(|| {
            let problem = format!("`.{}` is used on more than 4 classes here.", self.name().text());
            let remedy = "Use fewer classes here, or give the usual ones a line of their own.";
            has_more.then_some((Topic::Types, problem, remedy))
        })
    }

    fn on_call(&mut self) -> Option<Finding> {
        let callable = self.operand(0);
        let (calls, has_more) = self.site().calls();
        let seen = calls.flatten().filter(|it| it.called == Called::Function);
        let known = self.constant_of(callable).and_then(Object::as_function).map(|it| it.code());
        let seen = seen.filter_map(|call| watch::resolve(&self.jit.vm, call.address)?.as_code());
        let obstacle = known.into_iter().chain(seen).find_map(|code| {
            let needs_real_frame = self.jit.record_of(code)?.needs_real_frame.get();
            let [why, remedy] =
                (needs_real_frame && !code.is_generator()).then_some(NEEDS_REAL_FRAME)?;
            let problem = format!("{} is not inlined: it {why}.", code.name().text());
            Some((Topic::NotInlined, problem, remedy))
        });
        let problem = "More than 4 functions are called here.".into();
        let remedy = "Give the usual callees a line of their own.";
        obstacle.or(has_more.then_some((Topic::Types, problem, remedy)))
    }

    fn on_operands(&self) -> Option<Finding> {
        let (mut pairs, has_more) = self.site().types();
        if self.site().saw(Seen::UNUSUAL) && pairs.all(|pair| pair == [TypeTag::Int; 2]) {
            let problem = "These ints have more than 62 bits, or the operation raises.".into();
            let remedy = "Reduce or mask them earlier, if only their low bits matter.";
            return Some((Topic::Types, problem, remedy));
        }
        let problem = "The operands have more than 4 combinations of types.".into();
        let remedy = "Give each type a line, or a function, of its own.";
        has_more.then_some((Topic::Types, problem, remedy))
    }
}
