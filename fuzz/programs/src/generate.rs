//! Derives a random program from the grammar.
//!
//! Each hole gets a part of its parent's budget, which bounds the program's size. A rule that finds
//! no variable or no rule for one of its holes is dropped, and another is tried.

use crate::grammar::{Grammar, Item, Name, Rank, Rule, Scope, Sort, Tie};
use crate::language::Language;
use crate::tree::{Node, Piece};
use fastrand::Rng;

/// The rank of the main function and the hot loop.
const TOP_RANK: Rank = 3;
/// The most that one statement of a list gets beyond its rule's cost.
const MAX_SPARE: u32 = 6;

struct Variable {
    name: String,
    sort: &'static Sort,
    is_assignable: bool,
    is_read: bool,
}

/// What the end of a scope brings back.
#[derive(Clone, Copy)]
struct Place {
    rank: Rank,
    /// How many more loops may nest here.
    loops: u32,
    /// The first variable of the current function.
    frame: usize,
}

struct Generator<'a> {
    grammar: &'static Grammar,
    rng: &'a mut Rng,
    topics: Vec<Name>,
    variables: Vec<Variable>,
    place: Place,
    /// For each open scope, the place outside it and the number of variables there.
    scopes: Vec<(Place, usize)>,
    names_made: u32,
    /// All the fixed text so far.
    mentions: String,
}

/// The choices that later items of a rule repeat.
#[derive(Default)]
struct Choices {
    fresh: Vec<(Name, String)>,
    tied: Vec<((Name, Tie), Piece)>,
}

/// Compiling takes most of a run's time, and a large program needs several times as much of it.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Size {
    Tiny,
    Small,
    /// One program in five is large.
    Mixed,
    Large,
}

pub fn program(language: &dyn Language, rng: &mut Rng, size: Size) -> Node {
    let grammar = language.grammar();
    let root = grammar.sort(match (size, rng.u32(..5)) {
        (Size::Large, _) | (Size::Mixed, 0) => "largeprogram",
        (Size::Tiny, _) => "tinyprogram",
        _ => "smallprogram",
    });
    let percent = rng.u32(20..=60);
    let mut topics = grammar.topics.clone();
    topics.retain(|_| rng.u32(..100) < percent);
    language.reconcile(&mut topics, rng);
    let mut generator = Generator {
        grammar,
        rng,
        topics,
        variables: Vec::new(),
        place: Place { rank: TOP_RANK, loops: 2, frame: 0 },
        scopes: Vec::new(),
        names_made: 0,
        mentions: String::new(),
    };
    generator.derive(root, root.size, 0).expect("the core of the grammar derives a program").0
}

fn pick_weighted(rng: &mut Rng, weights: impl Iterator<Item = u32> + Clone) -> Option<usize> {
    let total = Some(weights.clone().sum::<u32>()).filter(|&total| total > 0)?;
    let (point, mut passed) = (rng.u32(..total), 0);
    weights.into_iter().position(|weight| {
        passed += weight;
        point < passed
    })
}

