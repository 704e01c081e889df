//! Makes `include/jitd.h`. cbindgen declares the items, and this puts those of each module in a section.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The modules, in the order of their sections. Each has its title in the first paragraph of its comment.
const SECTIONS: [&str; 22] = [
    "boundary",
    "agent",
    "terms",
    "vm",
    "function",
    "flow",
    "profile",
    "running",
    "builder/mod",
    "builder/frames",
    "builder/values",
    "builder/symbols",
    "builder/memory",
    "builder/control",
    "builder/calls",
    "builder/assumptions",
    "exit",
    "objects",
    "builder/objects",
    "builder/counts",
    "warm",
    "external",
];
const OPEN_C: &str = "#ifdef __cplusplus\nextern \"C\" {\n#endif // __cplusplus";

fn at(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A declaration, with the comment above it.
struct Item<'a> {
    text: &'a str,
    /// The words of its code.
    words: Vec<&'a str>,
    name: &'a str,
}

impl<'a> Item<'a> {
    fn parse(text: &'a str) -> Item<'a> {
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let words = code.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let find = |prefix| words.iter().find(|word| word.starts_with(prefix));
        let name = match words[0] {
            "define" => &words[1],
            "typedef" if text.ends_with(");") => find("Jitd").unwrap(),
            "typedef" => words.last().unwrap(),
            _ => find("jitd_").unwrap(),
        };
        Item { text, name, words }
    }

    fn is_defined_in(&self, source: &str) -> bool {
        let is_definition = |(at, _): (usize, &str)| {
            let is_whole = !source[at + self.name.len()..]
                .starts_with(|it: char| it.is_alphanumeric() || it == '_');
            is_whole
                && ["fn ", "struct ", "enum ", "type ", "const "]
                    .iter()
                    .any(|it| source[..at].ends_with(it))
                && !source[..at].ends_with("*const ")
        };
        source.match_indices(self.name).any(is_definition)
    }
}

struct Header<'a> {
    items: &'a [Item<'a>],
    written: HashSet<&'a str>,
    text: String,
}

impl<'a> Header<'a> {
    /// Writes an item, after any that it needs.
    fn write(&mut self, item: &'a Item<'a>) {
        if !self.written.insert(item.name) {
            return;
        }
        for needed in self.items.iter().filter(|it| item.words.contains(&it.name)) {
            self.write(needed);
        }
        self.text += &format!("{}\n\n", item.text);
    }
}

fn title_of(source: &str) -> String {
    let lines = source.lines().map_while(|line| line.strip_prefix("//! "));
    Vec::from_iter(lines).join(" ")
}

fn generate() -> String {
    let config = cbindgen::Config::from_file(at("cbindgen.toml")).unwrap();
    let (builder, mut flat) = (cbindgen::Builder::new().with_config(config), Vec::new());
    builder.with_src(at("src/lib.rs")).generate().unwrap().write(&mut flat);
    let flat = String::from_utf8(flat).unwrap().replace(&format!("{OPEN_C}\n\n"), "");
    let (opening, rest) = flat
        .split_inclusive("JitdSiteProfile;\n\n")
        .next()
        .map(|it| (it, &flat[it.len()..]))
        .unwrap();
    let (declarations, closing) = rest.split_at(rest.find("#ifdef __cplusplus").unwrap());
    let items = Vec::from_iter(declarations.split_terminator("\n\n").map(Item::parse));

    let mut header =
        Header { items: &items, written: HashSet::new(), text: format!("{opening}{OPEN_C}\n\n") };
    for module in SECTIONS {
        let (source, rule) =
            (fs::read_to_string(at(&format!("src/{module}.rs"))).unwrap(), "=".repeat(117));
        header.text += &format!("// {rule}\n// {}\n// {rule}\n\n", title_of(&source));
        items.iter().filter(|item| item.is_defined_in(&source)).for_each(|item| header.write(item));
    }
    for Item { text, name, .. } in &items {
        assert!(header.written.contains(name), "{name} is in no section");
        assert!(text.starts_with("//"), "{name} has no comment");
    }
    header.text + closing
}

/// `UPDATE_EXPECT=1` writes it.
#[test]
fn the_header_is_up_to_date() {
    expect_test::expect_file![at("include/jitd.h")].assert_eq(&generate());
}
