//! Binds the arguments of a call to a function's parameters, once, when the call is compiled.

/// A function without `*args` and `**kwargs`. `T` is an object: a name or a default value.
pub struct Signature<'a, T> {
    /// The names of the positional parameters, and then those of the keyword-only ones.
    pub parameters: &'a [T],
    pub positional_only: usize,
    /// With the positional-only parameters.
    pub positional: usize,
    /// The defaults of the last positional parameters. Those of keyword-only ones are left out, since
    /// `__kwdefaults__` can change without a watcher's being called.
    pub defaults: &'a [T],
}

/// Where a parameter gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument<T> {
    /// The argument at this position in the call.
    Given(usize),
    Default(T),
}

impl<T: Copy + PartialEq> Signature<'_, T> {
    /// The value of each parameter in a call with `count` arguments, of which `keywords` name the last.
    /// None if the call would raise `TypeError`, or needs the default of a keyword-only parameter.
    pub fn bind(&self, count: usize, keywords: &[T]) -> Option<Vec<Argument<T>>> {
        let unnamed = count.checked_sub(keywords.len()).filter(|&it| it <= self.positional)?;
        let mut bound = Vec::from_iter((0..unnamed).map(|index| Some(Argument::Given(index))));
        bound.resize(self.parameters.len(), None);
        for (index, keyword) in (unnamed..).zip(keywords) {
            let place = self.parameters.iter().position(|name| name == keyword)?;
            if place < self.positional_only || bound[place].is_some() {
                return None;
            }
            bound[place] = Some(Argument::Given(index));
        }
        let last_first = bound.get_mut(..self.positional)?.iter_mut().rev();
        for (parameter, &default) in last_first.zip(self.defaults.iter().rev()) {
            parameter.get_or_insert(Argument::Default(default));
        }
        bound.into_iter().collect()
    }
}
