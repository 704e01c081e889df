//! Reads a unit's text. Names are checked here; types and structure are the verifier's job.

use super::lex::Line;
use super::origins::Origins;
use crate::Error;
use crate::ir::*;
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use std::str::FromStr;
use std::sync::Arc;

/// Far above what the builder makes, even once it is lowered.
const MAX_NODES: usize = 10 * crate::build::MAX_NODES;

impl FromStr for Unit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Unit, Error> {
        parse(text).map(|(unit, _)| unit)
    }
}

impl Unit {
    /// Parses and verifies. What the verifier finds gets a line and a column, too.
    pub fn parse_verified(text: &str) -> Result<Unit, Error> {
        let (unit, origins) = parse(text)?;
        match crate::verify(&unit) {
            Err(
                Error::Invalid(problem) | Error::Schema(problem) | Error::Undefined { problem, .. },
            ) => Err(origins.locate(&unit, &problem)),
            outcome => outcome.map(|()| unit),
        }
    }
}

fn parse(text: &str) -> Result<(Unit, Origins), Error> {
    let schema = Schema::of_model(ValueModel { encoding: Encoding::Pair, kinds: Vec::new() }, &[]);
    let unit = Unit::new(Arc::new(schema));
    let (values, blocks, template) = Default::default();
    let mut parser = Parser { unit, values, blocks, template };
    let mut origins = Origins::default();
    for (index, text) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let mut line = Line::new(index + 1, text);
        if !line.is_done() {
            let start = line.position();
            parser.line(&mut line)?;
            if parser.template.is_none() {
                origins.note(&parser.unit, start);
            }
        }
        if !line.is_done() {
            return Err(line.error("expected the end of the line"));
        }
    }
    origins.value_numbers = parser.values.iter().map(|(&number, &value)| (value, number)).collect();
    origins.block_numbers = parser.blocks.iter().map(|(&number, &block)| (block, number)).collect();
    Ok((parser.unit, origins))
}

struct Parser {
    unit: Unit,
    values: FxHashMap<u32, Value>,
    blocks: FxHashMap<u32, Block>,
    /// The name of the template whose blocks are being read.
    template: Option<String>,
}

fn numbered(prefix: char) -> impl Fn(&str) -> Option<u32> {
    move |word| word.strip_prefix(prefix)?.parse().ok()
}

fn declare<K: EntityRef>(
    line: &mut Line,
    prefix: char,
    names: &mut PrimaryMap<K, String>,
) -> Result<(), Error> {
    names.push(name_of_next(line, prefix, names.len())?);
    Ok(())
}

fn name_of_next(line: &mut Line, prefix: char, next: usize) -> Result<String, Error> {
    let is_next = |word| numbered(prefix)(word).filter(|&number| number as usize == next);
    line.word(&format!("{prefix}{next}"), is_next)?;
    line.string()
}

fn declared<K: EntityRef, T>(
    line: &mut Line,
    prefix: char,
    names: &PrimaryMap<K, T>,
) -> Result<K, Error> {
    let known = |word| numbered(prefix)(word).map(|n| n as usize).filter(|&n| n < names.len());
    line.word(&format!("a declared `{prefix}` name"), known).map(K::new)
}

impl Parser {
    fn line(&mut self, line: &mut Line) -> Result<(), Error> {
        if self.unit.graph.nodes.len() >= MAX_NODES {
            return Err(line.error(format!("expected at most {MAX_NODES} nodes")));
        }
        match self.unit.graph.layout.last().copied() {
            _ if numbered('b')(line.peek()).is_some() => self.block_header(line),
            _ if self.template.is_some() && line.eat("end") => {
                let (name, graph) = (self.template.take(), std::mem::take(&mut self.unit.graph));
                (self.values, self.blocks) = Default::default();
                self.unit.templates.push(Template { name: name.unwrap_or_default(), graph });
                Ok(())
            }
            Some(block) => self.node(block, line),
            None => self.declaration(line),
        }
    }

