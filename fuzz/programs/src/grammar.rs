//! The grammar that programs are derived from, and its notation.
//!
//! A line that ends in a colon starts the rules of a sort. The first such line for a sort declares
//! it, as `NAME ATTRIBUTES = SIMPLEST:`, where the shrinker may put `SIMPLEST` for any of the sort.
//! Each rule is a weight and program text, continued on lines that are indented further.
//!
//! | Attribute | Meaning |
//! |---|---|
//! | `line` | a statement |
//! | `word` | takes nothing from the budget |
//! | `mentioned` | a word that must already be in the program |
//! | `size N` | the least budget that its rules are given |
//! | `rank N` | only code of this rank or higher can read its variables |
//! | `frame` | its variables, such as labels, are not seen by nested functions |
//!
//! | In a rule | Stands for |
//! |---|---|
//! | `$sort`, `$sort*` | one of the sort, or as many as the budget allows |
//! | `$3..9` | an integer in the range |
//! | `@sort`, `@=sort` | a variable in scope, to read or to assign |
//! | `$sort1`, `@sort1` | the same choice wherever the rule has this digit |
//! | `?name` | a new name |
//! | `@@` | an `@` |
//! | `` `let name sort` ``, `` `var name sort` `` | puts `?name` in scope; only a `var` is assigned |
//! | `` `rank N` `` | the rank of the function that has just begun |
//! | `` `needs N` ``, `` `has sort` `` | the rule applies only at this rank, or with such a variable |
//! | `` `loop` `` | the rule is a loop, and applies only where loops may nest further |
//! | `` `size N` ``, `` `times N` `` | the budget of the next `$sort`, and how often it is repeated |
//! | `` `show N` `` | the latest N variables, as a list |
//! | `` `block` ``, `` `function` ``, `` `end` `` | a scope that the language's text does not show |
//!
//! Ranks make programs end. A function can call only those of a lower rank, whatever is assigned to
//! what. Rank 0 is for metamethods and the like, and reaches no value that could run one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub type Name = &'static str;
pub type Rank = u32;

/// What the further lines of a rule start with.
const MARGIN: &str = "    ";

