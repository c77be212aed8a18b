//! Tests the human-readable reports: a receipt's `report.html`, and the output of
//! `--format markdown`.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::harness::model::{done, fix, serve};
use crate::harness::{Project, Ran, cart};
use crate::receipts::{CHECK, Judged, changed};

/// The HTML and Markdown reports of one run of the gate.
struct Reports {
    html: String,
    markdown: String,
}

impl Reports {
    fn of(project: &Project, flags: &[&str], exit: i32) -> Self {
        let gate = ["gate", "--format", "markdown", "--out", "../receipt"];
        let markdown = project.proofmark(&[&gate, flags].concat()).exits(exit).stdout.clone();
        Self { html: project.read("../receipt/report.html"), markdown }
    }

    /// The visible text of the HTML report, with each run of tags replaced by one space.
    fn page(&self) -> String {
        let body = self.html.split_once("<body>").unwrap().1;
        Regex::new(r"(\s*<[^>]*>\s*)+").unwrap().replace_all(body, " ").into()
    }

    /// Asserts that both reports contain `phrases`, in this order.
    #[track_caller]
    fn both_say(&self, phrases: &[&str]) {
        assert_in_order(&self.page(), phrases);
        assert_in_order(&self.markdown, phrases);
    }
}

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    phrases.iter().fold(text, |rest, phrase| {
        rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?} in its place: {text}")).1
    });
}

#[test]
fn an_acceptance_shows_its_proof_tests_diff_and_circumstances() {
    let project = cart::project();
    cart::fix(&project);

    let reports = Reports::of(&project, &["--check", cart::CHECK], 0);

    reports.both_say(&[
        "Accepted",
        "proved by 1 test",
        "3 passed",
        "2 files, +5 −1",
        "Red to green",
        "test_cart.py::test_quantity",
        "assert 2 == 6",
        "every changed line ran",
        "+    return sum(price * quantity",
        "+def test_quantity",
        "Tests by trial",
        "test_quantity",
        "test_discount",
        "How it was run",
        cart::CHECK,
        "Isolation",
        "Sandbox",
        "pytest ",
        project.git(&["rev-parse", "HEAD^{tree}"]).trim(),
    ]);
    assert_in_order(&reports.page(), &["test_quantity absent passed absent failed"]);
    let links = Regex::new(r#"href="([^#"]+)""#).unwrap();
    let logs: Vec<_> = links.captures_iter(&reports.html).map(|it| it[1].to_owned()).collect();
    assert!(logs.len() >= 4 && logs.iter().all(|log| project.has(format!("../receipt/{log}"))));
}

#[test]
fn a_rejection_shows_blockers_then_warnings_waivers_and_notes() {
    let project = cart::project();
    project.replace("cart.py", "- 10", "- 20");
    project.write("debug.py", "");
    let checks = ["--check", cart::CHECK, "--check", "true", "--must-pass", "false"];
    let id = project.gate(&checks).finding("check_failed")["id"].as_str().unwrap().to_owned();

    let reports = Reports::of(&project, &[&checks[..], &["--waive", &id]].concat(), 3);

    reports.both_say(&[
        "Rejected",
        "1 regression, 1 waived",
        "Blockers",
        "test_cart.py::test_discount",
        "assert 80 == 90",
        "Warnings",
        "debug.py",
        "Waived",
        &id,
        "What was not seen",
        "gives no per-test results",
    ]);
}

#[test]
fn a_run_with_no_trial_has_a_report_too() {
    let reports = Reports::of(&cart::project(), &["--check", cart::CHECK], 3);
    reports.both_say(&["Rejected", "nothing changed", "empty_diff", "How it was run"]);
}

#[test]
fn links_modes_and_binaries_stay_with_their_files() {
    let project = Project::new(&[("a", "1\n"), ("b", "2\n"), ("d é", "-- x\n")]);
    project.sh("ln -sf b a; chmod +x b; printf '\\0\\1' > c; echo '++ y' > 'd é'");

    let reports = Reports::of(&project, &["--check", "true"], 0);

    reports.both_say(&[
        "4 files, +2 −2",
        "new file mode 120000",
        "new mode 100755",
        "Binary content",
        "d é",
        "--- x",
        "+++ y",
    ]);
}

/// Text that would inject HTML, Markdown or terminal control codes if a report did not escape it.
const HOSTILE: &str = "EVIL<script>x</script></pre></details> `` ``` | \\| @EVIL #1 [EVIL](x) \
                       www.EVIL.org <img src=x> \x1b]0;EVIL\x07 \u{202e}\r# EVIL\n````\n@EVIL";

/// The reports of a run in which [`HOSTILE`] appears in a path, a diff, a test's id and output, a
/// check's command, a finding's detail and a note.
fn hostile_reports() -> Reports {
    let project = cart::project();
    let quoted = serde_json::to_string(HOSTILE).unwrap();
    let test = format!(
        "import pytest\n@pytest.mark.parametrize('text', [{quoted}])\n\
         def test_it(text):\n    raise Exception(text)\n"
    );
    project.write("test_hostile.py", test);
    project.write(HOSTILE.replace('/', ""), HOSTILE);
    let check = format!("touch '{}.new'", HOSTILE.replace('/', ""));
    Reports::of(&project, &["--check", cart::CHECK, "--check", &check], 3)
}

#[test]
fn hostile_text_stays_text() {
    let Reports { html, markdown } = hostile_reports();

    for report in [&html, &markdown] {
        assert!(!report.contains(['\x1b', '\x07', '\r', '\u{202e}']));
        assert!(report.contains("⟨U+202E⟩"));
    }

    assert!(html.contains("EVIL&lt;script&gt;") && html.contains("default-src 'none'"));
    assert!(!Regex::new(r"<(script|img|link)|url\(|@import|https?:").unwrap().is_match(&html));
    assert_eq!(html.matches("<pre>").count(), html.matches("</pre>").count());

    let (mut in_fence, mut cells) = (false, 0);
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_fence = true,
            Event::End(TagEnd::CodeBlock) => in_fence = false,
            Event::Start(Tag::TableCell) => cells += 1,
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("a link in {markdown}"),
            Event::Text(text) if !in_fence => {
                assert!(!text.contains(['@', '#', '|', '`', '<']), "{text} in {markdown}");
            }
            Event::Html(tag) | Event::InlineHtml(tag) => {
                assert!(!tag.contains("script") && !tag.contains("img"), "{tag} in {markdown}");
            }
            _ => {}
        }
    }
    assert!(cells > 0 && markdown.ends_with("</details>\n"));
}

