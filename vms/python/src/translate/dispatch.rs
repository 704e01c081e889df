//! Polymorphic dispatch: one fast path for each case that a site has seen, the most frequent first.
//!
//! The last guard exits if those are all the cases. If there were others, it leads to the general case.

use super::guards::OnFailure;
use super::prelude::*;

/// The cases that have a fast path, and whether the site has seen any other.
pub struct Cases<T> {
    handled: Vec<T>,
    is_open: bool,
}

impl<T> Cases<T> {
    pub fn new(all: impl IntoIterator<Item = Option<T>>, has_more: bool) -> Cases<T> {
        let all = Vec::from_iter(all);
        let is_open = has_more || all.iter().any(Option::is_none);
        Cases { handled: all.into_iter().flatten().collect(), is_open }
    }
}

impl Translator<'_, '_> {
    /// Tries each case in turn. `emit` tests for it, and then ends the path.
    pub fn dispatch<T>(
        &mut self,
        cases: Cases<T>,
        reason: Reason,
        mut emit: impl FnMut(&mut Self, T, Otherwise),
    ) {
        let (mut rest, dropped) =
            (cases.handled.into_iter().peekable(), self.current().dropped.clone());
        while let Some(case) = rest.next() {
            if rest.peek().is_none() && !cases.is_open {
                let otherwise = reason.resolve(self);
                return emit(self, case, otherwise);
            }
            let next = self.b.label();
            emit(self, case, Otherwise::Goto(next));
            self.current_mut().dropped = dropped.clone();
            if self.b.bind(next).is_none() {
                return;
            }
        }
        self.b.fall_back();
    }

    /// Whether earlier units have often left at this instruction.
    pub fn keeps_exiting(&self) -> bool {
        self.jit.vm.is_common_case(self.site().exits())
    }

    /// A site that has several classes or callees, and has had to add to them, will most likely meet others.
    /// Each of those would cost many exits and a compile.
    pub fn expects_more_targets(&self) -> bool {
        let (site, is_failing) = (self.site(), self.keeps_exiting());
        match site.classes().0.count() {
            0 | 1 => false,
            2 => is_failing && site.is_always_cached(),
            _ => is_failing || site.is_always_cached(),
        }
    }

    /// The pairs of types that the site has seen, with each type replaced that is already known here.
    pub fn type_cases(
        &self,
        values: &[Value],
        is_handled: impl Fn([TypeTag; 2]) -> bool,
    ) -> Cases<[TypeTag; 2]> {
        let known = [0, 1].map(|index| match values.get(index) {
            Some(&value) => self.class_of(value).map(Class::instance_tag),
            None => Some(TypeTag::None),
        });
        let (seen, has_more) = self.site().types();
        let mut pairs = Vec::from_iter(known[0].zip(known[1]).map(<[TypeTag; 2]>::from));
        let is_certain = !pairs.is_empty();
        for pair in seen.map(|pair| [0, 1].map(|index| known[index].unwrap_or(pair[index]))) {
            pairs.extend((!pairs.contains(&pair)).then_some(pair));
        }
        // `Other` has no test, so its case would also take what is meant for a later one.
        pairs.sort_by_key(|pair| pair.iter().filter(|&&it| it == TypeTag::Other).count());
        let cases = pairs.into_iter().map(|pair| is_handled(pair).then_some(pair));
        Cases::new(cases, has_more && !is_certain)
    }

    /// Has `emit` end a path for each pair of types that the site saw, and that `is_handled`.
    pub fn by_types(
        &mut self,
        values: &[Value],
        is_handled: impl Fn([TypeTag; 2]) -> bool,
        mut emit: impl FnMut(&mut Self, [TypeTag; 2]),
    ) {
        let cases = self.type_cases(values, is_handled);
        self.dispatch(cases, Reason::Type, |this, types, otherwise| {
            for (&value, ty) in values.iter().zip(types) {
                this.require_type(value, ty, otherwise);
            }
            if this.b.is_reachable() {
                emit(this, types);
            }
        });
    }

    /// Likewise for one value, which is the first operand whose type the profiler recorded.
    pub fn by_type(
        &mut self,
        value: Value,
        handled: &[TypeTag],
        mut emit: impl FnMut(&mut Self, TypeTag),
    ) {
        self.by_types(&[value], |[ty, _]| handled.contains(&ty), |this, [ty, _]| emit(this, ty));
    }

    /// Likewise for each class that the site saw. `plan` decides what to do for a class, and makes the
    /// unit depend on whatever that rests on. It gives None for a class that has no fast path.
    pub fn by_class<T>(
        &mut self,
        value: Value,
        mut plan: impl FnMut(&mut Self, Class) -> Option<T>,
        mut emit: impl FnMut(&mut Self, Class, T),
    ) {
        let (seen, has_more) = self.site().classes();
        let known = self.class_of(value).or(self.constant_of(value).map(Object::class));
        // Where there are many classes, the attribute cache is smaller than tests for a few, and as fast.
        let is_left_to_cache =
            self.site().0.targets.is_megamorphic() && self.site().is_always_cached();
        let tested = if is_left_to_cache { 1 } else { usize::MAX };
        let classes = match known {
            Some(class) => vec![Some(class)],
            None => seen.take(tested).map(|handle| self.jit.resolve_class(handle)).collect(),
        };
        let plans = classes.into_iter().map(|class| Some((class?, plan(self, class?)?)));
        let plans = Vec::from_iter(plans);
        let cases = Cases::new(plans, (has_more || self.expects_more_targets()) && known.is_none());
        self.dispatch(cases, Reason::Type, |this, (class, plan), otherwise| {
            this.require_class(value, class, otherwise);
            if this.b.is_reachable() {
                emit(this, class, plan);
            }
        });
    }

    /// Like [`Translator::by_class`], for fast paths that need to know only the class.
    pub fn by_class_if(
        &mut self,
        value: Value,
        is_handled: impl Fn(&mut Self, Class) -> bool,
        mut emit: impl FnMut(&mut Self, Class),
    ) {
        let plan = |this: &mut Self, class| is_handled(this, class).then_some(class);
        self.by_class(value, plan, |this, class, _| emit(this, class));
    }
}
