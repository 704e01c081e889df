//! Prints a unit. Values and blocks are numbered as they appear, so equal units print alike.

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Formatter};

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        print_declarations(self, f)?;
        for (template, Template { name, graph }) in &self.templates {
            write!(f, "\ntemplate {template} {}", quoted(name))?;
            print_graph(&self.schema, graph, f)?;
            writeln!(f, "end")?;
        }
        print_graph(&self.schema, &self.graph, f)
    }
}

fn print_graph(schema: &Schema, graph: &Graph, f: &mut Formatter) -> fmt::Result {
    let (values, blocks, constants) = Default::default();
    let mut printer = Printer { schema, graph, values, blocks, constants, named: 0 };
    for (number, &block) in graph.layout.iter().enumerate() {
        printer.blocks[block] = number;
    }
    graph.layout.iter().try_for_each(|&block| printer.block(block, f))
}

fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

fn joined(items: impl Iterator<Item = impl Display>, separator: &str) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn print_declarations(unit: &Unit, f: &mut Formatter) -> fmt::Result {
    match unit.schema.values.encoding {
        Encoding::Pair => writeln!(f, "encoding pair")?,
        Encoding::NanBoxed => writeln!(f, "encoding nan_boxed")?,
        Encoding::LowBits(bits) => writeln!(f, "encoding low_bits {bits}")?,
        Encoding::NanMasked(mask) => writeln!(f, "encoding nan_masked {mask:#x}")?,
    }
    for KindInfo { name, tag, repr } in &unit.schema.values.kinds {
        match u16::try_from(*tag) {
            Ok(_) => writeln!(f, "kind {name} {tag} {repr}")?,
            Err(_) => writeln!(f, "kind {name} {tag:#x} {repr}")?,
        }
    }
    for (name, mutability) in &unit.schema.classes[1..] {
        writeln!(f, "class {name} {mutability}")?;
    }
    for (function, name) in &unit.functions {
        writeln!(f, "function {function} {}", quoted(name))?;
    }
    unit.symbols
        .iter()
        .try_for_each(|(symbol, name)| writeln!(f, "symbol {symbol} {}", quoted(name)))
}

struct Printer<'a> {
    schema: &'a Schema,
    graph: &'a Graph,
    values: SecondaryMap<Value, Option<usize>>,
    blocks: SecondaryMap<Block, usize>,
    constants: FxHashMap<(Op, Imm, Option<Value>), Value>,
    named: usize,
}

impl Printer<'_> {
    /// A pass can make a placed box constant. It prints as the parser would have it: unplaced, and
    /// as one node with those that equal it.
    fn representative(&mut self, value: Value) -> Value {
        if !self.graph.is_constant(value) {
            return value;
        }
        let Node { op, imm, args, .. } = &self.graph[value];
        let key = (*op, *imm, args.first().map(|&payload| self.representative(payload)));
        *self.constants.entry(key).or_insert(value)
    }

    fn name(&mut self, value: Value) -> String {
        let value = self.representative(value);
        let number = *self.values[value].get_or_insert(self.named);
        self.named = self.named.max(number + 1);
        format!("v{number}")
    }

    fn block(&mut self, block: Block, f: &mut Formatter) -> fmt::Result {
        let graph = self.graph;
        let data = &graph.blocks[block];
        write!(f, "\nb{}", self.blocks[block])?;
        if !data.params.is_empty() {
            let params = data
                .params
                .iter()
                .map(|&param| format!("{}: {}", self.name(param), self.ty(graph[param].ty)));
            write!(f, "({})", joined(params, ", "))?;
        }
        writeln!(f, "{}:", if data.cold { " cold" } else { "" })?;
        let mut placed = data.nodes.iter().filter(|&&value| !graph.is_constant(value));
        placed.try_for_each(|&value| self.node(value, f))
    }

    fn node(&mut self, value: Value, f: &mut Formatter) -> fmt::Result {
        let graph = self.graph;
        let node = &graph[value];
        for &arg in &node.args {
            let arg = self.representative(arg);
            // A constant stands before its first use.
            if self.values[arg].is_none() && graph.is_constant(arg) {
                self.node(arg, f)?;
            }
        }
        write!(f, "  ")?;
        if node.ty != Type::Void {
            write!(f, "{}: {} = ", self.name(value), self.ty(node.ty))?;
        }
        write!(f, "{}", node.op)?;
        if node.imm != Imm::None {
            write!(f, "[{}]", self.imm(node.imm))?;
        }
        if !node.args.is_empty() {
            write!(f, " {}", joined(node.args.iter().map(|&arg| self.name(arg)), ", "))?;
        }
        if node.site != Site::default() && !graph.is_constant(value) {
            write!(f, " @{}:{}", node.site.function, node.site.pc)?;
        }
        writeln!(f)
    }

    fn ty(&self, ty: Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::Bool => "bool".into(),
            Type::Int => "int".into(),
            Type::Float => "float".into(),
            Type::State => "state".into(),
            Type::Guest(kinds) => self.kinds(kinds),
        }
    }

    fn kinds(&self, kinds: KindSet) -> String {
        let model = &self.schema.values;
        if kinds == model.all() {
            return "{*}".into();
        }
        format!("{{{}}}", joined(kinds.iter().map(|kind| &model.info(kind).name), " "))
    }

    fn class(&self, class: AliasClass) -> &str {
        &self.schema.classes[usize::from(class.0)].0
    }

    fn classes(&self, classes: ClassSet) -> String {
        match classes {
            ClassSet::ALL => "*".into(),
            _ => joined(classes.iter().map(|class| self.class(class)), " "),
        }
    }

    fn imm(&self, imm: Imm) -> String {
        match imm {
            Imm::None => String::new(),
            Imm::Int(number) => number.to_string(),
            Imm::Float(bits) if f64::from_bits(bits).is_nan() => format!("nan {}", bits as i64),
            Imm::Float(bits) => format!("{:?}", f64::from_bits(bits)),
            Imm::Symbol(symbol) => symbol.to_string(),
            Imm::Kind(kind) => self.schema.values.info(kind).name.to_string(),
            Imm::Kinds(kinds) => self.kinds(kinds),
            Imm::Access(Access { class, key, width, offset }) => {
                let key = key.map(|key| format!(" {key}")).unwrap_or_default();
                format!("{} {width} {offset}{key}", self.class(class))
            }
            Imm::Callee(Callee { convention, reads, writes, effects, .. }) => format!(
                "{convention} reads({}) writes({}) may({})",
                self.classes(reads),
                self.classes(writes),
                joined(effects.iter_names().map(|(name, _)| name.to_lowercase()), " "),
            ),
            Imm::HostOp(template, callee) => {
                format!("{template} {}", self.imm(Imm::Callee(callee)))
            }
            Imm::Frame(frame) => {
                let FrameLayout { site, base, note, slots } = &self.graph.frames[frame];
                let slots = joined(slots.iter().map(|slot| slot.0), " ");
                format!("{}:{} base {} note {note} slots({slots})", site.function, site.pc, base.0)
            }
            Imm::Exit(reason, KindSet::EMPTY) => reason.to_string(),
            Imm::Exit(reason, kinds) => format!("{reason} {}", self.kinds(kinds)),
            Imm::Target(target) => format!("b{}", self.blocks[target]),
            Imm::Targets([yes, no]) => format!("b{} b{}", self.blocks[yes], self.blocks[no]),
        }
    }
}