/// The name and the text of a grammar file.
pub type File = (Name, &'static str);

macro_rules! files {
    ($language:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../grammar/", $language, "/", $name, ".grammar")))),*]
    };
}
pub(crate) use files;

/// Reads a rule's lines, and finds its scopes. The lines keep their indentation within the rule.
pub type RuleReader = fn(&[&'static str]) -> Vec<Item>;

pub struct Grammar {
    sorts: BTreeMap<Name, Sort>,
    /// Each program draws on some of these, so that their rules meet more often than in a mix of all.
    pub topics: Vec<Name>,
}

#[derive(Default)]
pub struct Sort {
    pub name: Name,
    pub is_line: bool,
    pub is_word: bool,
    pub is_mentioned: bool,
    pub is_frame_bound: bool,
    pub size: u32,
    pub rank: Rank,
    pub simplest: Option<&'static str>,
    pub rules: Vec<Rule>,
    declared_in: Name,
}

pub struct Rule {
    pub weight: u32,
    /// The topic that must be chosen, for a rule that a topic adds to another file's sort.
    pub topic: Option<Name>,
    pub items: Vec<Item>,
    /// The least budget that its holes take.
    pub cost: u32,
}

/// The digit that ties choices in one rule together.
pub type Tie = Option<char>;

pub enum Item {
    Text(&'static str),
    Scope(Scope),
    /// Where the layout begins or ends an indented block.
    Indentation(Scope),
    Hole {
        sort: Name,
        tie: Tie,
        repeats: bool,
    },
    Integer(RangeInclusive<u32>),
    Variable {
        sort: Name,
        tie: Tie,
        assigns: bool,
    },
    Fresh(Name),
    Bind {
        name: Name,
        sort: Name,
        is_assignable: bool,
    },
    Rank(Rank),
    Needs(Rank),
    Has(Name),
    Loop,
    Size(u32),
    Times(u32),
    Show(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Function,
    Block,
    Alternative,
    End,
}

impl Grammar {
    pub fn sort(&self, name: &str) -> &Sort {
        self.sorts.get(name).unwrap_or_else(|| panic!("the grammar has no sort {name:?}"))
    }

    #[cfg(test)]
    pub fn sorts(&self) -> impl Iterator<Item = &Sort> {
        self.sorts.values()
    }

    pub fn read(core: &[File], topics: &[File], read_rule: RuleReader) -> Grammar {
        let names = topics.iter().map(|&(name, _)| name).collect();
        let mut grammar = Grammar { sorts: BTreeMap::new(), topics: names };
        core.iter().chain(topics).for_each(|&file| grammar.read_file(file, read_rule));
        let costs: BTreeMap<_, _> =
            grammar.sorts.iter().map(|(&name, sort)| (name, sort.cost())).collect();
        let cost = |sort| costs.get(sort).unwrap_or_else(|| panic!("no sort is named {sort:?}"));
        for rule in grammar.sorts.values_mut().flat_map(|sort| &mut sort.rules) {
            rule.cost = rule.holes().map(cost).sum();
        }
        grammar
    }

    fn read_file(&mut self, (file, text): File, read_rule: RuleReader) {
        let (mut current, is_topic) = ("", self.topics.contains(&file));
        let mut lines =
            text.lines().filter(|line| !line.is_empty() && !line.starts_with("--")).peekable();
        while let Some(line) = lines.next() {
            if !line.starts_with(' ') {
                let sort = Sort::declare(line, file);
                current = self.sorts.entry(sort.name).or_insert(sort).name;
                continue;
            }
            let sort = self.sorts.get_mut(current).expect("a rule follows the name of its sort");
            let (weight, first) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(MARGIN)));
            let rest = rest.map(|line| &line[MARGIN.len()..]);
            sort.rules.push(Rule {
                weight: number(weight),
                topic: (is_topic && sort.declared_in != file).then_some(file),
                items: read_rule(&std::iter::once(first).chain(rest).collect::<Vec<_>>()),
                cost: 0,
            });
        }
    }
}

impl Sort {
    fn declare(line: &'static str, file: Name) -> Sort {
        let line = line.strip_suffix(':').unwrap_or_else(|| panic!("no colon ends {line:?}"));
        let (head, simplest) = line.split_once(" = ").map_or((line, None), |(a, b)| (a, Some(b)));
        let mut words = head.split(' ');
        let name = words.next().unwrap_or_default();
        let mut sort = Sort { name, simplest, declared_in: file, ..Sort::default() };
        while let Some(attribute) = words.next() {
            match attribute {
                "line" => (sort.is_line, sort.simplest) = (true, Some("")),
                "word" => sort.is_word = true,
                "mentioned" => (sort.is_word, sort.is_mentioned) = (true, true),
                "frame" => sort.is_frame_bound = true,
                "size" => sort.size = number(words.next().unwrap_or_default()),
                "rank" => sort.rank = number(words.next().unwrap_or_default()),
                _ => panic!("{name} has the unknown attribute {attribute:?}"),
            }
        }
        sort
    }

    /// What a hole of this sort takes from a budget.
    pub fn cost(&self) -> u32 {
        if self.is_word { 0 } else { 1 + self.size }
    }
}

impl Rule {
    /// The sorts of the holes that draw on the rule's budget.
    pub fn holes(&self) -> impl Iterator<Item = Name> {
        let mut has_own_budget = false;
        self.items.iter().filter_map(move |item| match *item {
            Item::Size(_) => {
                has_own_budget = true;
                None
            }
            Item::Hole { sort, .. } => (!std::mem::take(&mut has_own_budget)).then_some(sort),
            _ => None,
        })
    }
}

fn number(text: &str) -> u32 {
    text.parse().unwrap_or_else(|_| panic!("the grammar has {text:?} for a number"))
}

/// Takes the longest prefix whose characters all pass `test`.
fn take(text: &mut &'static str, test: impl Fn(char) -> bool) -> &'static str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()));
    taken
}

fn skip(text: &mut &'static str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// Reads one line of a rule. `scope_of` says what a word does to the scope.
pub fn items(mut text: &'static str, scope_of: fn(&str) -> Option<Scope>) -> Vec<Item> {
    let (letter, digit) = (|c: char| c.is_ascii_alphabetic(), |c: char| c.is_ascii_digit());
    let (text, mut items) = (&mut text, Vec::new());
    while !text.is_empty() {
        let item = if skip(text, "`") {
            let words: Vec<_> = take(text, |c| c != '`').split(' ').collect();
            skip(text, "`");
            skip(text, " ");
            directive(&words)
        } else if skip(text, "?") {
            Item::Fresh(take(text, letter))
        } else if skip(text, "@@") {
            Item::Text("@")
        } else if skip(text, "@") {
            let (assigns, sort) = (skip(text, "="), take(text, letter));
            Item::Variable { sort, tie: take(text, digit).chars().next(), assigns }
        } else if skip(text, "$") {
            match (take(text, letter), take(text, digit)) {
                ("", low) if skip(text, "..") => {
                    Item::Integer(number(low)..=number(take(text, digit)))
                }
                (sort, tie) => {
                    Item::Hole { sort, tie: tie.chars().next(), repeats: skip(text, "*") }
                }
            }
        } else if text.starts_with(letter) {
            let word = take(text, letter);
            items.extend(scope_of(word).map(Item::Scope));
            Item::Text(word)
        } else {
            Item::Text(take(text, |c| !letter(c) && !"`?@$".contains(c)))
        };
        items.push(item);
    }
    items
}

fn directive(words: &[&'static str]) -> Item {
    match *words {
        ["let", name, sort] => Item::Bind { name, sort, is_assignable: false },
        ["var", name, sort] => Item::Bind { name, sort, is_assignable: true },
        ["rank", rank] => Item::Rank(number(rank)),
        ["needs", rank] => Item::Needs(number(rank)),
        ["has", sort] => Item::Has(sort),
        ["block"] => Item::Scope(Scope::Block),
        ["function"] => Item::Scope(Scope::Function),
        ["end"] => Item::Scope(Scope::End),
        ["loop"] => Item::Loop,
        ["size", size] => Item::Size(number(size)),
        ["times", count] => Item::Times(number(count)),
        ["show", count] => Item::Show(number(count) as usize),
        _ => panic!("the grammar has the unknown directive {words:?}"),
    }
}
