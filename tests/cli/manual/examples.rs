//! Tests that the examples in the docs use only commands, flags and config keys that exist. This
//! also covers the pages that `walkthroughs` does not run.

use std::collections::BTreeMap;

use pulldown_cmark::Event;
use regex::Regex;

use super::Page;
use super::help::Help;
use crate::harness::Project;

impl Page {
    /// The arguments of each `proofmark` command on the page, from `sh` blocks and from inline
    /// code.
    fn invocations(&self) -> Vec<String> {
        let blocks = self.blocks().into_iter().filter(|(language, _)| language == "sh");
        let spans = self.events().filter_map(|event| match event {
            Event::Code(code) => Some(code.to_string()),
            _ => None,
        });
        let code = Vec::from_iter(blocks.map(|(_, text)| text).chain(spans)).join("\n");
        let quoted = Regex::new(r#""[^"\n]*"|'[^'\n]*'|\\\n"#).unwrap();
        let invocation = Regex::new(r"(?m)(?:^|&& |\| |exec )proofmark ([^|&>#\n]*)").unwrap();
        invocation.captures_iter(&quoted.replace_all(&code, "…")).map(|it| it[1].into()).collect()
    }
}

#[test]
fn every_command_and_flag_that_a_page_shows_exists() {
    let (project, mut helps, mut flags) = (Project::folder(), BTreeMap::new(), 0);
    for invocation in Page::all().iter().flat_map(Page::invocations) {
        let words: Vec<_> = invocation.split_whitespace().collect();
        for depth in 0.. {
            let command = &words[..depth];
            let help =
                helps.entry(command.join(" ")).or_insert_with(|| Help::of(&project, command));
            let has_word = words.get(depth).is_some_and(|it| it.starts_with(char::is_lowercase));
            if !has_word || help.subcommands().count() == 0 {
                let named = words.iter().filter(|word| word.starts_with('-') && word.len() > 1);
                for flag in named.map(|word| word.split('=').next().unwrap()) {
                    assert!(help.has_flag(flag), "there is no {flag} in `proofmark {invocation}`");
                    flags += 1;
                }
                break;
            }
        }
    }
    assert!(flags > 0);
}

#[test]
fn every_config_that_a_page_shows_is_valid() {
    let project = Project::folder();
    let mut configs: Vec<_> = Page::all().iter().flat_map(Page::blocks).collect();
    configs.retain(|(language, text)| language == "toml" && !text.contains("[[task]]"));

    assert!(!configs.is_empty());
    for (_, config) in configs {
        project.configure(&config);
        project.proofmark(&["permit", "ls"]).exits(0);
    }
}
