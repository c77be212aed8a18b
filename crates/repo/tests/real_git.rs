//! Snapshots and checkpoints of real git repositories.

use std::path::{Path, PathBuf};
use std::process::Command;

use proofmark_exec::{SandboxHost, SandboxMode, SandboxSettings};
use proofmark_repo::{Checkpoint, Repository, StorageFolders, Workspaces};
use tempfile::TempDir;

/// Makes `inner`, a repository with one committed file.
const INNER: &str = "git init -q inner; echo 1 > inner/file
                     git -C inner add file; git -C inner commit -qm First";

/// Makes `inner` a submodule of the current repository.
const AS_SUBMODULE: &str = "git submodule add -q ./inner inner; git commit -qm Submodule";

/// Configures a clean filter in the current repository that creates `$MARKER`. The file gets another
/// time and keeps its size, so git must run the filter to know whether the content changed.
const ADD_FILTER: &str = r#"git config filter.mark.clean "touch '$MARKER'; cat"
                            echo '* filter=mark' > .git/info/attributes
                            touch -t 200101010000 file"#;

/// A repository with one commit, in a temporary folder that also holds Proofmark's own files.
struct Project {
    folder: TempDir,
}

impl Project {
    fn new(script: &str) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir(project.path("root")).unwrap();
        project.sh("git init -q; echo 1 > tracked; git add tracked; git commit -qm First");
        project.sh(script);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path("root")).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("MARKER", self.path("marker"));
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "Tester");
            shell.env(format!("GIT_{role}_EMAIL"), "tester@localhost");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn open(&self) -> Repository {
        let folders = StorageFolders { state: self.path("state"), cache: self.path("cache") };
        Repository::open(&self.path("root"), &folders).unwrap()
    }

    fn checkpoint(&self, repository: &Repository) -> Checkpoint {
        Checkpoint::take(repository, self.path("checkpoint"), "Task").unwrap()
    }

    /// Fails if the inner repository has uncommitted changes and is a submodule.
    fn open_workspaces(&self) -> proofmark_repo::Result<()> {
        let mut settings = SandboxSettings::new("/bin/false".into(), self.path("reverted"));
        settings.mode = SandboxMode::Off;
        let (repository, host) = (self.open(), SandboxHost::probe(settings)?);
        Workspaces::new(&repository, &host, None, &repository.snapshot()?).map(drop)
    }

    fn has_run_filter(&self) -> bool {
        self.path("marker").exists()
    }
}

#[test]
fn a_checkpoint_runs_no_filter_of_a_nested_repository() {
    let project = Project::new(&format!("{INNER}; cd inner; {ADD_FILTER}"));

    project.checkpoint(&project.open());

    assert!(!project.has_run_filter());
}

#[test]
fn a_snapshot_runs_no_filter_that_was_configured_after_the_checkpoint() {
    let files = [".git/config", ".git/config.worktree", "included"];
    for (file, is_linked_worktree) in
        files.map(|it| (it, false)).into_iter().chain([("../main/.git/config", true)])
    {
        let project = Project::new(
            "echo 1 > file; touch included; git add .; git commit -qm Second
             git config include.path ../included; git config extensions.worktreeConfig true",
        );
        if is_linked_worktree {
            project.sh("cd ..; mv root main; git -C main worktree add -q ../root");
        }
        let repository = project.open();
        let mut checkpoint = project.checkpoint(&repository);
        project.sh(&format!(
            r#"git config -f {file} filter.mark.clean "touch '$MARKER'; cat"
               echo '* filter=mark' > .gitattributes; echo 2 > file"#
        ));

        checkpoint.pause(&repository, false).unwrap();
        checkpoint.finish(&repository, &|_| false).unwrap().unwrap();

        assert!(!project.has_run_filter(), "{file}");
        project.sh("git add file");
        assert!(project.has_run_filter(), "git itself runs the filter in {file}");
    }
}

#[test]
fn the_users_own_filters_and_settings_still_apply_after_a_checkpoint() {
    let project = Project::new(
        r#"git config -f ../settings 'filter.a.b "c.clean' 'tr "a" "\142"' ; git config include.path ../../settings
           git config -f ../settings filter.upper.clean 'sed "s/\(x\)/\1 \"y\"/" # comment'
           printf '[core]\n\tautocrlf\n' >> .git/config
           echo '*.txt filter=upper' > .gitattributes; echo x > new.txt; printf 'a\r\n' > dos"#,
    );
    let repository = project.open();

    project.checkpoint(&repository);

    let tree = repository.working_tree().unwrap().to_string();
    assert_eq!(tree, project.sh("git add -A; git write-tree"));
    assert_eq!(project.sh("git show :new.txt :dos"), "x \"y\"\na");
}

