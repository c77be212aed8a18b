//! Parses the binary's `-h` output, for the tests that compare it with the docs.

use crate::harness::Project;

/// The name of a flag, an argument or a subcommand, and its description.
pub type Entry = (String, String);

/// The parsed help of one command.
pub struct Help {
    /// The words after `proofmark`.
    pub words: Vec<String>,
    pub about: String,
    pub usage: String,
    pub sections: Vec<Section>,
}

/// A part of the help under one heading, such as "Options".
#[derive(PartialEq)]
pub struct Section {
    pub heading: String,
    pub entries: Vec<Entry>,
}

/// A line indented by at most this many spaces starts an entry. A line indented further continues
/// the previous entry's description.
const ENTRY_INDENT: usize = 6;

impl Help {
    pub fn of(project: &Project, words: &[&str]) -> Self {
        let text = project.proofmark(&[words, &["-h"]].concat()).exits(0).stdout.clone();
        let (about, rest) = text.split_once("\n\nUsage: ").unwrap();
        let (usage, rest) = rest.split_once("\n\n").unwrap();
        Self {
            words: words.iter().map(ToString::to_string).collect(),
            about: unwrapped(about),
            usage: unwrapped(usage),
            sections: rest.split("\n\n").filter_map(Section::parse).collect(),
        }
    }

    /// The help of the command `words` and, recursively, of its visible subcommands, parents first.
    pub fn all(project: &Project, words: &[&str]) -> Vec<Self> {
        let help = Self::of(project, words);
        let below = |name: &str| Self::all(project, &[words, &[name]].concat());
        let below: Vec<_> = help.subcommands().flat_map(below).collect();
        [help].into_iter().chain(below).collect()
    }

    pub fn subcommands(&self) -> impl Iterator<Item = &str> {
        let commands = self.sections.iter().filter(|section| section.heading == "Commands");
        commands.flat_map(|it| &it.entries).map(|it| it.0.as_str()).filter(|name| *name != "help")
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        let mut entries = self.sections.iter().flat_map(|section| &section.entries);
        entries.any(|(name, _)| name.split([' ', ',', '[']).any(|word| word == flag))
    }
}

impl Section {
    fn parse(text: &str) -> Option<Self> {
        let (heading, lines) = text.split_once(":\n")?;
        let mut entries: Vec<Entry> = Vec::new();
        for line in lines.lines() {
            let words = line.trim_start();
            if line.len() - words.len() <= ENTRY_INDENT {
                let (name, about) = words.split_once("  ").unwrap_or((words, ""));
                entries.push((name.into(), about.trim().into()));
            } else {
                let about = &mut entries.last_mut()?.1;
                *about = unwrapped(&format!("{about} {words}"));
            }
        }
        Some(Self { heading: heading.into(), entries })
    }
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
