//! Where the parts of a unit stood in its text, so that the verifier's findings can point there.

use crate::Error;
use crate::ir::{Block, Unit, Value};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

/// A line and a column.
pub(super) type Position = (usize, usize);

#[derive(Default)]
pub(super) struct Origins {
    kinds: Vec<Position>,
    values: Vec<Position>,
    /// In the order of the layout.
    headers: Vec<Position>,
    pub value_numbers: FxHashMap<Value, u32>,
    pub block_numbers: FxHashMap<Block, u32>,
}

fn entity<E: EntityRef>(prefix: char, word: &str) -> Option<E> {
    word.strip_prefix(prefix)?.parse().ok().map(E::new)
}

impl Origins {
    /// Records `start` as the position of all that the unit has gained since the last call.
    pub fn note(&mut self, unit: &Unit, start: Position) {
        self.kinds.resize(unit.schema.values.kinds.len(), start);
        self.values.resize(unit.graph.nodes.len(), start);
        self.headers.resize(unit.graph.layout.len(), start);
    }

    /// The verifier names values and blocks by their index in the graph. This gives them their
    /// names in the text, and puts the error at the first of them.
    pub fn locate(&self, unit: &Unit, problem: &str) -> Error {
        let mut kinds = unit.schema.values.kinds.iter().zip(&self.kinds);
        let is_about = |name| problem.starts_with(&format!("kind {name} "));
        if let Some((_, &(line, column))) = kinds.find(|(kind, _)| is_about(&kind.name)) {
            return Error::Syntax { line, column, problem: problem.into() };
        }
        let mut first = None;
        let rename = |piece: &str| {
            let word = piece.trim_end_matches([' ', ',', ':']);
            let Some((name, position)) = self.find(unit, word) else { return piece.into() };
            first = first.or(position);
            name + &piece[word.len()..]
        };
        let problem = problem.split_inclusive(' ').map(rename).collect();
        let (line, column) = first.or(self.headers.first().copied()).unwrap_or((1, 1));
        Error::Syntax { line, column, problem }
    }

    fn find(&self, unit: &Unit, word: &str) -> Option<(String, Option<Position>)> {
        if let Some(block) = entity::<Block>('b', word) {
            let header = unit.graph.layout.iter().rposition(|&other| other == block);
            let name = format!("b{}", self.block_numbers.get(&block)?);
            return Some((name, header.map(|index| self.headers[index])));
        }
        let value: Value = entity('v', word)?;
        let name = self.value_numbers.get(&value).map(|number| format!("v{number}"));
        Some((name.unwrap_or_else(|| "this node".into()), self.values.get(value.index()).copied()))
    }
}
