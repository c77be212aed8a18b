//! Tests `proofmark verify` on intact, damaged and forged receipts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use proofmark_repo::Sha256;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::harness::{PROOFMARK, Project, Ran};

/// A repository with an uncommitted change, and the receipt that the gate gave it.
pub struct Judged {
    pub project: Project,
    pub receipt: PathBuf,
}

pub const CHECK: &str = "grep -q right answer";

/// A repository in which the file `answer` has an uncommitted edit, from "wrong" to the given text.
/// [`CHECK`] proves the edit if that text contains "right".
pub fn changed(answer: &str) -> Project {
    let project = Project::new(&[("answer", "wrong\n")]);
    project.write("answer", answer);
    project
}

impl Judged {
    /// Runs the gate with `flags`, asserts its exit code, and keeps the receipt outside the
    /// project.
    pub fn of(project: Project, flags: &[&str], exit: i32) -> Self {
        let out = project.beside("receipt");
        let receipt = project.gate(&[&["--out", &out], flags].concat()).exits(exit).receipt();
        Self { project, receipt }
    }

    pub fn accepted() -> Self {
        Self::of(changed("right\n"), &["--must-pass", CHECK], 0)
    }

    fn rejected() -> Self {
        Self::of(changed("worse\n"), &["--must-pass", CHECK], 3)
    }

    pub fn verify(&self, flags: &[&str]) -> Ran {
        let verify = ["verify", "--json", self.receipt.to_str().unwrap()];
        self.project.proofmark(&[&verify, flags].concat())
    }

    /// The relative path and the content of each file in the receipt.
    fn files(&self) -> Vec<(String, Vec<u8>)> {
        let name = |path: &Path| path.strip_prefix(&self.receipt).unwrap().display().to_string();
        let entries = WalkDir::new(&self.receipt).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.map(|file| (name(file.path()), fs::read(file.path()).unwrap())).collect()
    }

    /// Replaces text in one of the receipt's files, and updates that file's hash in the manifest,
    /// as a forger would.
    #[track_caller]
    pub fn forge(&self, name: &str, old: &str, new: &str) {
        let (path, manifest) = (self.receipt.join(name), self.receipt.join("manifest.json"));
        let before = self.project.read(&path);
        assert!(before.contains(old), "{name} lacks {old:?}:\n{before}");
        let after = before.replace(old, new);
        fs::write(path, &after).unwrap();
        let [before, after] = [before, after].map(|it| Sha256::of(it).to_string());
        fs::write(&manifest, self.project.read(&manifest).replace(&before, &after)).unwrap();
    }

    fn forge_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let text = self.project.read(self.receipt.join(name));
        let mut value = serde_json::from_str(&text).unwrap();
        edit(&mut value);
        self.forge(name, &text, &value.to_string());
    }

    /// Forges the verdict and the manifest of a rejection to say "accepted". The evidence is not
    /// changed.
    fn forge_acceptance(&self) {
        self.forge_json("verdict.json", |verdict| {
            verdict["outcome"] = json!("accepted");
            verdict["blockers"] = json!([]);
            verdict["findings"] = json!([]);
            verdict["tests"] = json!({"passed": 1, "failed": 0, "skipped": 0});
        });
        self.forge("manifest.json", "submission_gate_rejection", "accepted");
    }
}

#[test]
fn a_receipt_holds_its_files_and_verifies_wherever_it_is_moved() {
    let mut judged = Judged::accepted();
    let mut names: Vec<_> = judged.files().into_iter().map(|(name, _)| name).collect();
    names.retain(|name| !name.ends_with(".log"));
    assert_eq!(
        names.join(" "),
        "change.patch events.jsonl evidence/evidence.json manifest.json report.html verdict.json"
    );

    for place in ["../a new name", "inside the project"] {
        let moved = judged.project.root.join(place);
        fs::rename(&judged.receipt, &moved).unwrap();
        judged.receipt = moved;
        judged.verify(&[]).proved_by(&[CHECK]);
    }
}

#[test]
fn a_rejection_verifies_as_a_rejection() {
    Judged::rejected().verify(&[]).rejected(&[&format!("check_failed: {CHECK}")]);
}

