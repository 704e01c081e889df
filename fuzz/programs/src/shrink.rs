//! Makes a failing case small.
//!
//! A node gives way to the simplest of its sort, or to a descendant that could stand in its place.
//! The result still follows the grammar, so it still ends and still prints the same each time.

use crate::case::Case;
use crate::tree::{Node, Piece};

/// Returns a case that `fails`, from which no single step leads to another.
pub fn shrink(mut case: Case, mut fails: impl FnMut(&Case) -> bool) -> Case {
    loop {
        let before = (case.options.clone(), case.text());
        shrink_batch(&mut case, &mut fails);
        shrink_options(&mut case, &mut fails);
        for program in 0..case.programs.len() {
            // Whole statements first, or runs are spent on the insides of those that go anyway.
            shrink_program(&mut case, program, |node| node.sort.is_line, &mut fails);
            shrink_program(&mut case, program, |_| true, &mut fails);
        }
        if before == (case.options.clone(), case.text()) {
            return case;
        }
    }
}

fn shrink_batch(case: &mut Case, fails: &mut impl FnMut(&Case) -> bool) {
    for index in (0..case.programs.len()).rev() {
        let mut fewer = case.clone();
        fewer.programs.remove(index);
        if !fewer.programs.is_empty() && fails(&fewer) {
            *case = fewer;
        }
    }
}

fn shrink_options(case: &mut Case, fails: &mut impl FnMut(&Case) -> bool) {
    while let Some(simpler) = (case.options.simplifications().into_iter())
        .map(|options| Case { options, ..case.clone() })
        .find(&mut *fails)
    {
        *case = simpler;
    }
}

fn shrink_program(
    case: &mut Case,
    program: usize,
    is_due: fn(&Node) -> bool,
    fails: &mut impl FnMut(&Case) -> bool,
) {
    let mut index = 0;
    while let Some(&node) = case.programs[program].tree.descendants().get(index) {
        let smaller = (is_due(node).then(|| replacements(node)).into_iter().flatten())
            .map(|replacement| case.programs[program].tree.replacing(index, &replacement))
            .filter(|tree| !tree.has_undeclared_names())
            .map(|tree| case.with_tree(program, tree))
            .find(&mut *fails);
        match smaller {
            Some(smaller) => *case = smaller,
            None => index += 1,
        }
    }
}

/// Each has fewer nodes than `node`, or is the simplest of its sort, which `node` is not.
fn replacements(node: &Node) -> Vec<Node> {
    let simplest = (node.sort.simplest)
        .filter(|&simplest| !matches!(node.pieces[..], [Piece::Text(text)] if text == simplest))
        .map(|simplest| Node { pieces: vec![Piece::Text(simplest)], ..*node });
    let fits = |other: &&Node| {
        let is_alike = other.sort.name == node.sort.name || other.sort.is_line && node.sort.is_line;
        is_alike && other.rank <= node.rank && !other.bare_text().trim().is_empty()
    };
    let mut found: Vec<Node> = simplest.into_iter().collect();
    // The body of a compound statement may need all of its statements.
    let body: Vec<Node> = node.children().filter(fits).cloned().collect();
    let is_bare_list = node.pieces.len() == node.children().count();
    if node.sort.is_line && body.len() > 1 && !is_bare_list {
        found.push(Node { pieces: body.into_iter().map(Piece::Child).collect(), ..*node });
    }
    found.extend(node.descendants().into_iter().skip(1).filter(fits).cloned());
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Lua, Size};

    fn cases_with(marks: fn(&Case) -> bool) -> impl Iterator<Item = Case> {
        (0..).map(|seed| Case::from_seed(&Lua, seed, Size::Large)).filter(marks).take(5)
    }

    #[test]
    fn only_what_the_failure_needs_is_left() {
        // The argument of a call that is meant to raise an error never shrinks to a number.
        let fails = |case: &Case| {
            let text = case.text();
            text.split("math.sqrt(").skip(1).any(|argument| !argument.starts_with("clock ~="))
        };
        for case in cases_with(fails) {
            let (whole, shrunk) = (case.text(), shrink(case, fails).text());
            assert_eq!(shrunk.matches("math.sqrt(").count(), 1, "{shrunk}");
            assert!(shrunk.contains("math.sqrt(1)"), "{shrunk}");
            assert!(shrunk.len() < whole.len() / 3 && !shrunk.contains("rounds"), "{shrunk}");
        }
    }

    #[test]
    fn a_variable_in_use_keeps_its_declaration() {
        let fails = |case: &Case| case.text().contains(", a1)");
        for case in cases_with(|case| case.text().contains(", a1)")) {
            let shrunk = shrink(case, fails).text();
            assert!(shrunk.contains("a1, b2 = "), "{shrunk}");
        }
    }

    #[test]
    fn programs_that_do_not_matter_leave_the_batch() {
        let case = Case::batch(&crate::Python::Output, 10, 8, Size::Tiny);
        let seeds = |case: &Case| case.programs.iter().map(|it| it.seed).collect::<Vec<_>>();
        let shrunk = shrink(case, |case| [11, 15].iter().all(|seed| seeds(case).contains(seed)));
        assert_eq!(seeds(&shrunk), [11, 15]);
    }

    #[test]
    fn options_that_do_not_matter_go() {
        let mut case = Case::from_seed(&Lua, 1, Size::Small);
        let items = ["threshold=5", "threads=2", "verify", "deopt-every=9", "no=inline"];
        (case.options.items, case.options.is_paced) = (items.map(String::from).into(), true);
        let shrunk = shrink(case, |case| case.options.variable().contains("deopt-every")).options;
        assert_eq!(shrunk.variable(), "threshold=5,sync,deopt-every=9");
        assert!(!shrunk.is_paced);
    }
}