impl Generator<'_> {
    /// Returns the node, and how much of `budget` it was given.
    fn derive(&mut self, sort: &'static Sort, budget: u32, max_spare: u32) -> Option<(Node, u32)> {
        let mut rules: Vec<&Rule> = sort
            .rules
            .iter()
            .filter(|rule| rule.cost <= budget)
            .filter(|rule| rule.topic.is_none_or(|topic| self.topics.contains(&topic)))
            .collect();
        loop {
            let rule =
                rules.swap_remove(pick_weighted(self.rng, rules.iter().map(|it| it.weight))?);
            let spare = if rule.cost == 0 { 0 } else { (budget - rule.cost).min(max_spare) };
            let (place, scopes, variables) = (self.place, self.scopes.len(), self.variables.len());
            let mentions = self.mentions.len();
            let node =
                self.apply(rule, spare).map(|pieces| Node { sort, rank: place.rank, pieces });
            self.place = place;
            let is_mentioned =
                |node: &Node| self.mentions[..mentions].contains(node.bare_text().trim());
            if let Some(node) = node.filter(|node| !sort.is_mentioned || is_mentioned(node)) {
                return Some((node, rule.cost + spare));
            }
            self.scopes.truncate(scopes);
            self.variables.truncate(variables);
            self.mentions.truncate(mentions);
        }
    }

    fn derive_list(&mut self, sort: &'static Sort, mut budget: u32) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while budget >= sort.size.max(1) || pieces.is_empty() {
            let max_spare = self.rng.u32(..=MAX_SPARE);
            let Some((node, spent)) = self.derive(sort, budget, max_spare) else { break };
            pieces.push(Piece::Child(node));
            budget = budget.saturating_sub(spent.max(1));
        }
        pieces
    }

    /// Deals out the spare budget among a rule's holes, most of it to statements.
    fn budgets(&mut self, rule: &Rule, spare: u32) -> Vec<u32> {
        let sorts: Vec<&Sort> = rule.holes().map(|name| self.grammar.sort(name)).collect();
        let mut budgets: Vec<u32> = sorts.iter().map(|sort| sort.size).collect();
        let appetites = sorts.iter().map(|sort| sort.cost().pow(2));
        for _ in 0..spare {
            if let Some(hole) = pick_weighted(self.rng, appetites.clone()) {
                budgets[hole] += 1;
            }
        }
        budgets
    }

    fn apply(&mut self, rule: &'static Rule, spare: u32) -> Option<Vec<Piece>> {
        let mut budgets = self.budgets(rule, spare).into_iter();
        let (mut pieces, mut choices) = (Vec::new(), Choices::default());
        let (mut own_budget, mut times) = (None, 1);
        for item in &rule.items {
            match *item {
                Item::Text(text) => {
                    self.mentions += text;
                    pieces.push(Piece::Text(text));
                }
                Item::Scope(scope) => self.change_scope(scope),
                Item::Indentation(scope) => pieces.push(Piece::Indentation(scope)),
                Item::Hole { sort, tie, repeats } => {
                    let budget = own_budget.take().or_else(|| budgets.next())?;
                    let sort = self.grammar.sort(sort);
                    if repeats {
                        pieces.extend(self.derive_list(sort, budget));
                        continue;
                    }
                    for _ in 0..std::mem::replace(&mut times, 1) {
                        let derive = || Some(Piece::Child(self.derive(sort, budget, budget)?.0));
                        pieces.push(choices.tied(sort.name, tie, derive)?);
                    }
                }
                Item::Integer(ref range) => {
                    pieces.push(Piece::Integer(self.rng.u32(range.clone())))
                }
                Item::Variable { sort, tie, assigns } => {
                    pieces.push(choices.tied(sort, tie, || self.refer_to(sort, assigns))?)
                }
                Item::Fresh(stem) => pieces.push(Piece::Fresh(self.fresh(stem, &mut choices))),
                Item::Bind { name, sort, is_assignable } => {
                    let (name, sort) = (self.fresh(name, &mut choices), self.grammar.sort(sort));
                    self.variables.push(Variable { name, sort, is_assignable, is_read: false });
                }
                Item::Rank(rank) => {
                    self.place = Place { rank, loops: rank.min(1), ..self.place };
                }
                Item::Needs(rank) if self.place.rank < rank => return None,
                Item::Needs(_) => {}
                Item::Has(sort) => _ = self.refer_to(sort, false)?,
                Item::Loop => self.place.loops = self.place.loops.checked_sub(1)?,
                Item::Size(size) => own_budget = Some(size),
                Item::Times(count) => times = count,
                Item::Show(count) => pieces.extend(self.list_variables(count)),
            }
        }
        Some(pieces)
    }

    fn change_scope(&mut self, scope: Scope) {
        if matches!(scope, Scope::Alternative | Scope::End) {
            let (place, variables) = self.scopes.pop().expect("a rule closes only what it opens");
            self.place = place;
            self.variables.truncate(variables);
        }
        if scope != Scope::End {
            self.scopes.push((self.place, self.variables.len()));
        }
        if scope == Scope::Function {
            self.place.frame = self.variables.len();
        }
    }

    fn fresh(&mut self, stem: Name, choices: &mut Choices) -> String {
        if let Some((_, name)) = choices.fresh.iter().find(|(known, _)| *known == stem) {
            return name.clone();
        }
        self.names_made += 1;
        let name = format!("{stem}{}", self.names_made);
        choices.fresh.push((stem, name.clone()));
        name
    }

    /// Prefers new variables, and those that are read already, since a change to them matters.
    fn refer_to(&mut self, sort: Name, assigns: bool) -> Option<Piece> {
        let (sort, count, place) = (self.grammar.sort(sort), self.variables.len(), self.place);
        let weights = self.variables.iter().enumerate().map(|(index, variable)| {
            let fits = std::ptr::eq(variable.sort, sort)
                && (!sort.is_frame_bound || index >= place.frame)
                && if assigns { variable.is_assignable } else { sort.rank <= place.rank };
            let (is_new, is_read) = (u32::from(index + 3 >= count), u32::from(variable.is_read));
            u32::from(fits) * (1 + 3 * is_new + 3 * is_read)
        });
        let index = pick_weighted(self.rng, weights)?;
        self.variables[index].is_read |= !assigns;
        let name = self.variables[index].name.clone();
        Some(if assigns { Piece::Target(name) } else { Piece::Reference(name) })
    }

    /// Each variable is a node, so that the shrinker can drop it.
    fn list_variables(&self, count: usize) -> Vec<Piece> {
        let values = self.variables.iter().rev().filter(|variable| !variable.sort.is_frame_bound);
        let nodes = values.take(count).map(|variable| Node {
            sort: self.grammar.sort("shown"),
            rank: self.place.rank,
            pieces: vec![Piece::Text(", "), Piece::Reference(variable.name.clone())],
        });
        std::iter::once(Piece::Text("clock")).chain(nodes.map(Piece::Child)).collect()
    }
}

