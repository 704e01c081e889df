//! Collects type feedback: records what an instruction is about to do, from the interpreter's stack.
//!
//! CPython's own inline caches show only one class at a polymorphic site. So profiled code has a
//! `sys.monitoring` event before each instruction, which comes here. [`Site`] has the encoding.
//!
//! The profiler must run no guest code. Its methods give up with `?` on whatever they cannot inspect,
//! and the results of most of them mean nothing else.

use crate::bytecode::{Instruction, Opcode::*, Operator};
use crate::cpython::lookup::{self, Load, Store};
use crate::cpython::{
    Builtin, Class, Found, Frame, Method, Object, Packed, PyFunction, TypeTag, runtime,
};
use crate::jit::{Analysis, Call, Called, IS_OWNER, Jit, Record, Seen, Site};
use crate::translate;
use jitd_agent::ProfileCause;
use jitd_agent::ir::Pc;
use smallvec::SmallVec;
use std::ffi::CStr;

struct Profiler<'a> {
    jit: &'a Jit,
    frame: Frame,
    record: &'a Record,
    analysis: &'a Analysis,
    i: Instruction,
    site: Site<'a>,
}

/// Returns whether the instruction is to be reported again.
pub fn record(jit: &Jit, record: &Record, frame: Frame, offset: u32) -> Option<bool> {
    let analysis = jit.analyze(record)?;
    let pc = analysis.bytecode.pc_at(offset)?;
    let (i, site) =
        (Some(analysis.bytecode.at(pc)).filter(|i| i.start == offset)?, analysis.site(pc));
    let profiler = Profiler { jit, frame, record, analysis, i, site };
    if analysis.bytecode.is_silent(pc) {
        if site.0.own_runs() == 0 {
            analysis.function.record_run(pc, 0);
        }
        profiler.operands();
        return Some(false);
    }
    let silent = (0..pc).rev().take_while(|&it| analysis.bytecode.is_silent(it)).count();
    let run = analysis.function.record_run(pc, silent as u32)?;
    if run.is_first && !run.is_thorough && i.op == JUMP_BACKWARD {
        record.profile(ProfileCause::LateLoop);
    }
    // An instruction has raised if its handler is the next to run.
    let previous = analysis.last_profiled.replace(run.is_thorough.then_some(pc));
    let leads_here =
        |&from: &u32| analysis.bytecode.at(from).handler.is_some_and(|it| it.target == offset);
    if let Some(raiser) = previous.filter(leads_here) {
        note_exception(jit, record, frame, raiser);
    }
    if run.is_thorough && i.always_raises() {
        note_exception(jit, record, frame, pc);
    }
    profiler.deaths();
    profiler.operands();
    Some(!profiler.is_appending(pc))
}

/// Has the function keep a real frame if it raises often, other than to a clause that ignores the exception.
fn note_exception(jit: &Jit, record: &Record, frame: Frame, pc: Pc) -> Option<()> {
    // Once there is a unit, its exits show which exceptions are worth another.
    let analysis = record.analysis().filter(|_| !record.has_unit())?;
    let (i, site) = (analysis.bytecode.at(pc), analysis.site(pc));
    let is_silent = match i.op {
        _ if site.saw(Seen::MISSES) => analysis.bytecode.may_drop_exception(&i),
        RAISE_VARARGS if i.handler.is_none() => jit.may_drop_exception_below(frame),
        RAISE_VARARGS => analysis.bytecode.may_drop_exception(&i),
        CALL | CALL_KW => !site.saw(Seen::REENTRANT) && analysis.bytecode.may_drop_exception(&i),
        _ => false,
    };
    let runs = site.0.runs().max(analysis.runs_of_start());
    if !is_silent && (record.needs_real_frame.get() || analysis.function.record_exception(runs)) {
        jit.force_recompile(record, true, Some((pc, Seen::RAISES)));
    }
    Some(())
}

