//! Range analysis, which removes bounds checks and overflow tests.
//!
//! Each integer gets an interval, which the guards and branches above a use narrow. A comparison
//! that the intervals decide becomes a constant, as does an integer with one possible value, and a
//! mask that clears no bit is removed. `simplify` then drops the guards that have become trivial.
//!
//! Loops are not iterated to a fixed point. One walk down the layout guesses the range of each loop
//! variable at its header (see `induction`), and checks the guess at the back edges. If one is
//! wrong, the walk is made again without it.
//!
//! Invariant: findings are applied only from a walk in which every guess held.

use super::dominating_facts::{DominatingFacts, FactList};
use super::induction::{self, Guess};
use super::interval::Interval;
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};

/// After this many walks with wrong guesses, a last one makes no guess at all.
const WALKS_WITH_GUESSES: usize = 3;

struct Walk<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    /// The parameters about which a guess has been wrong, or `None` to make no guess at all.
    refuted: Option<&'a EntitySet<Value>>,
    block: Block,
    /// Each value's range at its definition. For a parameter, it covers what the jumps so far have
    /// passed.
    ranges: Ranges,
    /// Narrower ranges, each of which holds below a test in some block.
    tested: SecondaryMap<Value, FactList>,
    tests: DominatingFacts<Interval>,
    /// The parameters whose ranges must be checked at the back edges.
    guessed: EntitySet<Value>,
    wrong_guesses: Vec<Value>,
    findings: Vec<(Value, Finding)>,
}

/// A table by value. An interval is large and most values have none, so the intervals are kept apart.
struct Ranges {
    places: SecondaryMap<Value, Option<u32>>,
    known: Vec<Interval>,
}

impl Ranges {
    fn get(&self, value: Value) -> Option<Interval> {
        self.places[value].map(|place| self.known[place as usize])
    }

    fn set(&mut self, value: Value, range: Option<Interval>) {
        self.places[value] = range.map(|_| self.known.len() as u32);
        self.known.extend(range);
    }
}

/// What a node can be replaced with.
enum Finding {
    Truth(bool),
    Number(i64),
    Same(Value),
}

pub(super) fn run(unit: &mut Unit) {
    let (mut substitution, graph) = (Substitution::new(&unit.graph), &mut unit.graph);
    for (value, finding) in analyze(graph) {
        let equal = match finding {
            Finding::Truth(truth) => graph.bool(truth),
            Finding::Number(number) => graph.int(number),
            Finding::Same(other) => other,
        };
        substitution.replace(value, equal);
    }
    substitution.apply(graph);
}

fn analyze(graph: &Graph) -> Vec<(Value, Finding)> {
    let (cfg, mut refuted, mut walks) = (Cfg::new(graph), EntitySet::new(), 0);
    loop {
        let mut walk = Walk {
            graph,
            cfg: &cfg,
            refuted: (walks < WALKS_WITH_GUESSES).then_some(&refuted),
            block: graph.layout[0],
            ranges: Ranges { places: graph.value_table(), known: Vec::new() },
            tested: graph.value_table(),
            tests: DominatingFacts::with_capacity(graph.layout.len()),
            guessed: EntitySet::new(),
            wrong_guesses: Vec::new(),
            findings: Vec::new(),
        };
        for &block in &graph.layout {
            walk.visit_block(block);
        }
        let Walk { wrong_guesses, findings, .. } = walk;
        if wrong_guesses.is_empty() {
            return findings;
        }
        refuted.extend(wrong_guesses);
        walks += 1;
    }
}

