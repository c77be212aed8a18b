//! Parses enough of a Makefile to tell what its targets use. Nothing is expanded or run.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{reachable, words};

/// The names of a Makefile, in the order that Make looks for them.
pub const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:(?:export|override)\s+)*(?:define\s+(\S+)|([^\s:=#]+)\s*[:+?!]*=)")
        .expect("the pattern is valid")
});

/// A Makefile as a list of top-level statements.
pub struct Makefile {
    pub statements: Vec<MakeStatement>,
}

/// A rule with its recipe, an assignment, a directive or a whole conditional.
#[derive(Default)]
pub struct MakeStatement {
    pub targets: Vec<String>,
    pub prerequisites: Vec<String>,
    pub variables: Vec<String>,
    /// The statement's text, including the comments and line break before it.
    pub text: String,
}

impl MakeStatement {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().chain(&self.variables).map(String::as_str)
    }

    /// The statement's lines, without comment lines.
    pub fn code(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|line| !line.trim_start().starts_with('#'))
    }

    fn declare(&mut self, line: &str) {
        if let Some(found) = ASSIGNMENT.captures(line) {
            self.variables.extend(found.get(1).or(found.get(2)).map(|it| it.as_str().to_owned()));
        } else if let Some((targets, rest)) = line.split_once(':') {
            let prerequisites = rest.split([';', '#']).next().unwrap_or_default();
            self.targets.extend(targets.split_whitespace().map(String::from));
            self.prerequisites.extend(prerequisites.split_whitespace().map(String::from));
        }
    }
}

impl Makefile {
    pub fn parse(text: &str) -> Self {
        let mut statements: Vec<MakeStatement> = Vec::new();
        let mut pending = String::new();
        let (mut conditionals, mut in_define) = (0_usize, false);
        let lines = logical_lines(text);
        for (at, line) in lines.iter().enumerate() {
            pending.extend(["\n", line]);
            let Some(keyword) = line.split_whitespace().next().filter(|it| !it.starts_with('#'))
            else {
                continue;
            };
            let is_recipe = line.starts_with('\t');
            let opens = ["ifeq", "ifneq", "ifdef", "ifndef"].contains(&keyword);
            let within_recipe =
                opens && lines.get(at + 1).is_some_and(|next| next.starts_with('\t'));
            if !(is_recipe || within_recipe || in_define || conditionals > 0)
                || statements.is_empty()
            {
                statements.push(MakeStatement::default());
            }
            let last = statements.len() - 1;
            statements[last].text += &std::mem::take(&mut pending);
            match keyword {
                _ if in_define => in_define = keyword != "endef",
                _ if is_recipe => {}
                _ if opens => conditionals += 1,
                "endif" => conditionals = conditionals.saturating_sub(1),
                _ => {
                    in_define = keyword == "define";
                    statements[last].declare(line);
                }
            }
        }
        statements.push(MakeStatement { text: pending + "\n", ..MakeStatement::default() });
        Self { statements }
    }

    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.statements.iter().flat_map(|statement| &statement.targets).map(String::as_str)
    }

    pub fn defining(&self, name: &str) -> impl Iterator<Item = &MakeStatement> {
        self.statements.iter().filter(move |statement| statement.names().any(|it| it == name))
    }

    /// The variables that `name` expands, and the targets that it depends on or calls.
    pub fn used_by<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let used = |statement: &'a MakeStatement| {
            let expanded = statement.code().flat_map(|line| line.split('$').skip(1));
            let variables = expanded
                .filter_map(|after| words(after).find(|word| *word != "call")?.split(':').next());
            let calls = statement.code().filter(|line| line.to_lowercase().contains("make"));
            let prerequisites = statement.prerequisites.iter().map(String::as_str);
            variables.chain(calls.flat_map(words)).chain(prerequisites)
        };
        self.defining(name).flat_map(used).filter(|used| self.defining(used).next().is_some())
    }

    pub fn reached_from<'a>(&'a self, target: &'a str) -> BTreeSet<&'a str> {
        reachable([target], |name| self.used_by(name))
    }

    /// The recipe lines and variable values that making `target` may run.
    pub fn commands_of(&self, target: &str) -> String {
        let statements = self.reached_from(target).into_iter().flat_map(|it| self.defining(it));
        let commands = statements.flat_map(MakeStatement::code).filter_map(|line| {
            let after = |mark| Some(line.split_once(mark)?.1);
            line.strip_prefix('\t').or(after('=')).or(after(';'))
        });
        commands.map(|it| it.trim_start_matches(['@', '-', '+'])).collect::<Vec<_>>().join("\n")
    }
}

/// Splits `text` into lines, joining each line that ends in a backslash with the next.
fn logical_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines() {
        match lines.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => last.extend(["\n", line]),
            None => lines.push(line.to_owned()),
        }
    }
    lines
}