#[test]
fn any_file_that_is_changed_missing_or_a_link_is_refused() {
    let judged = Judged::accepted();
    let outside = judged.project.beside("outside");
    for (name, content) in judged.files() {
        let path = judged.receipt.join(&name);
        fs::write(&path, [&content[..], b"\n"].concat()).unwrap();
        judged.verify(&[]).fails(1, &format!("{name} was changed"));

        fs::remove_file(&path).unwrap();
        judged.verify(&[]).fails(1, &format!("{name} is missing"));

        fs::write(&outside, &content).unwrap();
        symlink(&outside, &path).unwrap();
        judged.verify(&[]).fails(1, &format!("{name} is not a regular file"));

        fs::rename(&outside, &path).unwrap();
    }
    judged.verify(&[]).accepted();
}

#[test]
fn any_file_that_is_added_is_refused() {
    let judged = Judged::accepted();
    for name in ["notes.txt", ".hidden", "evidence/99-base.log", "a/b/c", "manifest.json.sig"] {
        judged.project.write(judged.receipt.join(name), "");
        judged.verify(&[]).fails(1, &format!("{name} was added"));
        fs::remove_file(judged.receipt.join(name)).unwrap();
    }
}

#[test]
fn a_linked_folder_a_pipe_and_a_huge_file_are_refused_unread() {
    for (script, problem) in [
        ("mv evidence ../elsewhere; ln -s ../elsewhere evidence", "evidence is not a regular file"),
        ("rm verdict.json; mkfifo verdict.json", "verdict.json is not a regular file"),
        ("truncate -s 50G change.patch", "change.patch takes it over the limit"),
    ] {
        let judged = Judged::accepted();
        judged.project.sh(&format!("cd ../receipt; {script}"));
        judged.verify(&[]).fails(1, problem);
    }
}

#[test]
fn a_manifest_cannot_name_a_file_outside_its_folder() {
    let judged = Judged::accepted();
    judged.project.sh("mv ../receipt/report.html ..");
    judged.forge("manifest.json", "report.html", "../report.html");
    judged.verify(&[]).fails(1, "../report.html is missing");
}

#[test]
fn a_forged_verdict_with_new_hashes_is_refused() {
    let judged = Judged::rejected();
    judged.forge_acceptance();
    judged.verify(&[]).fails(1, "its verdict does not follow from its evidence");
}

#[test]
fn a_forged_plan_with_no_check_is_refused() {
    let judged = Judged::rejected();
    judged.forge_acceptance();
    judged.forge_json("evidence/evidence.json", |it| it["plan"]["checks"] = json!([]));
    judged.verify(&[]).fails(1, "its evidence names no check");
}

#[test]
fn a_forged_patch_with_new_hashes_is_refused() {
    let judged = Judged::accepted();
    judged.forge("change.patch", "+right", "+other");
    judged.verify(&[]).fails(1, "change.patch is not the patch that the verdict names");
}

#[test]
fn a_forged_reason_is_not_repeated() {
    let judged = Judged::accepted();
    judged.forge("verdict.json", "proved by 1 check", "proved by 900 tests");
    assert_eq!(judged.verify(&[]).accepted().result()["reason"], "proved by 1 check");
}

#[test]
fn a_receipt_from_a_later_release_asks_for_an_upgrade() {
    let judged = Judged::accepted();
    judged.forge_json("verdict.json", |verdict| verdict["schema_version"] = json!(2));
    judged.verify(&[]).fails(1, "format version 2").says("Upgrade");
}

#[test]
fn forged_evidence_falls_to_a_rerun() {
    let judged = Judged::rejected();
    judged.forge_acceptance();
    judged.forge_json("evidence/evidence.json", |evidence| {
        for execution in evidence["executions"].as_array_mut().unwrap() {
            execution["exit"] = json!({"code": 0});
        }
    });
    judged.verify(&[]).accepted();

    let ran = judged.verify(&["--rerun"]);

    ran.rejected(&[&format!("check_failed: {CHECK}")]).says("The receipt records another result");
}