impl Walk<'_> {
    /// The range of a value in the current block.
    fn range(&self, value: Value) -> Interval {
        if let Some(number) = self.graph.as_int(value) {
            return Interval::exactly(number);
        }
        let tested = self.tests.find(self.tested[value], self.cfg, self.block);
        tested.or(self.ranges.get(value)).unwrap_or_default()
    }

    /// The value as another plus a constant.
    fn as_sum(&self, value: Value) -> Option<(Value, i128)> {
        let Node { op: Op::Iadd, args, .. } = &self.graph[value] else { return None };
        Some((args[0], self.graph.as_int(args[1])?.into()))
    }

    /// The range of a value, read without a sign. A sum that overflows as a signed integer may
    /// still have a useful one.
    fn unsigned_range(&self, value: Value) -> Interval {
        let range = self.range(value).unsigned();
        let sum = self.as_sum(value).map(|(base, addend)| self.range(base).plus(addend).unsigned());
        sum.and_then(|sum| sum.intersection(range)).unwrap_or(range)
    }

    fn visit_block(&mut self, block: Block) {
        self.block = block;
        if self.cfg.is_header(block) {
            self.guess_params();
        }
        for &value in &self.graph.blocks[block].nodes {
            let node = &self.graph[value];
            match (node.op, node.imm) {
                (_, Imm::Target(target)) => self.visit_jump(node, target),
                (_, Imm::Targets([yes, no])) => {
                    self.assume(yes, node.args[0], true);
                    self.assume(no, node.args[0], false);
                }
                (Op::Guard | Op::GuardValue | Op::GuardTag, _) => {
                    self.assume(block, node.args[1], true)
                }
                _ if node.ty == Type::Int => self.visit_integer(value, node),
                _ => self.findings.extend(self.decide(node).map(|it| (value, Finding::Truth(it)))),
            }
        }
    }

    fn guess_params(&mut self) {
        let first = |param| {
            self.ranges.get(param).filter(|_| self.refuted.is_some_and(|it| !it.contains(param)))
        };
        let guesses = induction::guess(self.graph, self.cfg, self.block, first);
        for (&param, guess) in self.graph.blocks[self.block].params.iter().zip(guesses) {
            self.ranges
                .set(param, guess.map(|(Guess::Bounded(range) | Guess::Counted(range))| range));
            if let Some(Guess::Bounded(_)) = guess {
                self.guessed.insert(param);
            }
        }
    }

    fn visit_jump(&mut self, jump: &Node, target: Block) {
        let goes_back = self.cfg.is_back_edge(self.block, target);
        for (&param, &arg) in self.graph.blocks[target].params.iter().zip(&jump.args) {
            let (known, passed) = (self.ranges.get(param), self.range(arg));
            if !goes_back {
                self.ranges.set(param, Some(known.unwrap_or(passed).union(passed)));
            } else if self.guessed.contains(param) && !passed.is_within(known.unwrap_or_default()) {
                self.wrong_guesses.push(param);
            }
        }
    }

    fn visit_integer(&mut self, value: Value, node: &Node) {
        let range = match (node.op, node.imm, &node.args[..]) {
            (Op::Load, Imm::Access(access), _) => {
                Interval::new(0, (1 << (8 * access.width.bytes())) - 1).wrapped()
            }
            (Op::Select, _, &[_, yes, no]) => self.range(yes).union(self.range(no)),
            (Op::Isub, _, &[left, right]) => match self.rounded_by(right, left) {
                Some(divisor) => {
                    Interval::of_result(Op::Srem, self.range(left), self.range(divisor))
                }
                None => Interval::of_result(Op::Isub, self.range(left), self.range(right)),
            },
            (Op::Iand, _, &[left, mask]) if self.is_kept_by(left, mask) => {
                self.findings.push((value, Finding::Same(left)));
                self.ranges.set(value, Some(self.range(left)));
                return;
            }
            (op, Imm::None, &[left, right]) => {
                Interval::of_result(op, self.range(left), self.range(right))
            }
            _ => return,
        };
        self.ranges.set(value, Some(range).filter(|&it| it != Interval::ANY));
        self.findings.extend(range.single().map(|number| (value, Finding::Number(number))));
    }

    /// The `d` for which `product` is `dividend / d * d`.
    fn rounded_by(&self, product: Value, dividend: Value) -> Option<Value> {
        let Node { op: Op::Imul, args, .. } = &self.graph[product] else { return None };
        [(args[0], args[1]), (args[1], args[0])].into_iter().find_map(|(quotient, divisor)| {
            let Node { op, args, .. } = &self.graph[quotient];
            (*op == Op::Sdiv && args[..] == [dividend, divisor]).then_some(divisor)
        })
    }

    /// Whether `value & mask` equals `value`.
    fn is_kept_by(&self, value: Value, mask: Value) -> bool {
        let mask = self.graph.as_int(mask).filter(|mask| mask & mask.wrapping_add(1) == 0);
        mask.is_some_and(|mask| self.range(value).is_within(Interval::new(0, mask.into())))
    }

    fn decide(&self, node: &Node) -> Option<bool> {
        let &[left, right] = node.args.as_slice() else { return None };
        match node.op {
            Op::Ieq => Interval::are_equal(self.range(left), self.range(right)),
            Op::Ilt => Interval::is_below(self.range(left), self.range(right), 1),
            Op::Ile => Interval::is_below(self.range(left), self.range(right), 0),
            Op::Ult => Interval::is_below(self.unsigned_range(left), self.unsigned_range(right), 1),
            _ => None,
        }
    }

    /// Learns what holds in `block` from here on, given the truth of `condition`.
    fn assume(&mut self, block: Block, mut condition: Value, mut truth: bool) {
        if self.graph[condition].op == Op::Not {
            (condition, truth) = (self.graph[condition].args[0], !truth);
        }
        let node = &self.graph[condition];
        let &[left, right] = node.args.as_slice() else { return };
        // The opposite of `a < b` is `b <= a`, and that of `a <= b` is `b < a`.
        let (lesser, greater) = if truth { (left, right) } else { (right, left) };
        let gap = i128::from((node.op != Op::Ile) == truth);
        match node.op {
            Op::Ieq => {
                for (value, other) in [(left, self.range(right)), (right, self.range(left))] {
                    let unequal = other.single().map(|number| self.range(value).without(number));
                    self.narrow(
                        block,
                        value,
                        if truth { other } else { unequal.unwrap_or_default() },
                    );
                }
            }
            Op::Ilt | Op::Ile => self.assume_order(block, lesser, greater, gap),
            Op::Ult if self.range(greater).low >= 0 => {
                let (low, high) = (self.range(lesser).low.max(0), self.range(greater).high);
                self.narrow(block, lesser, Interval::new(0, high - gap));
                self.narrow(block, greater, Interval::new(low + gap, high));
            }
            _ => {}
        }
    }

    fn assume_order(&mut self, block: Block, lesser: Value, greater: Value, gap: i128) {
        let (low, high) = (self.range(lesser).low, self.range(greater).high);
        self.narrow(block, lesser, Interval::new(low, high - gap));
        self.narrow(block, greater, Interval::new(low + gap, high));
    }

    /// Narrows a value to `bounds` in the blocks that `block` dominates. If it is another value
    /// plus a constant, that one is narrowed too.
    fn narrow(&mut self, block: Block, value: Value, bounds: Interval) {
        let base = self.as_sum(value).map(|(base, addend)| (base, bounds.plus(-addend).wrapped()));
        for (value, bounds) in base.into_iter().chain([(value, bounds)]) {
            let known = self.range(value);
            // Where nothing is left, the code cannot run, and any range will do.
            if let Some(narrower) = known.intersection(bounds).filter(|&it| it != known) {
                self.tests.add(&mut self.tested[value], block, narrower);
            }
        }
    }
}
