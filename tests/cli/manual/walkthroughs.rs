//! The commands of the README and of Getting started, run as they are written.
//!
//! A page's `sh` blocks run in one shell. Each command must succeed, unless its line ends with
//! `# exits N`. The lines of a `text` block must be in the output of the block before it.

use std::process::Command;

use regex::Regex;

use super::{Page, ROOT};
use crate::harness::team::{Act, Script, WORKER, done, run};
use crate::harness::{PROOFMARK, Project, Ran, cart};

const INSTALL: &str = "cargo install --locked --path .";

/// Pairs of text in a page's commands and the text that the test runs instead. `cargo install`
/// takes minutes and `scripts/test` would run this suite inside itself, so each is checked by its
/// own test below. If a page rewords either command, the real one runs outside the checkout and
/// fails the test.
const STAND_INS: [(&str, &str); 3] = [
    (INSTALL, r#"ln -s "$BUILT" ~/bin/proofmark"#),
    ("scripts/test\n", ":\n"),
    ("_KEY=…", "_KEY=dummy"),
];

/// Runs the page's commands in `project`, against a scripted model whose worker does `work`.
fn walk(page: &str, mut project: Project, work: Act) -> Project {
    let (server, blocks) =
        (Script::default().on(WORKER, [work, done()]).serve(), Page::read(page).blocks());
    let output = |number: usize| project.beside(&format!("output-{number}"));
    let failing = Regex::new(r"(?m)^(.*) # exits (\d+)$").unwrap();
    let mut script = "mkdir ~/bin; PATH=~/bin:$PATH\n".to_owned();
    for (number, (language, text)) in blocks.iter().enumerate() {
        assert!(["sh", "text"].contains(&language.as_str()), "nothing checks this:\n{text}");
        if language == "sh" {
            let text = STAND_INS.iter().fold(text.clone(), |text, (it, by)| text.replace(it, by));
            let text =
                failing.replace_all(&text, "status=0; ${1} || status=$$?; [ $$status = ${2} ]");
            // `sh -e` ignores a failure before `&&`, so each `&&` becomes `;`.
            script += &format!("exec >'{}' 2>&1\n{}", output(number), text.replace(" && ", "; "));
        }
    }
    let outputs: Vec<_> = (0..blocks.len()).map(output).collect();
    project.set_env("BUILT", PROOFMARK);
    project.set_env("DEEPSEEK_BASE_URL", server.base_url());

    let ran = Ran::of(project.program("sh").args(["-ec", &script]));

    assert_eq!(ran.code, Some(0), "{}", project.sh("cat ../output-*"));
    for (number, (_, shown)) in blocks.iter().enumerate().filter(|(_, block)| block.0 == "text") {
        let printed = project.read(&outputs[number - 1]);
        for line in shown.lines() {
            let pattern = regex::escape(line).replace('…', ".*");
            assert!(Regex::new(&pattern).unwrap().is_match(&printed), "no {line:?} in:\n{printed}");
        }
    }
    project
}

#[test]
fn the_readme_works() {
    let project = cart::project();
    // The reader's own uncommitted change, which the README has the gate judge.
    cart::fix(&project);
    let test = "def test_discount_at_50():\n    assert discount(50) == 40";
    let work = run(&format!("sed -i 's/>= 100/>= 50/' cart.py; echo '\n{test}' >>test_cart.py"));

    let project = walk("README.md", project, work);

    assert!(project.read(".claude/settings.json").contains("proofmark hook stop"));
    assert!(project.read("test_cart.py").contains(test));
}

#[test]
fn getting_started_works() {
    let test =
        "    def test_discount_at_100(self):\n        self.assertEqual(total([(100, 1)]), 90)";
    let work = run(&format!("sed -i 's/> 100/>= 100/' cart.py; echo '\n{test}' >>test_cart.py"));

    let project = walk("docs/getting-started.md", Project::folder(), work);

    assert!(project.home.join("shop-receipt/report.html").exists());
}

#[test]
fn cargo_would_install_this_binary_from_the_lockfile() {
    assert!(Page::read("README.md").text.contains(INSTALL));
    let cargo =
        |words: &str| Ran::of(Command::new(env!("CARGO")).args(words.split(' ')).current_dir(ROOT));

    // Cargo refuses an unknown flag that comes before `--help`.
    cargo(&format!("{} --help", INSTALL.strip_prefix("cargo ").unwrap())).exits(0);
    let root = cargo("tree --locked --offline --depth 0 --manifest-path Cargo.toml");

    assert!(root.exits(0).stdout.starts_with("proofmark v"), "{root}");
}

#[test]
fn the_readmes_test_command_is_the_one_that_ci_runs() {
    let has_it = |file| Page::read(file).text.lines().any(|line| line == "scripts/test");

    assert!(has_it("README.md") && has_it(".ci/run"));
    Project::folder().sh(&format!("cd '{ROOT}'; [ -x scripts/test ]; sh -n scripts/test"));
}
