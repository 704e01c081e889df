//! Binds the arguments of a call to a function's parameters, once, when the call is compiled.

use std::ops::Range;

/// `T` is an object: a name or a default value.
pub struct Signature<'a, T> {
    /// The names of the positional parameters, and then those of the keyword-only ones.
    pub parameters: &'a [T],
    pub positional_only: usize,
    /// With the positional-only parameters.
    pub positional: usize,
    /// The defaults of the last positional parameters.
    pub defaults: &'a [T],
    /// It has `*args`.
    pub takes_rest: bool,
    /// It has `**kwargs`.
    pub takes_keywords: bool,
}

/// Where a parameter gets its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument<T> {
    /// The argument at this position in the call.
    Given(usize),
    Default(T),
    /// What `__kwdefaults__` has under this name. That dict can change unseen, so each call looks there.
    KeywordDefault(T),
    /// A tuple of the arguments at these positions.
    Rest(Range<usize>),
    /// A dict of these keywords, each with the position of its argument.
    Keywords(Vec<(T, usize)>),
}

impl<T: Copy + PartialEq> Signature<'_, T> {
    /// The value of each parameter, and then of `*args` and `**kwargs`, in a call with `count` arguments,
    /// of which `keywords` name the last. None if the call would raise `TypeError`.
    pub fn bind(&self, count: usize, keywords: &[T]) -> Option<Vec<Argument<T>>> {
        let unnamed = count.checked_sub(keywords.len())?;
        let rest = unnamed.min(self.positional)..unnamed;
        let mut bound = Vec::from_iter((0..rest.start).map(|index| Some(Argument::Given(index))));
        bound.resize(self.parameters.len(), None);
        let mut others: Vec<(T, usize)> = Vec::new();
        for (index, &keyword) in (unnamed..).zip(keywords) {
            let place = self.parameters.iter().position(|&name| name == keyword);
            match place.filter(|&place| place >= self.positional_only) {
                Some(place) if bound[place].is_some() => return None,
                Some(place) => bound[place] = Some(Argument::Given(index)),
                None if others.iter().any(|&(name, _)| name == keyword) => return None,
                None => others.push((keyword, index)),
            }
        }
        if (!rest.is_empty() && !self.takes_rest) || (!others.is_empty() && !self.takes_keywords) {
            return None;
        }
        self.fill_in_defaults(&mut bound);
        bound.extend(self.takes_rest.then_some(Some(Argument::Rest(rest))));
        bound.extend(self.takes_keywords.then_some(Some(Argument::Keywords(others))));
        bound.into_iter().collect()
    }

    fn fill_in_defaults(&self, bound: &mut [Option<Argument<T>>]) {
        let (positional, keyword_only) = bound.split_at_mut(self.positional);
        for (parameter, &default) in positional.iter_mut().rev().zip(self.defaults.iter().rev()) {
            parameter.get_or_insert(Argument::Default(default));
        }
        for (parameter, &name) in keyword_only.iter_mut().zip(&self.parameters[self.positional..]) {
            parameter.get_or_insert(Argument::KeywordDefault(name));
        }
    }
}
