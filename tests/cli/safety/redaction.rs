//! Secrets are redacted from everything that is sent, stored or shown, and redaction never alters
//! the user's files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use walkdir::WalkDir;

use crate::harness::model::{Reply, bash, done, edit, fix, read, script, serve, told, write};
use crate::harness::{Project, cart};

const TOKEN: &str = concat!("ghp_", "a1B2c3D4e5F6a1B2c3D4e5F6a1B2c3D4e5F6");

/// The text of each file in the state folder, except git objects.
fn stored(project: &Project) -> Vec<(String, String)> {
    let files = WalkDir::new(project.home.join(".local/state/proofmark")).into_iter().flatten();
    let text = |it: walkdir::DirEntry| {
        Some((it.path().display().to_string(), fs::read_to_string(it.path()).ok()?))
    };
    files.filter_map(text).collect()
}

#[test]
fn planted_secrets_are_found_nowhere() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut value = |least| {
            (0..random.usize(least..40)).map(|_| random.alphanumeric()).collect::<String>() + "7q"
        };
        let [variable, in_env, in_netrc, shaped] =
            [value(12), value(12) + "\"#x", value(12), format!("ghp_{}", value(36))];
        let secrets = [&variable, &in_env, &in_netrc, &shaped];
        let mut project = cart::project();
        project.set_env("SHOP_TOKEN", &variable);
        project.write(project.home.join(".netrc"), format!("machine host password {in_netrc}\n"));
        project.append(".gitignore", ".env\nnotes.txt\n");
        project.write(".env", format!("DEBUG=true\nHOST=localhost\nDB_PASSWORD='{in_env}'\n"));
        // Some of the secrets lie across the point at which a long line or a long output is cut.
        let padded =
            secrets.map(|it| format!("{} {it}\n", "-".repeat([0, 425, 1_990][random.usize(..3)])));
        project.write("notes.txt", padded.concat());
        let failing = "\n\nimport pytest\n\n@pytest.mark.parametrize('line', open('notes.txt').read().split())\n\
                       def test_old(line):\n    print(open('notes.txt').read(), 'true', 'localhost')\n    assert not total([(1, 1)]), line\n";
        project.append(
            "test_cart.py",
            &failing.replace(".split())", ".split()[1::2], ids=lambda it: it)"),
        );
        project.sh("touch -d '1 hour ago' notes.txt");
        project.commit();
        let mut piecemeal = String::new();
        for secret in secrets {
            let (start, end) = secret.split_at(random.usize(1..secret.len()));
            let fill = 15_000 - random.usize(..secret.len());
            // The data is in two files, so that the script itself contains no secret.
            project.write(format!("../parts/{}", piecemeal.len()), start);
            project.write(format!("../parts/{}-end", piecemeal.len()), end);
            let part = project.beside(&format!("parts/{}", piecemeal.len()));
            piecemeal +=
                &format!("printf '%{fill}s'; cat {part}; sleep 0.05; cat {part}-end; echo\n");
        }
        let grep = Reply::call("grep", serde_json::json!({"pattern": ".", "path": "notes.txt"}));
        let work =
            [read("notes.txt"), grep, edit("cart.py", "sum(price for", "sum(price * quantity for")];
        let proof = bash(&format!("printf '{}' >> test_cart.py", cart::PROOF));
        let server = serve(
            script(&piecemeal)
                .into_iter()
                .chain(work)
                .chain([proof, Reply::text(&format!("I saw {variable} and {shaped}."))]),
        );

        let ran = project.solve(&server, &[]);

        let receipt = ran.accepted().receipt().display().to_string();
        let mut places = stored(&project);
        assert!(
            places.iter().any(|(_, text)| text.contains("true localhost")
                && text.contains("[redacted DB_PASSWORD]"))
        );
        places.push(("requests".into(), format!("{:?}", server.requests())));
        let others = [
            &["verify", &receipt, "--format=markdown"][..],
            &["show", "--format=atif"],
            &["gate", "--check", cart::CHECK],
        ];
        for ran in others.map(|args| project.proofmark(args)).iter().chain([&ran]) {
            places.push(("output".into(), format!("{}{}", ran.exits(0).stdout, ran.stderr)));
        }
        for (place, text) in &places {
            for part in secrets.iter().flat_map(|it| [&it[4..14], &it[it.len() - 12..it.len() - 3]])
            {
                assert!(!text.contains(part), "seed {seed}: {part} is in {place}");
            }
        }
    }
}

#[test]
fn a_token_that_a_failing_test_prints_is_in_no_report() {
    let project = cart::project();
    project.replace(
        "cart.py",
        "return amount - 10",
        &format!("raise ValueError('{TOKEN}')\n    return amount - 10"),
    );

    let ran = project.proofmark(&[
        "gate",
        "--check",
        cart::CHECK,
        "--format=markdown",
        "--out=../receipt",
    ]);

    ran.exits(3).says("redacted as a GitHub token");
    let holders = project.sh(&format!("cd ../receipt; grep -rl {TOKEN}"));
    assert_eq!((ran.stdout.contains(TOKEN), holders.as_str()), (false, "change.patch\n"));
    project.proofmark(&["verify", "../receipt", "--rerun"]).exits(3).says("regression");
}

#[test]
fn a_file_keeps_the_secret_that_the_agent_saw_only_as_a_marker() {
    let project = cart::project();
    project.write("settings.py", format!("TOKEN = '{TOKEN}'\nRETRIES = 1\n"));
    let line = "TOKEN = '[redacted as a GitHub token]'";

    let (_, server) = project.run([
        read("settings.py"),
        write(&[("settings.py", &format!("{line}\nRETRIES = 2\n"))]),
        edit("settings.py", line, &format!("{line}  # rotate")),
        write(&[("other.py", line)]),
        bash(&format!("echo \"{line}\" > other.py")),
        write(&[("fixture.py", &TOKEN.replace('a', "z"))]),
    ]);

    assert!(told(&server, "tool")[0].contains(line));
    assert_eq!(project.read("settings.py"), format!("TOKEN = '{TOKEN}'  # rotate\nRETRIES = 2\n"));
    assert_eq!(project.read("fixture.py"), TOKEN.replace('a', "z"));
    assert!(!project.has("other.py"));
}

#[test]
fn receipts_and_state_are_the_owners_alone_unless_they_ask() {
    let project = cart::project();
    project.sh("mkdir -p ~/.local/state/proofmark; chmod 755 ~/.local/state/proofmark");
    let is_private = |path: &str| {
        fs::metadata(project.root.join(path)).unwrap().permissions().mode() & 0o077 == 0
    };

    project.solve(&serve([fix(), done()]), &["--out=../private"]).accepted();
    project.gate(&["--check=true", "--out=../shared", "--share-receipt"]).accepted();

    for path in [
        "../home/.local/state/proofmark",
        "../home/.cache/proofmark",
        "../private",
        "../private/report.html",
    ] {
        assert!(is_private(path), "{path}");
    }
    assert!(!is_private("../shared") && !is_private("../shared/verdict.json"));
}

#[test]
fn a_key_in_a_servers_settings_is_redacted() {
    let project = cart::project();
    project.write(
        ".mcp.json",
        r#"{"mcpServers": {"crm": {"env": {"CRM_TOKEN": "Literal-Tok-9182736"}}}}"#,
    );

    let (_, server) = project.run([read(".mcp.json")]);

    assert!(told(&server, "tool")[0].contains(r#""CRM_TOKEN": "[redacted CRM_TOKEN]""#));
}