impl Choices {
    fn tied(
        &mut self,
        sort: Name,
        tie: Tie,
        choose: impl FnOnce() -> Option<Piece>,
    ) -> Option<Piece> {
        if let Some((_, piece)) = self.tied.iter().find(|(key, _)| *key == (sort, tie)) {
            return Some(piece.clone());
        }
        let piece = choose()?;
        if tie.is_some() {
            self.tied.push(((sort, tie), piece.clone()));
        }
        Some(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Python;
    use std::collections::HashMap;

    /// A rule that costs more than any hole can pay is passed over in silence.
    #[test]
    fn every_python_rule_with_text_is_used() {
        let first_text = |rule: &Rule| {
            rule.items.iter().find_map(|item| match *item {
                // These two are not slices of the grammar, so their address tells nothing.
                Item::Text(text) if text != "\n" && text != "@" => Some(text),
                _ => None,
            })
        };
        let mut unused = HashMap::new();
        for sort in Python::Output.grammar().sorts() {
            let texts = sort.rules.iter().enumerate().map(|(n, rule)| (n, first_text(rule)));
            unused.extend(texts.filter_map(|(n, text)| Some((text?.as_ptr(), (sort.name, n)))));
        }
        for (seed, size) in (0..100_000).zip([Size::Tiny, Size::Mixed, Size::Large].iter().cycle())
        {
            program(&Python::Output, &mut Rng::with_seed(seed), *size).for_each_leaf(&mut |leaf| {
                if let Piece::Text(text) = leaf {
                    unused.remove(&text.as_ptr());
                }
            });
            if unused.is_empty() {
                return;
            }
        }
        panic!("these sorts never use the rule at this index: {:?}", unused.values());
    }
}
