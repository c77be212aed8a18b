//! Tests the limits on cost, disk use and file size, and what `proofmark clean` deletes and keeps.

use std::process::Stdio;

use crate::harness::model::{Server, bash, done, fix, serve};
use crate::harness::{Project, Ran, cart};

fn disk_use_kib(project: &Project) -> u32 {
    project
        .sh("du -sck ~/.local/state/proofmark ~/.cache/proofmark | tail -n 1 | cut -f 1")
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn a_cost_limit_with_no_price_is_refused_even_where_the_provider_reports_costs() {
    let (mut project, server) = (Project::folder(), serve([done()]));
    project.set_env("OPENROUTER_API_KEY", "dummy-key");
    let args = [
        "run",
        "Go",
        "--model=openrouter/any/model",
        "--max-cost=1",
        "--base-url",
        &server.base_url(),
    ];

    project.proofmark(&args).fails(2, "has no known price");

    assert!(server.requests().is_empty());
}

#[test]
fn clean_gives_the_space_of_snapshots_back_even_once_the_repository_is_gone() {
    for is_gone in [false, true] {
        let project = Project::new(&[("a", "")]);
        for _ in 0..3 {
            project.sh("head -c 1000000 /dev/urandom > blob");
            project.gate(&["--must-pass=true"]).accepted();
            project.run([bash("date +%N > a")]).0.exits(0);
        }
        assert!(disk_use_kib(&project) > 3_000);
        is_gone.then(|| project.sh("rm -rf .git"));

        project.proofmark(&["clean", "--all", "--receipts"]).exits(0);

        assert!(disk_use_kib(&project) < 300, "{}", project.sh("du -ak ~ | sort -n | tail -n 20"));
    }
}

#[test]
fn clean_keeps_what_an_undelivered_run_a_receipt_and_the_last_undo_need() {
    let project = cart::project();
    project.write("draft.txt", "first");
    let ran = project.solve(&serve([fix(), done()]), &["--no-apply"]);
    project.write("draft.txt", "second");
    project.run([bash("rm draft.txt")]).0.exits(0);

    project.proofmark(&["clean"]).exits(0);

    project.proofmark(&["verify", ran.receipt().to_str().unwrap()]).says("They differ in cart.py");
    project.proofmark(&["undo"]).exits(0);
    project.proofmark(&["apply"]).exits(0);
    assert_eq!(
        (project.read("draft.txt"), project.read("cart.py")),
        ("second".into(), cart::fixed_source())
    );
}

#[test]
fn old_state_goes_on_its_own_and_receipts_stay() {
    let project = cart::project();
    let receipt = project.solve(&serve([fix(), done()]), &[]).accepted().receipt();
    project.sh("head -c 1000000 /dev/urandom > blob");
    project.run([bash("rm blob")]).0.exits(0);
    project.sh("find ~/.local/state/proofmark -exec touch -h -d '100 days ago' {} +");
    let conversations = || project.sh("ls ~/.local/state/proofmark/conversations | wc -l");

    project.configure("[state]\nkeep = '200d'");
    project.run([]).0.exits(0);
    assert_eq!(conversations(), "2\n");

    project.configure("");
    project.sh("touch -d '2 days ago' ~/.local/state/proofmark/last-housekeeping");
    project.run([]).0.exits(0);

    assert_eq!(
        (conversations(), project.sh("ls ~/.local/state/proofmark/journals")),
        ("2\n".into(), "".into())
    );
    assert!(disk_use_kib(&project) < 900);
    project.proofmark(&["verify", receipt.to_str().unwrap()]).exits(0);
}

#[test]
fn a_large_rust_file_is_still_split_and_one_past_the_limit_is_refused() {
    let source = |functions, expected| {
        let filler =
            (0..functions).map(|it| format!("pub fn f{it}(a: u32) -> u32 {{\n    a + {it}\n}}\n"));
        filler.collect::<String>()
            + &format!("#[test]\nfn one() {{\n    assert_eq!(f1(1), {expected});\n}}\n")
    };
    let project = Project::new(&[("src/lib.rs", &source(7_000, 2))]);
    project.write("src/lib.rs", source(7_000, 3));
    let ran = project.gate(&["--must-pass=true"]);
    let evidence: serde_json::Value =
        serde_json::from_str(&project.read(ran.receipt().join("evidence/evidence.json"))).unwrap();
    assert_eq!(evidence["change"]["files"][0]["side"], "tests");

    project.write("src/lib.rs", "// A line.\n".repeat(2_000_000));
    project.gate(&["--must-pass=true"]).fails(2, "src/lib.rs is over the limit of 8 MiB");

    project.sh("mv src/lib.rs data.csv; git checkout -q src");
    project.gate(&["--must-pass=true"]).accepted();
}

#[test]
fn a_missing_git_lfs_is_named() {
    let mut project = Project::new(&[(".gitattributes", "*.bin filter=lfs\n"), ("a.txt", "one")]);
    project.sh("git config filter.lfs.process 'git-lfs filter-process'; git config filter.lfs.required true
                mkdir ../bin; for it in git sh bwrap; do ln -s $(command -v $it) ../bin; done; echo two > a.txt");
    project.set_env("PATH", project.beside("bin"));
    let gate =
        |project: &Project| Ran::of(&mut project.command(&["gate", "--json", "--must-pass=true"]));

    gate(&project).accepted();

    project.write("new.bin", "data");
    gate(&project).fails(1, "`git-lfs`, which is not installed").says("Install Git LFS");
}

#[test]
fn clean_keeps_a_kept_runs_snapshots_while_its_repository_is_away() {
    let project = cart::project();
    project.write("draft.txt", "mine");
    project.solve(&serve([fix(), done()]), &["--no-apply"]).accepted();

    project.sh("mv .git ../away");
    project.proofmark(&["clean", "--all", "--receipts"]).exits(0);
    project.sh("mv ../away .git");

    project.proofmark(&["apply"]).exits(0);
}

#[test]
fn a_request_that_was_under_way_at_a_kill_counts_against_the_cost_limit() {
    let project = cart::project();
    project.configure("price = { input = 0, output = 1000 }");
    let (asked, has_asked) = std::sync::mpsc::channel();
    let silent = Server::respond(move |_: &_| {
        asked.send(()).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(5));
        done()
    });
    let silent = silent.unwrap();
    let mut solving = project.solving(&silent, &["--max-cost=1"]);
    let mut child = solving.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    has_asked.recv().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    let server = serve([]);

    Ran::of(&mut project.with_model(&server, &["resume"])).exits(4).says("cost limit");

    assert!(server.requests().is_empty());
}
