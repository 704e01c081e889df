//! A program, as the tree of the rules that derived it.

use crate::grammar::{Rank, Scope, Sort};
use std::collections::HashSet;

pub const RUNTIME: &str = include_str!("runtime.lua");

#[derive(Clone)]
pub struct Node {
    pub sort: &'static Sort,
    /// The rank of the function that it is in.
    pub rank: Rank,
    pub pieces: Vec<Piece>,
}

#[derive(Clone)]
pub enum Piece {
    Text(&'static str),
    Integer(u32),
    /// A name that this node brings in.
    Fresh(String),
    /// A name that another node brought in.
    Reference(String),
    Child(Node),
}

impl Node {
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Child(child) => Some(child),
            _ => None,
        })
    }

    /// This node and all below it, each before its children.
    pub fn descendants(&self) -> Vec<&Node> {
        std::iter::once(self).chain(self.children().flat_map(Node::descendants)).collect()
    }

    /// Puts `new` in the place of the descendant at `index`.
    pub fn replacing(&self, index: usize, new: &Node) -> Node {
        fn copy(node: &Node, countdown: &mut Option<usize>, new: &Node) -> Node {
            if std::mem::replace(countdown, countdown.and_then(|n| n.checked_sub(1))) == Some(0) {
                return new.clone();
            }
            let pieces = node.pieces.iter().map(|piece| match piece {
                Piece::Child(child) => Piece::Child(copy(child, countdown, new)),
                other => other.clone(),
            });
            Node { pieces: pieces.collect(), ..*node }
        }
        copy(self, &mut Some(index), new)
    }

    /// Names are unique in a program, so it is enough that each is brought in somewhere.
    pub fn has_undeclared_names(&self) -> bool {
        let (mut declared, mut used) = (HashSet::new(), HashSet::new());
        for piece in self.descendants().into_iter().flat_map(|node| &node.pieces) {
            match piece {
                Piece::Fresh(name) => _ = declared.insert(name),
                Piece::Reference(name) => _ = used.insert(name),
                _ => {}
            }
        }
        !used.is_subset(&declared)
    }

    /// The Lua text, without the runtime.
    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        indented(&text)
    }

    fn write(&self, text: &mut String) {
        let line_break = if self.sort.is_line { "\n" } else { "" };
        text.push_str(line_break);
        for piece in &self.pieces {
            match piece {
                Piece::Text(fixed) => text.push_str(fixed),
                Piece::Integer(integer) => text.push_str(&integer.to_string()),
                Piece::Fresh(name) | Piece::Reference(name) => text.push_str(name),
                Piece::Child(child) => child.write(text),
            }
        }
        text.push_str(line_break);
    }
}

fn indented(text: &str) -> String {
    let (mut result, mut depth) = (String::new(), 0usize);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let scopes = || line.split(|c: char| !c.is_alphanumeric()).map(Scope::of);
        let closes = matches!(scopes().next(), Some(Some(Scope::End | Scope::Alternative)));
        result += &"  ".repeat(depth.saturating_sub(closes.into()));
        // Lua would take the parenthesis for a call of what the line before ends with.
        result += if line.starts_with('(') { ";" } else { "" };
        result += line;
        result += "\n";
        for scope in scopes().flatten() {
            match scope {
                Scope::Function | Scope::Block => depth += 1,
                Scope::Alternative => {}
                Scope::End => depth = depth.saturating_sub(1),
            }
        }
    }
    result
}
