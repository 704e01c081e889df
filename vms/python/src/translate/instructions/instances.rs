//! `isinstance` and class patterns. Where the wanted classes are constant, it reads the table of `csrc/instance_cache.c` in line.

use crate::abi::{self, WORD};
use crate::translate::prelude::*;
use crate::translate::routines::{ANSWER_QUESTION, IS_INSTANCE};

/// As many as the routine that fills the table takes.
const MAX_CLASSES: usize = 4;

impl Translator<'_, '_> {
    /// The classes, if they are constant and none has its own way to check an instance.
    fn wanted_classes(&mut self, wanted: Value) -> Option<Vec<Class>> {
        let objects: Vec<Object> = match (self.constant_of(wanted), self.parts_of(wanted)) {
            (Some(tuple), _) if tuple.type_tag() == TypeTag::Tuple => tuple.items().collect(),
            (Some(class), _) => vec![class],
            (_, Some((layout, items))) if matches!(*layout, Layout::Tuple(_)) => {
                items.into_iter().map(|it| self.constant_of(it)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let is_few = (1..=MAX_CLASSES).contains(&objects.len());
        let plain = |object: Object| {
            let class =
                object.as_class().filter(|&it| is_few && runtime::jitd_checks_plainly(it))?;
            (class.class() == Class::metaclass() || self.depend_on_class_of(object))
                .then_some(class)
        };
        objects.into_iter().map(plain).collect::<Option<_>>().filter(|_| is_few)
    }

    /// The answer for all instances of a class, if that does not depend on what they give for `__class__`.
    fn known_answer(&mut self, actual: Class, classes: &[Class]) -> Option<bool> {
        let tells_its_class = actual.instance_tag() != TypeTag::Other;
        let considered = if tells_its_class { classes } else { &classes[..1] };
        let is_instance = considered.iter().any(|&class| actual.is_subclass_of(class));
        ((is_instance || tells_its_class) && self.depend_on(actual)).then_some(is_instance)
    }

    pub fn test_instance(&mut self, value: Value, wanted: Value) {
        let Some(classes) = self.wanted_classes(wanted) else {
            let verdict = self.b.call_routine(&IS_INSTANCE, &[value, wanted]);
            // An abstract class has to be asked once about each class.
            let undecided = Otherwise::Cold(self.b.general_case());
            let is_certain =
                self.constant_of(wanted).is_none() && self.b.may_speculate(Reason::Override);
            return self.complete_with_verdict(
                verdict,
                if is_certain { Otherwise::Exit(Reason::Override) } else { undecided },
            );
        };
        if let Some(answer) = self.class_of(value).and_then(|it| self.known_answer(it, &classes)) {
            let answer = self.b.bool(answer);
            return self.complete_with_truth(answer);
        }
        // A test for the one builtin type that has come makes that known to what follows.
        let usual =
            self.site().0.shapes[0].only().and_then(|_| self.site().types().0.next()?[0].class());
        if let Some((usual, answer)) =
            usual.and_then(|it| Some((it, self.known_answer(it, &classes)?)))
        {
            let (other, answer) = (self.b.label(), self.b.bool(answer));
            self.require_class(value, usual, Otherwise::Goto(other));
            self.complete_with_truth(answer);
            self.b.bind(other);
        }
        let verdict = self.look_up_verdict(value, &classes);
        let undecided = self.b.otherwise(Reason::Override);
        self.complete_with_verdict(verdict, undecided);
    }

    /// A class pattern. Only one that has attributes to fetch needs the general case, and only if it matches.
    pub fn match_class(&mut self) {
        let (subject, wanted, names) = (self.operand(0), self.operand(1), self.operand(2));
        let is_class = self.constant_of(wanted).and_then(Object::as_class).is_some();
        let Some(classes) = is_class.then(|| self.wanted_classes(wanted)).flatten() else {
            return self.b.fall_back();
        };
        let (verdict, may_match) = (self.look_up_verdict(subject, &classes), self.b.label());
        self.require_op(verdict, Op::Ieq, abi::IS_NO_INSTANCE, Otherwise::Goto(may_match));
        let none = self.constant(Object::none());
        self.complete(&[none]);
        self.b.bind(may_match);
        if self.i().arg != 0 || self.constant_of(names) != Some(Object::empty_tuple()) {
            return self.b.fall_back();
        }
        self.require_unequal(verdict, 0, Reason::Override);
        self.complete(&[names]);
    }

    fn complete_with_verdict(&mut self, verdict: Value, undecided: Otherwise) {
        self.require_unequal(verdict, 0, undecided);
        let is_instance = self.test(verdict, Op::Ieq, abi::IS_INSTANCE);
        self.complete_with_truth(is_instance);
    }

    fn look_up_verdict(&mut self, value: Value, classes: &[Class]) -> Value {
        let question =
            runtime::jitd_question_about(Some(classes[0]).filter(|_| classes.len() == 1));
        let value = self.b.materialize(value);
        let (missed, done) = (self.b.label(), self.b.label());
        let class = self.b.load(value, at::CLASS);
        let version = self.b.load(class, at::CLASS_VERSION);
        let sum = self.b.op_int(
            Op::Iadd,
            version,
            question * abi::QUESTION_STRIDE % abi::INSTANCE_ANSWERS,
        );
        let index = self.b.op_int(Op::Iand, sum, abi::INSTANCE_ANSWERS - 1);
        let offset = self.b.op_int(Op::Imul, index, WORD as i64);
        let table = self.address((&raw const runtime::jitd_instance_answers).addr(), || {
            "answers of isinstance".into()
        });
        let place = self.b.op(Op::Iadd, &[table, offset]);
        let (kept, tag) =
            (self.b.load(place, at::INSTANCE_ANSWER), self.b.op_int(Op::Shl, version, 32));
        let rest = self.b.op(Op::Ixor, &[tag, kept]);
        let verdict = self.b.op_int(Op::Ixor, rest, question << 2);
        self.require_op(
            verdict,
            Op::Ult,
            if question == 0 { 0 } else { 4 },
            Otherwise::Cold(missed),
        );
        self.b.goto(done, &[verdict]);

        self.b.bind(missed);
        let mut args = vec![value, self.b.int(question)];
        args.extend(classes.iter().map(|&it| self.address_of(*it)));
        args.resize(2 + MAX_CLASSES, self.b.int(0));
        let verdict = self.b.call_routine(&ANSWER_QUESTION, &args);
        self.b.join(done, verdict)
    }
}