impl Profiler<'_> {
    fn operand(&self, index: u32) -> Option<Object> {
        self.frame.peek(self.i.popped.checked_sub(1 + index)?)
    }

    /// Whether this is either instruction of a `text += more` with a long text. The interpreter copies
    /// the text each time for as long as one of them reports.
    fn is_appending(&self, pc: Pc) -> bool {
        let bytecode = &self.analysis.bytecode;
        let sum = match self.i.op {
            BINARY_OP => Some(pc),
            STORE_FAST | STORE_FAST_LOAD_FAST => bytecode.pc_at(self.i.start.wrapping_sub(1)),
            _ => None,
        };
        sum.is_some_and(|pc| bytecode.local_of_sum(pc).is_some())
            && self.operand(0).is_some_and(Object::is_long_string)
    }

    fn note_temporary_arrays(&self) {
        let mut operands = (0..self.i.popped).filter_map(|below| self.frame.owned_on_stack(below));
        self.site
            .note_if(operands.any(|it| runtime::jitd_is_unshared_array(it)), Seen::TEMPORARY_ARRAY);
    }

    /// Notes whether the instruction drops the last reference to an object that has a finalizer.
    fn deaths(&self) {
        let is_dropped = matches!(
            self.i.op,
            POP_TOP | POP_ITER | END_SEND | TO_BOOL | POP_JUMP_IF_NONE | POP_JUMP_IF_NOT_NONE
        );
        let operand = is_dropped.then(|| self.frame.owned_on_stack(self.i.popped - 1));
        let locals = self.i.assigned().map(|index| self.frame.owned_local(index));
        let mut dropped = operand.into_iter().chain(locals).flatten();
        let finalizes = |it: Object| it.count() == 1 && !runtime::jitd_can_free_at_once(it);
        self.site.note_if(dropped.any(finalizes), Seen::FINALIZES);
    }

    /// Notes that the fast path cannot handle these operands, and that the general case may run guest code.
    fn note_general_case_if(&self, condition: bool) {
        self.site.note_if(condition, Seen::UNUSUAL | Seen::REENTRANT);
    }

    fn operands(&self) -> Option<()> {
        match self.i.op {
            BINARY_OP => {
                self.binary(Operator::of(self.i.arg), self.operand(0)?, self.operand(1)?)?
            }
            CONTAINS_OP => {
                self.types(self.operand(1), None);
                let answer = runtime::jitd_try_contains(self.operand(1)?, self.operand(0)?);
                match self.special(self.operand(1)?, c"__contains__") {
                    Some(()) => _ = self.class(self.operand(1)?),
                    None if self.hashed(self.operand(0)?).is_some() => {
                        _ = self.class(self.operand(1)?)
                    }
                    None => {
                        self.site.note_position(0);
                        self.note_general_case_if(answer < 0)
                    }
                }
            }
            COMPARE_OP => self.comparison(self.operand(0)?, self.operand(1)?),
            UNARY_NEGATIVE | UNARY_INVERT => {
                self.types(self.operand(0), None);
                self.note_temporary_arrays();
            }
            UNPACK_SEQUENCE => {
                self.types(self.operand(0), None);
                self.class(self.operand(0).filter(|it| it.type_tag() == TypeTag::Other)?);
            }
            GET_AWAITABLE | GET_YIELD_FROM_ITER | LOAD_SPECIAL | RAISE_VARARGS => {
                _ = self.class(self.operand(0)?)
            }
            TO_BOOL => {
                let object = self.operand(0)?;
                self.class(object);
                self.special(object, c"__bool__").or_else(|| self.special(object, c"__len__"));
            }
            RETURN_VALUE => {
                self.site.note_if(self.operand(0)? == Object::not_implemented(), Seen::UNUSUAL)
            }
            FORMAT_SIMPLE | CONVERT_VALUE => {
                self.types(self.operand(0), None);
                let is_inline = matches!(self.operand(0)?.type_tag(), TypeTag::Str | TypeTag::Int);
                self.site.note_if(!is_inline, Seen::REENTRANT);
            }
            BINARY_SLICE => {
                self.slice(self.operand(0)?, Some([self.operand(1)?, self.operand(2)?]))
            }
            GET_ITER | FOR_ITER => {
                let class = self.class(self.operand(0)?);
                let method = if self.i.op == GET_ITER { c"__iter__" } else { c"__next__" };
                let is_inline = translate::has_inline_iteration(class)
                    || self.is_fused(0)
                    || self.visit_special(class, method).is_some();
                self.site.note_if(!is_inline, Seen::REENTRANT);
                self.note_general_case_if(runtime::jitd_has_split_table(self.operand(0)?));
            }
            STORE_SUBSCR => {
                self.item(self.operand(1)?, self.operand(2)?);
                self.visit_special(self.operand(1)?.class(), c"__setitem__");
            }
            LOAD_ATTR => self.get_attribute(self.operand(0)?)?,
            STORE_ATTR => self.set_attribute(self.operand(1)?)?,
            LOAD_SUPER_ATTR => {
                self.analysis.owner.set(self.jit.track_class(self.operand(1)?.as_class()?));
                self.class(self.operand(2)?);
            }
            LOAD_GLOBAL | LOAD_NAME | STORE_GLOBAL | STORE_NAME
                if self.analysis.has_many_globals() => {}
            LOAD_GLOBAL | LOAD_NAME => {
                let name = self.record.name_of(&self.i)?;
                for dict in self.frame.namespaces()? {
                    self.jit.watches.namespaces.note_use(&self.jit.vm, dict, name);
                    if !dict.is_sure_to_lack(name) {
                        break;
                    }
                }
            }
            STORE_NAME if !self.frame.has_globals_for_locals() => {}
            STORE_GLOBAL | STORE_NAME => {
                let ([globals, _], name) =
                    (self.frame.namespaces()?, self.record.name_of(&self.i)?);
                self.site.note_replaced(globals.get(name)?.type_tag());
                self.jit.watches.namespaces.note_assignment(&self.jit.vm, globals, name);
            }
            LIST_EXTEND => self.length(self.operand(self.i.arg)?),
            DICT_MERGE => {
                let more = self.operand(self.i.popped - 1)?.as_dict();
                self.site.note_if(more.is_none_or(|it| it.length() > 0), Seen::UNUSUAL);
            }
            YIELD_VALUE => self.types(self.operand(0), None),
            CALL if self.is_fused(2) && translate::is_consumer(self.operand(0)?) => {
                // A call of `join` or `tuple` is left, with a list.
                self.site.note(Seen::UNUSUAL)
            }
            CALL | CALL_KW | CALL_FUNCTION_EX => {
                if self.i.op == CALL_FUNCTION_EX {
                    self.length(self.operand(2)?);
                }
                let call = self.call(self.operand(0)?);
                self.site.note_if(call.is_none(), Seen::REENTRANT);
                self.site.note_call(call);
            }
            BUILD_SET | DELETE_SUBSCR | MAP_ADD | SET_ADD | STORE_SLICE => {
                self.site.note(Seen::REENTRANT)
            }
            _ => {}
        }
        Some(())
    }

    /// Whether the operand is a new generator that is likely to be fused, and then to make no reentrant call.
    fn is_fused(&self, index: u32) -> bool {
        let code =
            self.operand(index).filter(|it| it.count() == 1).and_then(Object::code_of_generator);
        let analysis = code.and_then(|it| self.jit.record_of(it)?.analysis());
        analysis.is_some_and(|it| translate::is_fusable(it) && !it.makes_reentrant_calls())
    }

    fn class(&self, object: Object) -> Class {
        self.site.note_class(self.jit.track_class(object.class()));
        object.class()
    }

    fn length(&self, unpacked: Object) {
        self.site
            .note_length((unpacked.type_tag() == TypeTag::Tuple).then(|| unpacked.items().len()));
    }

    fn types(&self, left: Option<Object>, right: Option<Object>) {
        self.site.note_types([left, right].map(|it| it.map_or(TypeTag::None, Object::type_tag)));
        for int in [left, right].into_iter().flatten().filter(|it| it.type_tag() == TypeTag::Int) {
            match int.as_int() {
                Some(number) => self.site.note_if(number.unsigned_abs() >> 30 != 0, Seen::WIDE),
                None => self.site.note(Seen::UNUSUAL),
            }
        }
    }

    fn binary(&self, operator: Operator, left: Object, right: Object) -> Option<()> {
        if operator == Operator::Subscript
            && right.class() == Class::slice()
            && left.type_tag() != TypeTag::Other
        {
            self.types(Some(left), Some(right));
            self.slice(left, right.bounds_of_slice());
            return Some(());
        } else if operator == Operator::Subscript {
            self.item(left, right);
            self.visit_special(left.class(), c"__getitem__");
            return Some(());
        }
        self.types(Some(left), Some(right));
        self.note_temporary_arrays();
        if left.type_tag() == TypeTag::Other {
            self.class(left);
        }
        let is_inline = translate::has_fast_path(self.i, [left, right].map(Object::type_tag))
            || self.operator_method(left, right).is_some();
        self.site.note_if(!is_inline, Seen::REENTRANT);
        let [left, right] = [left.as_int()?, right.as_int()?].map(i128::from);
        let result = match operator {
            Operator::Multiply => left * right,
            Operator::ShiftLeft => left << right.clamp(0, 63),
            _ => 0,
        };
        self.site.note_if(result.unsigned_abs() >> 62 != 0, Seen::UNUSUAL);
        Some(())
    }

    fn comparison(&self, left: Object, right: Object) {
        self.types(Some(left), Some(right));
        self.class(left);
        let mut instances =
            [left, right].into_iter().filter(|it| it.type_tag() == TypeTag::Other).peekable();
        if self.operator_method(left, right).is_none() && instances.peek().is_some() {
            let are_plain = instances.all(|it| it.class().compares_like_object());
            self.site.note(if are_plain { Seen::CACHED } else { Seen::UNUSUAL });
        }
    }

    /// None if the left operand has no method in Python for this instruction.
    fn operator_method(&self, left: Object, right: Object) -> Option<()> {
        self.visit(lookup::operator_method(left.class(), self.i, &mut lookup::NoDependencies)?);
        self.site.note(Seen::SPECIAL_METHOD);
        let is_builtin = match right.type_tag() {
            TypeTag::Other => false,
            ty => self.i.op == COMPARE_OP || matches!(ty, TypeTag::Int | TypeTag::Float),
        };
        self.note_general_case_if(!is_builtin && right.class() != left.class());
        Some(())
    }

    fn special(&self, object: Object, name: &'static CStr) -> Option<()> {
        self.visit_special(object.class(), name)?;
        self.site.note(Seen::SPECIAL_METHOD);
        Some(())
    }

    /// None unless the key has a `__hash__` in Python.
    fn hashed(&self, key: Object) -> Option<()> {
        self.visit_special(key.class(), c"__hash__")?;
        let last = self.analysis.hashed.replace(self.jit.track_class(key.class()));
        self.site.note_if(last != 0 && last != key.class().address(), Seen::REENTRANT);
        self.site.note(Seen::HASHES | Seen::UNUSUAL);
        Some(())
    }

    fn slice(&self, sequence: Object, bounds: Option<[Object; 2]>) {
        let is_plain =
            bounds.is_some_and(|[start, stop]| runtime::jitd_can_slice(sequence, start, stop));
        self.site.note_if(is_plain, Seen::SLICES);
        self.note_general_case_if(!is_plain);
    }

    fn item(&self, container: Object, key: Object) -> Option<()> {
        let old = if let Some(dict) = container.as_dict() {
            self.types(Some(container), None);
            if self.i.op == STORE_SUBSCR && dict.is_sure_to_lack(key) {
                self.site.note(Seen::ADDS);
                return Some(());
            } else if self.i.op != STORE_SUBSCR && self.hashed(key).is_some() {
                return Some(());
            } else if self.i.op != STORE_SUBSCR {
                self.site.note_position(runtime::jitd_key_position(dict, key));
                self.site.note_if(dict.is_sure_to_lack(key), Seen::MISSES);
                let is_silent =
                    dict.is_sure_to_lack(key) && self.analysis.bytecode.may_drop_exception(&self.i);
                self.note_general_case_if(dict.place_of(key).is_none() && !is_silent);
                return Some(());
            }
            dict.get(key)
        } else {
            self.types(Some(container), Some(key));
            if container.type_tag() == TypeTag::Other {
                self.class(container);
                if let Some(packed) = Packed::of(container) {
                    self.site.note_packed(packed);
                }
            } else if key.type_tag() != TypeTag::Int {
                self.site.note(Seen::REENTRANT);
            }
            let index = key.as_int()?;
            self.site.note_if(index < 0, Seen::NEGATIVE_INDEX);
            if !matches!(container.type_tag(), TypeTag::List | TypeTag::Tuple) {
                return None;
            }
            let index = if index < 0 { index + container.items().len() as i64 } else { index };
            container.item(index.try_into().unwrap_or(u32::MAX))
        };
        self.note_general_case_if(old.is_none());
        self.site.note_replaced(old?.type_tag());
        Some(())
    }

    fn get_attribute(&self, owner: Object) -> Option<()> {
        let (name, is_called) = (self.record.name_of(&self.i)?, self.i.pushed == 2);
        let found = owner.try_attribute(name);
        self.site.note_cached(found == Found::Value || (found == Found::Method && is_called));
        self.site.note_if(found == Found::Value && is_called, Seen::CALLS_VALUE);
        if let Some(class) = owner.as_class() {
            self.site.note_class(self.jit.track_class(class) | IS_OWNER);
            return Some(());
        }
        let class = self.class(owner);
        if let Some(dict) = owner.module_dict() {
            self.jit.watches.namespaces.note_use(&self.jit.vm, dict, name);
        }
        let (has_values, dict) = owner.attribute_storage();
        self.site.note_if(dict.is_some() && !has_values, Seen::UNUSUAL);
        let position =
            dict.and_then(Object::as_dict).map(|it| runtime::jitd_key_position(it, name));
        self.site.note_position(position.unwrap_or(0));
        if found == Found::Unknown
            && let Load::Property(function) | Load::Hook(function, _) | Load::Getter(function, ..) =
                lookup::resolve_load(class, name, false, false, &mut lookup::NoDependencies)?
        {
            self.visit(function);
        }
        Some(())
    }

    fn set_attribute(&self, owner: Object) -> Option<()> {
        let (class, name) = (self.class(owner), self.record.name_of(&self.i)?);
        self.site.note_cached(runtime::jitd_can_store_attribute(owner, name, false));
        match lookup::resolve_store(class, name, &mut lookup::NoDependencies)? {
            Store::Property(setter) | Store::Hook(setter) => _ = self.visit(setter),
            Store::Field(_) if owner.attribute_storage().1.is_some() => {
                self.site.note(Seen::UNUSUAL)
            }
            Store::Field(place) => {
                // SAFETY: instances of the class have the place, which without a dict is in use.
                let old = unsafe { owner.attribute_at(place.offset()) };
                self.site.note(if old.is_some() { Seen::REPLACES } else { Seen::ADDS });
                self.site.note_replaced(old?.type_tag());
            }
        }
        Some(())
    }

    fn call(&self, callable: Object) -> Option<Call> {
        let has_self = self.operand(1).is_some();
        let first = if has_self { 1 } else { 2 };
        let note_arguments = || self.types(self.operand(first), self.operand(first + 1));
        let (called, address) = if let Some(function) = callable.as_function() {
            (Called::Function, self.visit(function)?)
        } else if let Some([function, _]) = callable.as_method().filter(|_| !has_self) {
            (Called::BoundMethod, self.visit(function.as_function()?)?)
        } else if let Some(class) = callable.as_class() {
            note_arguments();
            let is_converted =
                translate::has_inline_conversion(class, self.operand(first).map(Object::class));
            let is_made_inline = class.is_plain()
                || lookup::factory(class, &mut lookup::NoDependencies)
                    .and_then(|it| self.visit(it))
                    .is_some();
            self.site.note_if(!is_converted && !is_made_inline, Seen::REENTRANT);
            self.visit_special(class, c"__init__");
            (Called::Class, self.jit.track_class(class))
        } else if let Some([function, bound, named]) = callable.as_partial() {
            self.jit.partial_class.set(self.jit.track_class(callable.class()));
            self.length(bound);
            // Keywords are known only where the partial is a constant.
            let code = self
                .visit(function.as_function()?)
                .filter(|_| named.as_dict().is_some_and(|it| it.length() == 0));
            (Called::Other, code?)
        } else if self.visit_special(callable.class(), c"__call__").is_some() {
            (Called::Other, self.jit.track_class(callable.class()))
        } else {
            let args = (first..self.i.popped).filter_map(|index| self.operand(index));
            self.native(callable, args.collect())?
        };
        Some(Call { called, address, has_self })
    }

    fn native(&self, callable: Object, mut args: SmallVec<[Object; 6]>) -> Option<(Called, usize)> {
        let bound =
            callable.as_native_method().filter(|&[method, _]| Builtin::of(method).is_some());
        let (called, function) =
            bound.map_or((Called::Other, callable), |it| (Called::BoundMethod, it[0]));
        if let Some(builtin) = Builtin::of(function) {
            args.insert_many(0, bound.map(|[_, receiver]| receiver));
            self.types(args.first().copied(), args.get(1).copied());
            let is_misplaced = function
                .class_of_method()
                .is_some_and(|it| args.first().map(|it| it.class()) != Some(it));
            self.note_general_case_if(is_misplaced || !self.suits_fast_path(builtin, &args));
            return Some((called, self.jit.track_builtin(function)?));
        }
        self.site.note(Seen::REENTRANT);
        let handle = self.jit.track_native(callable)?;
        let Some(class) = callable.class_of_method() else {
            return Some((Called::BoundMethod, handle));
        };
        self.site.note_if(args.first()?.class() != class, Seen::UNUSUAL);
        Some((Called::Other, handle))
    }

    fn suits_fast_path(&self, builtin: Builtin, args: &[Object]) -> bool {
        match (builtin, args) {
            (Builtin::Len, &[object]) => {
                if self.special(object, c"__len__").is_some() {
                    self.analysis.measured.set(self.jit.track_class(object.class()));
                }
                true
            }
            (Builtin::SetAttr | Builtin::GenericSetAttr, &[owner, name, _]) => {
                name.class() == Class::str()
                    && runtime::jitd_can_store_attribute(
                        owner,
                        name,
                        builtin == Builtin::GenericSetAttr,
                    )
            }
            (Builtin::Hash, &[object]) => runtime::jitd_try_hash(object) != -1,
            (Builtin::Iter, &[object]) => translate::has_inline_iteration(object.class()),
            (Builtin::Next, &[object, ..]) => translate::has_inline_iteration(object.class()),
            (Builtin::IsInstance, &[object, class]) => {
                runtime::jitd_is_instance(object, class) != 0
            }
            (Builtin::GetAttr | Builtin::HasAttr, &[object, name, ..]) => {
                match object.try_attribute(name) {
                    Found::Unknown => false,
                    Found::Method => builtin == Builtin::HasAttr,
                    Found::Nothing => builtin == Builtin::HasAttr || args.len() == 3,
                    Found::Value => true,
                }
            }
            (
                Builtin::Method(Method::Get | Method::SetDefault | Method::TakesKey),
                &[container, key, ..],
            ) => {
                if builtin == Builtin::Method(Method::Get) && self.hashed(key).is_some() {
                    return true;
                } else if let Some(dict) = container.as_dict() {
                    self.site.note_position(runtime::jitd_key_position(dict, key));
                }
                runtime::jitd_try_contains(container, key) >= 0
            }
            (Builtin::Method(Method::TakesSequence), &[_, items]) => {
                matches!(items.type_tag(), TypeTag::List | TypeTag::Tuple)
            }
            (Builtin::Method(Method::Text(_)), _) => {
                args.iter().all(|&it| runtime::jitd_is_text_operand(it) != 0)
            }
            _ => true,
        }
    }

    fn visit_special(&self, class: Class, name: &'static CStr) -> Option<usize> {
        self.visit(lookup::special_method(class, name, &mut lookup::NoDependencies)?)
    }

    /// Has a callee profiled too, so that it can be inlined. Returns the address of its code.
    fn visit(&self, function: PyFunction) -> Option<usize> {
        let record = self.jit.warm(function.code())?;
        let is_reached = self.analysis.function.reaches_callee(record.code.instructions());
        let analysis = if is_reached { self.jit.analyze(record) } else { record.analysis() };
        let Some(analysis) = analysis else {
            self.site.note(Seen::REENTRANT);
            return Some(record.code.address());
        };
        self.jit.note_function(analysis, function);
        let is_inlinable = translate::is_inlinable(record, analysis);
        if !self.site.saw(Seen::REENTRANT) && !analysis.bytecode.returns_generator() {
            self.site.note_if(!is_inlinable || analysis.mostly_reenters(), Seen::REENTRANT);
        }
        if analysis.bytecode.prologue.as_ref().is_some_and(|it| it.iterates_argument) {
            self.types(self.operand(1), None);
        }
        if is_reached && (is_inlinable || translate::is_fusable(analysis)) && !record.has_unit() {
            self.analysis.function.extend_reach_to(&analysis.function);
            record.profile(ProfileCause::Caller);
        }
        Some(function.code().address())
    }
}
