//! The public API is what `public_api.txt` has. A release may add lines to that, but none may change or go.
//!
//! It is read from rustdoc's pages, since those show what a user sees: the items that come from other
//! crates, and none that is hidden. `UPDATE_EXPECT=1` writes the file.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The automatic traits that the API makes no promise about.
const INCIDENTAL: [&str; 4] =
    ["Freeze for", "Unpin for", "UnwindSafe for", "StructuralPartialEq for"];

fn text_of(html: &str) -> String {
    let without_tags = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |it| it.1));
    let text = html_escape::decode_html_entities(&without_tags.collect::<String>()).into_owned();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn between<'a>(html: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    html.split(start).skip(1).filter_map(move |rest| rest.split(end).next())
}

fn lines_of(page: &str) -> Vec<String> {
    let own = page.split("id=\"blanket-implementations\"").next().unwrap();
    let without_summaries =
        own.split("<summary class=\"hideme\">").enumerate().map(|(index, piece)| {
            if index == 0 { piece } else { piece.split_once("</summary>").unwrap().1 }
        });
    let own: String = without_summaries.collect();
    let mut lines: Vec<_> =
        between(&own, "class=\"rust item-decl\">", "</pre>").map(text_of).collect();
    let inherent = own.split("id=\"deref-methods").next().unwrap();
    let methods = between(inherent, "<h4 class=\"code-header\">", "</h4>").map(text_of);
    lines.extend(methods.filter(|line| line.starts_with("pub ")));
    let impls = between(&own, "<h3 class=\"code-header\">", "</h3>").map(text_of);
    lines.extend(
        impls.filter(|it| it.contains(" for ") && !INCIDENTAL.iter().any(|name| it.contains(name))),
    );
    lines
}

fn collect(folder: &Path, module: &str, api: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        if path.is_dir() {
            collect(&path, &format!("{module}{name}::"), api);
        } else if let Some((_, item)) = name.split_once('.') {
            let lines = lines_of(&fs::read_to_string(&path).unwrap());
            api.extend(lines.iter().map(|line| format!("{module}{item}: {line}\n")));
        }
    }
}

#[test]
#[ignore = "runs rustdoc; run `make test`"]
fn the_api_is_that_of_the_snapshot_and_its_links_resolve() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["doc", "--locked", "--no-deps", "--package", "jitd-agent"]);
    let output = cargo.env("RUSTDOCFLAGS", "-D warnings").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut api = BTreeSet::new();
    collect(&Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("doc/jitd_agent"), "", &mut api);
    expect_test::expect_file!["public_api.txt"].assert_eq(&api.into_iter().collect::<String>());
}