#[test]
fn a_snapshot_runs_no_filter_of_a_submodule() {
    let project = Project::new(&format!("{INNER}; {AS_SUBMODULE}; cd inner; {ADD_FILTER}"));

    project.open().working_tree().unwrap();

    assert!(!project.has_run_filter());
}

#[test]
fn a_submodule_of_a_submodule_is_checked_for_changes_without_its_filter() {
    let project = Project::new(&format!(
        "{INNER}; (cd inner; {INNER}; {AS_SUBMODULE}); {AS_SUBMODULE}; cd inner/inner; {ADD_FILTER}"
    ));

    project.open_workspaces().unwrap();
    project.sh("echo 2 > inner/inner/file");
    assert!(project.open_workspaces().unwrap_err().is_usage());

    assert!(!project.has_run_filter());
}

#[test]
fn a_submodule_is_clean_under_its_own_settings_and_ignore_rules() {
    let project = Project::new(&format!(
        "{INNER}; {AS_SUBMODULE}; git submodule absorbgitdirs; cd inner
         git config core.fileMode false; git update-index --split-index; chmod +x file
         echo local > $(git rev-parse --git-path info/exclude); touch local"
    ));

    project.open_workspaces().unwrap();
}

#[test]
fn a_submodule_whose_files_need_its_own_filter_is_clean() {
    let project = Project::new(&format!(
        "{INNER}; {AS_SUBMODULE}; git submodule absorbgitdirs; cd inner
         git config filter.digit.clean 'tr 2 1'; echo 2 > file
         echo '* filter=digit' > $(git rev-parse --git-path info/attributes)"
    ));

    project.open_workspaces().unwrap();
}

#[test]
fn a_snapshot_starts_no_file_monitor() {
    let project = Project::new(&format!("{INNER}; {AS_SUBMODULE}"));
    let repository = project.open();
    let checkpoint = project.checkpoint(&repository);
    project.sh(r#"git config core.fsmonitor "touch '$MARKER'; false"; echo 2 > tracked"#);

    repository.snapshot().unwrap();
    checkpoint.finish(&repository, &|_| false).unwrap().unwrap();

    assert!(!project.has_run_filter());
    project.sh("git status");
    assert!(project.has_run_filter(), "git itself starts the monitor");
}

#[test]
fn undo_restores_staged_unstaged_and_untracked_files_of_a_nested_repository() {
    let project = Project::new(&format!(
        "{INNER}; cd inner; echo 2 > file; echo 3 > staged; git add staged; echo 4 > untracked"
    ));
    let repository = project.open();
    let checkpoint = project.checkpoint(&repository);

    project.sh("cd inner; rm file staged untracked");
    checkpoint.finish(&repository, &|_| false).unwrap();
    repository.undo(&project.path("checkpoint")).unwrap();

    assert_eq!(project.sh("cd inner; cat file staged untracked"), "2\n3\n4");
}

#[test]
fn a_snapshot_is_the_tree_that_git_add_would_stage() {
    let folder = "mkdir a; echo 1 > a/file; git add a; git commit -qm Folder";
    let conflict = "git checkout -qb other; echo 2 > tracked; git commit -qam Other
                    git checkout -q -; echo 3 > tracked; git commit -qam Ours; ! git merge other";
    for script in [
        "echo 2 > tracked; chmod +x tracked; echo 1 > new",
        "rm tracked",
        "rm tracked; mkdir tracked; echo 1 > tracked/file",
        "rm tracked; ln -s elsewhere tracked",
        "echo 1 > new; touch empty gone; git add -N new empty gone; rm gone",
        &format!("{folder}; rm -r a; echo 1 > a"),
        &format!("{folder}; mv a b; ln -s b a"),
        conflict,
        &format!("{conflict}; rm tracked"),
        &format!("{INNER}; {AS_SUBMODULE}; git -C inner commit -qm Second --allow-empty"),
        &format!("{INNER}; {AS_SUBMODULE}; rm -rf inner"),
        &format!("{INNER}; {AS_SUBMODULE}; rm -rf inner; mkdir inner"),
    ] {
        let project = Project::new(script);

        let tree = project.open().working_tree().unwrap();

        assert_eq!(tree.as_str(), project.sh("git add --all; git write-tree"), "{script}");
    }
}

#[test]
fn a_file_that_the_agent_ignored_for_a_while_is_still_its_own() {
    let project = Project::new("");
    let repository = project.open();
    let mut checkpoint = project.checkpoint(&repository);

    project.sh("echo draft > .gitignore; echo 1 > draft");
    checkpoint.pause(&repository, true).unwrap();
    checkpoint.resume(&repository).unwrap();
    project.sh("rm .gitignore");
    let changed = checkpoint.finish(&repository, &|_| false).unwrap().unwrap();

    let changes = repository.store().changes(&changed.before, &changed.after).unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(|it| &it.path)), [Path::new("draft")]);
}