    fn declaration(&mut self, line: &mut Line) -> Result<(), Error> {
        let schema = Arc::make_mut(&mut self.unit.schema);
        if line.eat("encoding") {
            schema.values.encoding = if line.eat("low_bits") {
                let bits = |word: &str| word.parse().ok().filter(|bits| (1..=8).contains(bits));
                Encoding::LowBits(line.word("1 to 8 bits", bits)?)
            } else if line.eat("nan_masked") {
                Encoding::NanMasked(line.word("a mask", unsigned)?)
            } else if line.eat("nan_boxed") {
                Encoding::NanBoxed
            } else {
                line.expect("pair").map(|()| Encoding::Pair)?
            };
        } else if schema.values.kinds.len() < KindSet::CAPACITY && line.eat("kind") {
            let is_new = |word: &&str| schema.values.kinds.iter().all(|kind| kind.name != *word);
            let name = line.word("a new name", |word| Some(word).filter(is_new))?.to_owned().into();
            let (tag, repr) =
                (line.word("a tag", unsigned)?, line.parse("unit, int, float or pointer")?);
            schema.values.kinds.push(KindInfo { name, tag, repr });
        } else if schema.classes.len() < ClassSet::CAPACITY && line.eat("class") {
            let is_new = |word: &&str| schema.classes.iter().all(|(name, _)| name != word);
            let name = line.word("a new name", |word| Some(word).filter(is_new))?.into();
            schema.classes.push((name, line.parse("mutable, immutable or volatile")?));
        } else if self.template.is_none() && line.eat("template") {
            self.template = Some(name_of_next(line, 't', self.unit.templates.len())?);
        } else if line.eat("function") {
            declare(line, 'f', &mut self.unit.functions)?;
        } else if line.eat("symbol") {
            declare(line, 's', &mut self.unit.symbols)?;
        } else {
            return Err(
                line.error("expected a block, or a declaration (at most 32 kinds and classes)")
            );
        }
        Ok(())
    }

    fn block(&mut self, line: &mut Line) -> Result<Block, Error> {
        let number = line.word("a block", numbered('b'))?;
        Ok(*self
            .blocks
            .entry(number)
            .or_insert_with(|| self.unit.graph.blocks.push(BlockData::default())))
    }

    fn block_header(&mut self, line: &mut Line) -> Result<(), Error> {
        let block = self.block(line)?;
        self.unit.graph.layout.push(block);
        if line.eat("(") {
            line.list(")", |line| {
                let (number, ty) = self.definition(line)?;
                self.values.insert(number, self.unit.graph.add_param(block, ty));
                Ok(())
            })?;
        }
        self.unit.graph.blocks[block].cold = line.eat("cold");
        line.expect(":")
    }

    fn definition(&mut self, line: &mut Line) -> Result<(u32, Type), Error> {
        let fresh = |word| numbered('v')(word).filter(|number| !self.values.contains_key(number));
        let number = line.word("a new value", fresh)?;
        line.expect(":")?;
        if line.peek().is_empty() {
            return Ok((number, Type::Guest(self.kinds(line)?)));
        }
        let types = [
            ("bool", Type::Bool),
            ("int", Type::Int),
            ("float", Type::Float),
            ("state", Type::State),
        ];
        Ok((number, line.word("a type", |word| types.iter().find(|ty| ty.0 == word))?.1))
    }

    fn node(&mut self, block: Block, line: &mut Line) -> Result<(), Error> {
        let (start, mut result) = (line.clone(), None);
        if numbered('v')(line.peek()).is_some() {
            result = Some(self.definition(line)?);
            line.expect("=")?;
        }
        let ty = result.map_or(Type::Void, |(_, ty)| ty);
        let mut node = Node::new(line.parse("an op")?, ty, Imm::None, &[]);
        if node.op.imm() != ImmKind::None {
            line.expect("[")?;
            node.imm = self.imm(node.op.imm(), ty, line)?;
            line.expect("]")?;
        }
        while !line.peek().is_empty() {
            let defined = |word| self.values.get(&numbered('v')(word)?).copied();
            node.args.push(line.word("a value defined above", defined)?);
            line.eat(",");
        }
        if line.eat("@") {
            node.site = self.site(line)?;
        }
        if self.unit.graph.would_be_constant(&node) && !self.is_sound_constant(&node) {
            return Err(start.error("expected a constant of its own type, with no extra operand"));
        }
        let value = self.unit.graph.append(block, node);
        self.values.extend(result.map(|(number, _)| (number, value)));
        Ok(())
    }

    /// Equal constants become one node, which stands in no block, so the verifier may never see
    /// this one as it was written.
    fn is_sound_constant(&self, node: &Node) -> bool {
        match node.imm {
            Imm::Kind(kind) => node.ty == Type::Guest(kind.into()) && node.args.len() <= 1,
            _ => node.ty == Node::plain(node.op, &[]).ty && node.args.is_empty(),
        }
    }