#[test]
fn twenty_thousand_tests_and_a_huge_diff_stay_small() {
    let tests = "import unittest, limit\nclass T(unittest.TestCase): pass\nfor n in range(20000):\n    \
                 setattr(T, f'test_{n:05}', lambda t, n=n: t.assertLess(n, limit.N, 'é' * 900))\n";
    let project = Project::new(&[("test_all.py", tests), ("limit.py", "N = 20000\n")]);
    project.write("limit.py", "N = 19500\n");
    project.sh("seq 200000 > long; seq 100000 | tr -d '\\n' > wide
                mkdir many; for n in $(seq 400); do seq 30 > many/$n; done");

    let reports = Reports::of(&project, &["--check", "python3 -m unittest"], 3);

    reports.both_say(&["500 regressions", "Tests by trial", "test_19500", "How it was run"]);
    assert!(reports.markdown.len() < 65_536, "{}", reports.markdown.len());
    assert!(reports.html.len() < 3_000_000 && reports.html.matches("<tr>").count() < 120);
    let folded = "19500 more: base passed, candidate passed";
    assert_in_order(
        &reports.page(),
        &["199401 more lines", "103 more files", folded, "test_19499"],
    );
}

#[test]
fn solve_prints_markdown_alone_on_stdout_and_its_page_has_the_task() {
    let (project, server) = (cart::project(), serve([fix(), done()]));
    let solve = ["solve", "Fix <b>total</b>", "--check", cart::CHECK, "--format", "markdown"];

    let ran = Ran::of(project.with_model(&server, &solve).args(["--out", "../receipt"]));

    assert!(ran.exits(0).stdout.starts_with("## ✅ Accepted: proved by 1 test; "), "{ran}");
    assert!(ran.stderr.contains("applied to your working tree"), "{ran}");
    assert!(project.read("../receipt/report.html").contains("Fix &lt;b&gt;total&lt;/b&gt;"));
}

#[test]
fn verify_prints_the_same_markdown_until_the_receipt_is_stale() {
    let project = changed("right\n");
    let reports = Reports::of(&project, &["--must-pass", CHECK], 0);
    let verify = || project.proofmark(&["verify", "../receipt", "--format", "markdown"]);
    assert_eq!(verify().exits(0).stdout, reports.markdown);

    project.write("answer", "edited");

    assert!(verify().exits(3).stdout.starts_with("## ❌ Rejected: stale evidence\n"));
}

#[test]
fn markdown_and_json_cannot_share_stdout() {
    Judged::accepted().verify(&["--format", "markdown"]).fails(2, "both need stdout");
}
