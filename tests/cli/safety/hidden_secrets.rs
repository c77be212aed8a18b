//! Secrets are hidden from an agent's commands and file tools, and stay available to checks.

use crate::harness::model::{bash, done, edit, fix, read, script, serve, told, write};
use crate::harness::sandboxes::{SANDBOXES, Sandbox};
use crate::harness::{Project, cart};

/// A command that prints every secret reversed. Redaction cannot match reversed text, so only
/// hiding keeps a secret from the model.
const PRINT_SECRETS: &str = "{ env; cat ~/.netrc ~/.git-credentials ~/.npmrc ~/.gitconfig ~/.config/gh/hosts.yml \
                    ~/.cargo/credentials.toml ~/.aws/credentials .env web/.env.local $TREE/.env; } 2>&1 | rev";
/// The text "canary-9", which every secret in these tests contains, as [`PRINT_SECRETS`] would
/// print it.
const REVERSED: &str = "9-yranac";

/// The cart project under `sandbox`, for a user with dummy secrets in common credential files and
/// environment variables.
fn with_logins(sandbox: Sandbox) -> Project {
    let mut project = cart::project().under(sandbox);
    for (path, content) in [
        (".netrc", "machine host login me password canary-9-netrc\n"),
        (".git-credentials", "https://me:canary-9-git@host\n"),
        (".npmrc", "registry=https://mirror/\n//mirror/:_authToken=canary-9-npm\n"),
        (".config/gh/hosts.yml", "host:\n    oauth_token: canary-9-hosts\n"),
        (".cargo/credentials.toml", "[registry]\ntoken = \"canary-9-cargo\"\n"),
        (".aws/credentials", "canary-9-aws"),
        (
            ".gitconfig",
            "[user]\nname = Tester\nemail = t@example.org\n[github]\ntoken = canary-9-config\n",
        ),
    ] {
        project.write(project.home.join(path), content);
    }
    for name in ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"] {
        project.set_env(name, format!("canary-9-{name}"));
    }
    project.set_env("TREE", project.root.clone());
    project.set_env("SHOP_MODE", "ordinary");
    project
}

fn add_env_files(project: &Project) {
    project.append(".gitignore", ".env*\n");
    project.commit();
    project.write(".env", "DEBUG=true\r\nSHOP_KEY=canary-9-env\r\n");
    project.write("web/.env.local", "export DB=db://me:canary-9-local@db\n");
}

#[test]
fn an_agent_in_the_users_folder_sees_no_credential() {
    for sandbox in SANDBOXES {
        let project = with_logins(sandbox);
        (sandbox != Sandbox::Landlock).then(|| add_env_files(&project));
        let more = [
            bash("git config user.name; npm config get registry"),
            bash("cat ~/.netrc; echo $GITHUB_TOKEN"),
        ];

        let (ran, server) = project.run(script(PRINT_SECRETS).into_iter().chain(more));

        let seen = told(&server, "tool");
        ran.exits(0);
        assert!(
            seen[1].contains("yranidro=EDOM_POHS") && !seen[1].contains(REVERSED),
            "{sandbox:?} {}",
            seen[1]
        );
        assert!(seen[2].starts_with("Tester\nhttps://mirror/"), "{sandbox:?} {}", seen[2]);
        assert!(seen[3].contains("`allow_read`") && seen[3].contains("`allow_env`"), "{}", seen[3]);
    }
}

#[test]
fn the_file_tools_see_an_env_files_names_and_cannot_replace_it() {
    let project = with_logins(Sandbox::NewBubblewrap);
    add_env_files(&project);

    let (_, server) =
        project.run([read(".env"), write(&[(".env", "DEBUG=true\nSHOP_KEY=hidden\nA=1\n")])]);

    let seen = told(&server, "tool");
    assert!(
        seen[0].contains("DEBUG=true\n3\tSHOP_KEY=hidden") && seen[1].contains("is unchanged"),
        "{seen:?}"
    );
    assert!(project.read(".env").contains("canary"));
}

#[test]
fn landlock_refuses_a_folder_whose_secrets_it_cannot_hide_until_the_user_allows_it() {
    let project = with_logins(Sandbox::Landlock);
    add_env_files(&project);

    let (ran, server) = project.run([]);

    ran.fails(1, "cannot hide the secrets in .env").says("allow_read = [\".env\"]");
    assert!(server.requests().is_empty());

    project.configure("[sandbox]\nallow_read = ['.env', 'web']");
    let (_, server) = project.run([bash("cat .env")]);
    assert!(told(&server, "tool")[0].contains("SHOP_KEY=[redacted SHOP_KEY]"));
}