#[test]
fn a_rerun_refuses_a_patch_that_does_not_join_the_two_trees() {
    for (old, new) in [("+right", "+other"), ("-wrong", "-other")] {
        let judged = Judged::accepted();
        let hash = || Sha256::of(judged.project.read("../receipt/change.patch")).to_string();
        let before = hash();
        judged.forge("change.patch", old, new);
        judged.forge("verdict.json", &before, &hash());
        judged.forge("evidence/evidence.json", &before, &hash());

        let ran = judged.verify(&["--rerun"]);

        ran.fails(1, "change.patch does not lead from the base");
        assert!(ran.events("check_started").is_empty());
    }
}

#[test]
fn a_rerun_works_in_a_clone_that_never_held_the_base() {
    let project = changed("right\n");
    project.write("logo.bin", [0, 159, 146, 150]);
    project.sh("ln -s answer link; chmod +x answer");
    let judged = Judged::of(project, &["--must-pass", CHECK], 0);
    judged.project.commit();
    let clone = Project::folder();
    let origin = format!("file://{}", judged.project.root.display());
    clone.git(&["clone", "-q", "--depth=1", &origin, "."]);

    let ran = clone.proofmark(&["verify", "--json", "--rerun", judged.receipt.to_str().unwrap()]);

    ran.proved_by(&[CHECK]);
}

#[test]
fn a_rerun_names_its_commands_uses_no_cache_and_changes_nothing() {
    let project = Project::new(&[("answer", "right\n")]);
    project.write("answer", "still right\n");
    let judged = Judged::of(project, &["--build", "echo built", "--check", CHECK], 0);
    let before = (judged.files(), judged.project.fingerprint());

    for flags in [&["--rerun"][..], &["--rerun", "--in-place"]] {
        let ran = judged.verify(flags);

        ran.accepted().says(&format!("in the sandbox:\n  $ echo built\n  $ {CHECK}\n"));
        let finished = ran.events("check_finished");
        assert!(finished.iter().any(|it| it["trial"] == "base"), "{ran}");
        assert!(finished.iter().all(|it| it["cached"] == false), "{ran}");
        assert_eq!((judged.files(), judged.project.fingerprint()), before);
    }
}

#[test]
fn a_receipts_commands_cannot_write_to_it_or_to_the_working_tree() {
    let project = changed("right\n");
    let check = format!("touch {}/mark mark; true", project.beside("receipt"));
    let judged = Judged::of(project, &["--check", &check], 0);

    judged.verify(&["--rerun"]).accepted();

    assert!(!judged.project.has("../receipt/mark") && !judged.project.has("mark"));
}

#[test]
fn a_stale_receipt_is_rejected_and_runs_nothing() {
    let judged = Judged::accepted();
    judged.project.append("answer", "\n");
    for flags in [&[][..], &["--rerun"]] {
        let ran = judged.verify(flags);
        ran.rejected(&["stale_evidence: the working tree"]);
        assert!(ran.events("check_started").is_empty());
    }
}

/// Runs the gate on a disk that is one 4 KiB page larger each time, so that the disk fills up while
/// each of the receipt's files in turn is being written.
#[test]
fn a_full_disk_gives_an_error_and_never_an_acceptance() {
    let project = changed("right\n");
    let disk = project.beside("disk");
    fs::create_dir(&disk).unwrap();
    // Turn the sandbox off. This test is not about it, and some machines cannot start one inside
    // the namespace that holds the small disk.
    project.configure("[sandbox]\nmode = 'off'\n");
    let script = r#""$0" gate --out "$1" --must-pass "$2"; code=$?; ls -A "$1" >&2; exit $code"#;
    let with_pages = |pages: usize| {
        let mut shell = project.with_small_disk(&disk, pages * 4096);
        Ran::of(shell.args(["sh", "-c", script, PROOFMARK, &disk, CHECK]))
    };

    let failures: Vec<_> = (1..50).map(with_pages).take_while(|it| it.code != Some(0)).collect();

    for ran in &failures {
        ran.fails(1, "No space left on device");
        assert_eq!(ran.stdout, "");
        let outcomes = ["verdict.json", "report.html", "manifest.json", ".draft"];
        assert!(!ran.stderr.lines().any(|name| outcomes.contains(&name)), "{ran}");
    }
    failures.last().unwrap().says("manifest.json: No space");
}
