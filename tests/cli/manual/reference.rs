//! Generates `docs/commands.md` from the binary's help, and tests that the committed page matches.
//! `UPDATE_DOCS=1` rewrites the page.

use std::fs;

use super::ROOT;
use super::help::{Entry, Help, Section};
use crate::harness::Project;

const OPENING: &str = "\
# Commands

<!-- Generated from the binary's help. CONTRIBUTING.md says how to rewrite it. -->

Every command takes `--help`, and `--json` for [output that a program can read](formats.md#json-and-exit-codes). \
Flags that several commands take stand once, under [shared flags](#shared-flags).
";

/// Renders the whole page. A group of flags that several commands share is printed once, at the
/// end.
fn reference(mut commands: Vec<Help>) -> String {
    for section in commands.iter_mut().flat_map(|help| &mut help.sections) {
        section.entries.retain(|(name, _)| name != "--json" && name != "-h, --help");
    }
    let sections = || commands.iter().flat_map(|help| &help.sections);
    let mut shared: Vec<&Section> = Vec::new();
    for section in sections().filter(|it| !["Arguments", "Options"].contains(&&*it.heading)) {
        let is_new = shared.iter().all(|known| known.heading != section.heading);
        if is_new
            && !section.entries.is_empty()
            && sections().filter(|it| *it == section).count() > 1
        {
            shared.push(section);
        }
    }

    let mut page = OPENING.to_owned();
    for help in commands.iter().filter(|it| it.words.is_empty() || it.subcommands().count() == 0) {
        page += &command(help, &shared);
    }
    page += "\n## Shared flags\n";
    for Section { heading, entries } in shared {
        page += &format!("\n### {heading} flags\n{}", table(entries));
    }
    page
}

/// Renders one command's section, with links in place of the `shared` groups of flags.
fn command(help: &Help, shared: &[&Section]) -> String {
    let name = if help.words.is_empty() { "proofmark".into() } else { help.words.join(" ") };
    let usage = help.usage.replace(" [OPTIONS]", "");
    let mut text =
        format!("\n## {name}\n\n`{usage}`\n\n{}.", escaped(help.about.trim_end_matches('.')));
    let sections = help.sections.iter().filter(|section| section.heading != "Commands");
    let (common, own): (Vec<_>, Vec<_>) = sections.partition(|section| shared.contains(section));
    if !common.is_empty() {
        let link = |it: &&Section| format!("[{0}](#{0}-flags)", it.heading.to_lowercase());
        text += &format!(" Shared flags: {}.", Vec::from_iter(common.iter().map(link)).join(", "));
    }
    text + "\n" + &table(own.iter().flat_map(|section| &section.entries))
}

fn table<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    let row =
        |(name, about): &Entry| format!("| `{name}` | {} |\n", escaped(about).replace('|', "\\|"));
    match String::from_iter(entries.into_iter().map(row)) {
        rows if rows.is_empty() => rows,
        rows => format!("\n| Takes | Meaning |\n|---|---|\n{rows}"),
    }
}

/// Escapes Markdown's special characters in help text, except inside backticks.
fn escaped(text: &str) -> String {
    let mut parts: Vec<_> = text.split('`').map(String::from).collect();
    for plain in parts.iter_mut().step_by(2) {
        *plain = plain.replace('*', "\\*").replace('<', "\\<").replace('~', "\\~");
    }
    parts.join("`")
}

#[test]
fn the_published_command_reference_is_up_to_date() {
    let path = format!("{ROOT}/docs/commands.md");
    let current = reference(Help::all(&Project::folder(), &[]));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &current).unwrap();
    }

    assert!(
        fs::read_to_string(path).unwrap() == current,
        "docs/commands.md is out of date: run `UPDATE_DOCS=1 scripts/test the_published`"
    );
}