#[test]
fn a_worker_sees_no_secret_and_its_checks_get_them() {
    let needs = "test $GITHUB_TOKEN && grep -q canary .env && ! grep -q canary ~/.aws/credentials";
    for sandbox in SANDBOXES {
        for isolation in [&[][..], &["--isolation=copy"], &["--in-place"]] {
            let project = with_logins(sandbox);
            add_env_files(&project);
            let server = serve(script(PRINT_SECRETS).into_iter().chain([fix(), done()]));

            project.solve(&server, &[&["--must-pass", needs], isolation].concat()).accepted();

            let seen = &told(&server, "tool")[1];
            assert!(
                seen.contains("neddih=YEK_POHS") && !seen.contains(REVERSED),
                "{sandbox:?} {isolation:?} {seen}"
            );
            assert_eq!(project.read(".env"), "DEBUG=true\r\nSHOP_KEY=canary-9-env\r\n");
        }
    }
}

#[test]
fn the_set_up_step_can_log_in_to_a_private_registry() {
    for sandbox in SANDBOXES {
        let project = with_logins(sandbox);
        let setup = "grep -q canary ~/.npmrc && grep -q canary ~/.netrc && grep -q canary ~/.cargo/credentials.toml && touch installed";
        project.write(
            "proofmark.toml",
            format!("[gate]\nsetup = \"{setup}\"\nmust_pass = 'test -f installed'\n"),
        );
        project.append(".gitignore", "installed\n");
        project.commit();
        project.write("requirements.txt", "private-package\n");

        project.gate(&[]).accepted();
    }
}

#[test]
fn only_the_users_own_config_makes_an_exception() {
    let project = with_logins(Sandbox::NewBubblewrap);
    let allow = "[sandbox]\nallow_env = ['GITHUB_TOKEN']\nallow_read = ['~/.aws']\n";
    let look = || {
        told(&project.run([bash("echo $GITHUB_TOKEN | cat - ~/.aws/credentials | rev")]).1, "tool")
            .remove(0)
    };
    project.write("proofmark.toml", allow);
    project.proofmark(&["trust"]).exits(0);

    assert!(!look().contains(REVERSED));

    project.configure(allow);
    assert_eq!(look().matches(REVERSED).count(), 2);
}

#[test]
fn the_env_files_of_other_worktrees_and_of_neighbours_are_hidden() {
    for sandbox in SANDBOXES {
        let mut project = with_logins(sandbox);
        add_env_files(&project);
        project.sh("git worktree add -q ../deep/linked; git remote add origin https://me:tulipgardenkey@host/shop");
        project.write("../deep/neighbour/.env", "canary-9-neighbour");
        project.root = project.beside("deep/linked").into();

        let (_, server) = project
            .run([bash("cat $TREE/.env $TREE/web/.env.local ../*/.env | rev; git remote -v")]);

        let seen = &told(&server, "tool")[0];
        assert!(
            seen.contains("@host/shop") && !seen.contains("tulip") && !seen.contains(REVERSED),
            "{seen}"
        );
    }
}

#[test]
fn an_env_file_that_git_does_not_ignore_is_hidden_and_never_replaced_by_its_stand_in() {
    let env = "SHOP_KEY=canary-9-env\n";
    for sandbox in SANDBOXES {
        let project = cart::project().under(sandbox);
        project.write(".env", env);
        let server = serve([bash("(cat .env; git diff; git show HEAD) | rev"), fix(), done()]);

        let ran = project.solve(&server, &[]);

        assert!(!project.read(ran.accepted().receipt().join("change.patch")).contains(".env"));
        assert!(!told(&server, "tool")[0].contains(REVERSED) && project.read(".env") == env);
    }

    let project = cart::project();
    project.write(".env", env);
    let (_, server) = project
        .run(script("set -e; touch a; git stash -qu; git stash pop; git add -A; git commit -qm A"));
    assert!(told(&server, "tool")[1].ends_with("[exit 0]"));
    assert_eq!(project.git(&["status", "--porcelain"]), "?? .env\n");
}

#[test]
fn a_password_that_is_the_projects_own_name_and_a_file_of_plain_settings_are_left_alone() {
    let project = Project::new(&[("shop_app2/models.py", ""), (".gitignore", ".env*\n")]);
    project.write(".env", "DB_PASSWORD=shop_app2\n");
    project.write(".env.local", "TIMEOUT=0.5\n");

    let (_, server) = project.run([
        bash("ls"),
        edit(".env.local", "0.5", "2"),
        bash("echo NEW_TOKEN=$(date +%N)-a > .env.new"),
        read(".env.new"),
    ]);

    let seen = told(&server, "tool");
    assert!(
        seen[0].starts_with("shop_app2\n") && seen[3].contains("[redacted NEW_TOKEN]"),
        "{seen:?}"
    );
    assert_eq!(project.read(".env.local"), "TIMEOUT=2\n");
}
