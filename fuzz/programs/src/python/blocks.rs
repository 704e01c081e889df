//! Python's indented blocks, from the text of a rule to the text of a program.
//!
//! A rule is indented as Python is, and a block may also follow its colon on the same line. Rules
//! assign any variable in scope: the layout adds `global`, `nonlocal` and `pass` where they are
//! needed, so that they are still right after shrinking.

use crate::grammar::{Item, Scope, items};
use crate::tree::{Node, Piece};
use std::collections::{BTreeSet, HashMap};

const COMPOUND: [&str; 13] = [
    "if", "elif", "else", "for", "while", "try", "except", "finally", "with", "def", "class",
    "match", "case",
];

pub fn read_rule(lines: &[&'static str]) -> Vec<Item> {
    let (mut result, mut open) = (Vec::new(), Vec::new());
    let close = || [Item::Scope(Scope::End), Item::Indentation(Scope::End)];
    for (index, line) in lines.iter().enumerate() {
        let (mut rest, depth) = (line.trim(), line.len() - line.trim_start().len());
        while open.pop_if(|opened_at| *opened_at >= depth).is_some() {
            result.extend(close());
        }
        result.extend((index > 0).then_some(Item::Text("\n")));
        while let Some((scope, header, body)) = split_header(rest) {
            open.push(depth);
            result.extend([Item::Scope(scope), Item::Indentation(scope)]);
            result.extend(items(header, |_| None));
            result.push(Item::Text("\n"));
            rest = body;
        }
        result.extend(items(rest, |_| None));
    }
    result.extend(open.iter().flat_map(|_| close()));
    result
}

/// Splits a compound statement after its colon.
fn split_header(line: &'static str) -> Option<(Scope, &'static str, &'static str)> {
    let outside_directives = line.split('`').step_by(2);
    let mut words = outside_directives.flat_map(|text| text.split([' ', ':', '*']));
    let keyword = words.find(|&word| !word.is_empty() && word != "async")?;
    if !COMPOUND.contains(&keyword) {
        return None;
    }
    let mut brackets = 0;
    let colon = line.find(|c| {
        brackets += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ':' && brackets == 0
    });
    let (header, body) = line.split_at(colon.unwrap_or_else(|| panic!("no colon in {line:?}")) + 1);
    Some((if keyword == "def" { Scope::Function } else { Scope::Block }, header, body.trim()))
}

/// A block that is being laid out.
struct Block {
    /// The index of the line that opens it.
    header: usize,
    is_function: bool,
    /// The function's `global` and `nonlocal` statements.
    declarations: BTreeSet<String>,
}

#[derive(Default)]
struct Layout<'a> {
    /// The finished lines. A function's declarations become part of its first.
    lines: Vec<String>,
    line: String,
    open: Vec<Block>,
    /// The header of the function that each name belongs to, or None for the module.
    owners: HashMap<&'a str, Option<usize>>,
}

pub fn lay_out(tree: &Node) -> String {
    let mut layout = Layout::default();
    tree.for_each_leaf(&mut |leaf| layout.add(leaf));
    layout.end_line();
    layout.lines.concat()
}

fn indented(depth: usize, line: &str) -> String {
    format!("{}{line}\n", "    ".repeat(depth))
}

impl<'a> Layout<'a> {
    fn add(&mut self, leaf: &'a Piece) {
        match leaf {
            Piece::Text("\n") => return self.end_line(),
            Piece::Indentation(Scope::End) => self.close(),
            Piece::Indentation(scope) => {
                self.end_line();
                let (header, is_function) = (self.lines.len(), *scope == Scope::Function);
                self.open.push(Block { header, is_function, declarations: BTreeSet::new() });
            }
            Piece::Fresh(name) => {
                let owner = self.function().map(|function| function.header);
                self.owners.entry(name).or_insert(owner);
            }
            Piece::Target(name) => {
                let owner = self.owners.get(name.as_str()).copied().flatten();
                if let Some(function) = self.function().filter(|it| Some(it.header) != owner) {
                    let keyword = if owner.is_some() { "nonlocal" } else { "global" };
                    function.declarations.insert(format!("{keyword} {name}"));
                }
            }
            _ => {}
        }
        leaf.write(&mut self.line);
    }

    /// The function in which the next name is bound. A function's own name is bound outside it.
    fn function(&mut self) -> Option<&mut Block> {
        let is_own_name = self.line.ends_with("def ");
        self.open.iter_mut().rev().filter(|block| block.is_function).nth(is_own_name.into())
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.trim().is_empty() {
            let depth = self.open.iter().filter(|block| block.header < self.lines.len()).count();
            self.lines.push(indented(depth, line.trim()));
        }
    }

    fn close(&mut self) {
        self.end_line();
        let depth = self.open.len();
        let block = self.open.pop().expect("a rule closes only what it opens");
        if self.lines.len() == block.header + 1 {
            self.lines.push(indented(depth, "pass"));
        }
        self.lines[block.header].extend(block.declarations.iter().map(|it| indented(depth, it)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grammar::Sort;

    /// Lays out a rule in which `?a` brings in `a`, and `@=a` assigns it.
    fn laid_out(rule: &'static str) -> String {
        let lines: Vec<_> = rule.lines().collect();
        let pieces = read_rule(&lines).into_iter().filter_map(|item| match item {
            Item::Text(text) => Some(Piece::Text(text)),
            Item::Indentation(scope) => Some(Piece::Indentation(scope)),
            Item::Fresh(name) => Some(Piece::Fresh(name.into())),
            Item::Variable { sort, .. } => Some(Piece::Target(sort.into())),
            _ => None,
        });
        lay_out(&Node {
            sort: Box::leak(Box::<Sort>::default()),
            rank: 0,
            pieces: pieces.collect(),
        })
    }

    #[test]
    fn blocks_are_indented_and_never_empty() {
        assert_eq!(
            laid_out("`loop` for k in a[1:]: if k:\nelse:\n  b\nc"),
            "for k in a[1:]:\n    if k:\n        pass\nelse:\n    b\nc\n"
        );
    }

    #[test]
    fn a_function_declares_the_outer_variables_that_it_assigns() {
        assert_eq!(
            laid_out("?a = 1\ndef ?f(?b):\n  @=b = @=f = 2\n  def ?g(): @=a = @=b = 3"),
            "a = 1\ndef f(b):\n    global f\n    b = f = 2\n    def g():\n        global a\n        \
             nonlocal b\n        a = b = 3\n"
        );
    }
}
