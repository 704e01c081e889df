//! A cursor over one line of a unit's text.

use super::origins::Position;
use crate::Error;
use std::str::FromStr;

#[derive(Clone)]
pub(super) struct Line<'a> {
    number: usize,
    text: &'a str,
    rest: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(number: usize, text: &'a str) -> Line<'a> {
        Line { number, text, rest: text.trim_start() }
    }

    pub fn position(&self) -> Position {
        (self.number, self.text[..self.text.len() - self.rest.len()].chars().count() + 1)
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        let (line, column) = self.position();
        Error::Syntax { line, column, problem: problem.into() }
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty() || self.is_at(';')
    }

    pub fn is_at(&self, mark: char) -> bool {
        self.rest.starts_with(mark)
    }

    /// The next word, which is empty before punctuation.
    pub fn peek(&self) -> &'a str {
        let in_word = |c: char| c.is_ascii_alphanumeric() || "_.+-".contains(c);
        &self.rest[..self.rest.find(|c| !in_word(c)).unwrap_or(self.rest.len())]
    }

    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    /// Passes over a word or a punctuation mark, if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = match self.peek() {
            "" => self.rest.starts_with(token),
            word => word == token,
        };
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.error(format!("expected `{token}`"))) }
    }

    /// Reads a word that `meaning` accepts. `what` names it in the error.
    pub fn word<T>(
        &mut self,
        what: &str,
        meaning: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Error> {
        let word = self.peek();
        let meant = Some(word).filter(|word| !word.is_empty()).and_then(meaning);
        let meant = meant.ok_or_else(|| self.error(format!("expected {what}")))?;
        self.advance(word.len());
        Ok(meant)
    }

    pub fn parse<T: FromStr>(&mut self, what: &str) -> Result<T, Error> {
        self.word(what, |word| word.parse().ok())
    }

    /// Reads items up to `close`, with or without commas between them.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }

    /// Reads a JSON string that fills the rest of the line.
    pub fn string(&mut self) -> Result<String, Error> {
        let string =
            serde_json::from_str(self.rest).map_err(|_| self.error("expected a quoted name"))?;
        self.advance(self.rest.len());
        Ok(string)
    }
}
