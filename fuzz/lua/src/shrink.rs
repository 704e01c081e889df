//! Makes a failing case small.
//!
//! A node gives way to the simplest of its sort, or to a descendant that could stand in its place.
//! The result still follows the grammar, so it still ends and still prints the same each time.

use crate::compare::Case;
use crate::tree::{Node, Piece};

/// Returns a case that `fails`, from which no single step leads to another.
pub fn shrink(mut case: Case, mut fails: impl FnMut(&Case) -> bool) -> Case {
    loop {
        let before = (case.options.clone(), case.program.text());
        shrink_options(&mut case, &mut fails);
        // Whole statements first, or runs are spent on the insides of those that go anyway.
        shrink_program(&mut case, |node| node.sort.is_line, &mut fails);
        shrink_program(&mut case, |_| true, &mut fails);
        if before == (case.options.clone(), case.program.text()) {
            return case;
        }
    }
}

fn shrink_options(case: &mut Case, fails: &mut impl FnMut(&Case) -> bool) {
    while let Some(simpler) = (case.options.simplifications().into_iter())
        .map(|options| Case { options, program: case.program.clone() })
        .find(&mut *fails)
    {
        *case = simpler;
    }
}

fn shrink_program(
    case: &mut Case,
    is_due: fn(&Node) -> bool,
    fails: &mut impl FnMut(&Case) -> bool,
) {
    let mut index = 0;
    while let Some(&node) = case.program.descendants().get(index) {
        let smaller = (is_due(node).then(|| replacements(node)).into_iter().flatten())
            .map(|replacement| case.program.replacing(index, &replacement))
            .filter(|program| !program.has_undeclared_names())
            .map(|program| Case { program, options: case.options.clone() })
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
        is_alike && other.rank <= node.rank && !other.text().is_empty()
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
    use crate::Size;

    fn cases_with(marks: fn(&Case) -> bool) -> impl Iterator<Item = Case> {
        (0..).map(|seed| Case::from_seed(seed, Size::Large)).filter(marks).take(5)
    }

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let fails = |case: &Case| case.program.text().contains("math.sqrt(");
        for case in cases_with(|case| case.program.text().contains("math.sqrt(")) {
            let (whole, shrunk) = (case.program.text(), shrink(case, fails).program.text());
            assert_eq!(shrunk.matches("math.sqrt(").count(), 1, "{shrunk}");
            assert!(shrunk.contains("math.sqrt(1)"), "{shrunk}");
            assert!(shrunk.len() < whole.len() / 3 && !shrunk.contains("rounds"), "{shrunk}");
        }
    }

    #[test]
    fn a_variable_in_use_keeps_its_declaration() {
        let fails = |case: &Case| case.program.text().contains(", a1)");
        for case in cases_with(|case| case.program.text().contains(", a1)")) {
            let shrunk = shrink(case, fails).program.text();
            assert!(shrunk.contains("a1, b2 = "), "{shrunk}");
        }
    }

    #[test]
    fn options_that_do_not_matter_go() {
        let mut case = Case::from_seed(1, Size::Small);
        let items = ["threshold=5", "threads=2", "verify", "deopt-every=9", "no=inline"];
        (case.options.items, case.options.is_paced) = (items.map(String::from).into(), true);
        let shrunk = shrink(case, |case| case.options.variable().contains("deopt-every")).options;
        assert_eq!(shrunk.variable(), "threshold=5,sync,deopt-every=9");
        assert!(!shrunk.is_paced);
    }
}
