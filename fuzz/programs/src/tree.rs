//! A program, as the tree of the rules that derived it.

use crate::grammar::{Rank, Scope, Sort};
use std::collections::HashSet;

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
    /// Likewise, where it is assigned.
    Target(String),
    /// The line that opens an indented block starts here, or the block ends.
    Indentation(Scope),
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
                Piece::Reference(name) | Piece::Target(name) => _ = used.insert(name),
                _ => {}
            }
        }
        !used.is_subset(&declared)
    }

    /// The text as it was derived, which a language has yet to lay out.
    pub fn bare_text(&self) -> String {
        let mut text = String::new();
        self.for_each_leaf(&mut |leaf| leaf.write(&mut text));
        text
    }

    /// Visits all pieces but children, in order, with line breaks around statements.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Piece)) {
        let line_break = self.sort.is_line.then_some(&Piece::Text("\n"));
        for piece in line_break.into_iter().chain(&self.pieces).chain(line_break) {
            match piece {
                Piece::Child(child) => child.for_each_leaf(visit),
                leaf => visit(leaf),
            }
        }
    }
}

impl Piece {
    pub fn write(&self, text: &mut String) {
        match self {
            Piece::Text(fixed) => text.push_str(fixed),
            Piece::Integer(integer) => text.push_str(&integer.to_string()),
            Piece::Fresh(name) | Piece::Reference(name) | Piece::Target(name) => {
                text.push_str(name)
            }
            Piece::Indentation(_) => {}
            Piece::Child(child) => text.push_str(&child.bare_text()),
        }
    }
}