    fn site(&self, line: &mut Line) -> Result<Site, Error> {
        let function = declared(line, 'f', &self.unit.functions)?;
        line.expect(":")?;
        Ok(Site { function, pc: line.parse("a pc")? })
    }

    fn kind(&self, line: &mut Line) -> Result<Kind, Error> {
        let model = &self.unit.schema.values;
        line.word("a declared kind", |word| {
            model.all().iter().find(|&kind| model.info(kind).name == word)
        })
    }

    fn kinds(&self, line: &mut Line) -> Result<KindSet, Error> {
        line.expect("{")?;
        if line.eat("*") {
            return line.expect("}").map(|()| self.unit.schema.values.all());
        }
        Ok(line.list("}", |line| self.kind(line))?.into_iter().collect())
    }

    fn class(&self, line: &mut Line) -> Result<AliasClass, Error> {
        let index = |word| self.unit.schema.classes.iter().position(|(name, _)| name == word);
        Ok(AliasClass(line.word("a declared class", index)? as u8))
    }

    fn classes(&self, label: &str, line: &mut Line) -> Result<ClassSet, Error> {
        line.expect(label).and_then(|()| line.expect("("))?;
        if line.eat("*") {
            return line.expect(")").map(|()| ClassSet::ALL);
        }
        let mut classes = line.list(")", |line| self.class(line))?;
        classes.sort();
        classes.dedup();
        Ok(ClassSet::of(&classes))
    }

    fn callee(&self, result: Type, line: &mut Line) -> Result<Callee, Error> {
        let convention = line.parse("c, cold or compiled")?;
        let (reads, writes) = (self.classes("reads", line)?, self.classes("writes", line)?);
        line.expect("may").and_then(|()| line.expect("("))?;
        let effect = |word: &str| Effects::from_name(&word.to_uppercase());
        let effects = line.list(")", |line| line.word("an effect", effect))?.into_iter().collect();
        Ok(Callee { convention, result, reads, writes, effects })
    }

    fn frame(&self, line: &mut Line) -> Result<FrameLayout, Error> {
        let site = self.site(line)?;
        let base = line.expect("base").and_then(|()| line.parse("a slot")).map(Slot)?;
        let note = line.expect("note").and_then(|()| line.parse("a number"))?;
        line.expect("slots").and_then(|()| line.expect("("))?;
        Ok(FrameLayout {
            site,
            base,
            note,
            slots: line.list(")", |line| line.parse("a slot").map(Slot))?,
        })
    }

    fn imm(&mut self, kind: ImmKind, ty: Type, line: &mut Line) -> Result<Imm, Error> {
        Ok(match kind {
            ImmKind::None => Imm::None,
            ImmKind::Int => Imm::Int(line.parse("an integer")?),
            ImmKind::Float if line.eat("nan") => {
                Imm::Float(line.parse::<i64>("the NaN's bits")? as u64)
            }
            ImmKind::Float => Imm::Float(line.parse::<f64>("a float")?.to_bits()),
            ImmKind::Symbol => Imm::Symbol(declared(line, 's', &self.unit.symbols)?),
            ImmKind::Kind => Imm::Kind(self.kind(line)?),
            ImmKind::Kinds => Imm::Kinds(self.kinds(line)?),
            ImmKind::Access => {
                let (class, width) = (self.class(line)?, line.parse("a width")?);
                let (offset, keyed) = (line.parse("an offset")?, !line.peek().is_empty());
                let key = keyed.then(|| declared(line, 's', &self.unit.symbols)).transpose()?;
                Imm::Access(Access { class, key, width, offset })
            }
            ImmKind::Callee => Imm::Callee(self.callee(ty, line)?),
            ImmKind::HostOp => {
                Imm::HostOp(declared(line, 't', &self.unit.templates)?, self.callee(ty, line)?)
            }
            ImmKind::Frame => {
                let frame = self.frame(line)?;
                Imm::Frame(self.unit.graph.frames.push(frame))
            }
            ImmKind::Exit => {
                let reason = line.parse("a reason")?;
                Imm::Exit(reason, if line.is_at('{') { self.kinds(line)? } else { KindSet::EMPTY })
            }
            ImmKind::Target => Imm::Target(self.block(line)?),
            ImmKind::Targets => Imm::Targets([self.block(line)?, self.block(line)?]),
        })
    }
}

fn unsigned(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}
