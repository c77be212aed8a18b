//! Finds the commands inside wrappers: programs such as `env`, `xargs` and `sh -c` that run another
//! command.

use super::{Arguments, git, is_in};
use crate::permissions::word::{ShellWord, UNKNOWN};

pub const SHELLS: &str = "sh bash dash ash zsh ksh mksh";
pub const SHELL_VALUED: &str = "-o -O --rcfile --init-file";

/// Something that a wrapper runs, or sets up for the command that it runs.
pub enum WrapperAction {
    /// A command made of the wrapper's last arguments, as in `timeout 5 make`.
    Tail(Vec<ShellWord>),
    /// A command that the wrapper assembles, as `xargs` and `find -exec` do.
    Built(Vec<ShellWord>),
    /// A script that the wrapper passes to a shell.
    Script(ShellWord),
    /// The name of an environment variable that the wrapper sets for the command.
    Variable(String),
    /// The folder in which the wrapper runs the command.
    Folder(ShellWord),
}

/// For each wrapper: the words that invoke it, its options that take a value, and how many operands
/// come before the wrapped command.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("builtin", "", 0),
    ("bundle exec", "", 0),
    ("busybox", "", 0),
    ("chroot", "--userspec --groups", 1),
    ("command", "", 0),
    ("conda run", CONDA, 0),
    ("direnv exec", "", 1),
    ("doas", "-u -C", 0),
    ("docker exec", CONTAINER, 1),
    ("docker run", CONTAINER, 1),
    ("env", "-u --unset -C --chdir -S --split-string -a --argv0", 0),
    ("exec", "-a", 0),
    ("flock", "-w --timeout -E", 1),
    ("hatch run", "-e --env", 0),
    ("ionice", "-c -n --class --classdata", 0),
    ("mamba run", CONDA, 0),
    ("micromamba run", CONDA, 0),
    ("nice", "-n --adjustment", 0),
    ("nohup", "", 0),
    ("npm exec", NPX, 0),
    ("npx", NPX, 0),
    ("pdm run", "-p --project --venv", 0),
    ("pipenv run", "", 0),
    ("pipx run", "--spec --python", 0),
    ("pixi run", "-e --environment --manifest-path", 0),
    ("pnpm dlx", "--package", 0),
    ("pnpm exec", "-C --dir -F --filter", 0),
    ("podman exec", CONTAINER, 1),
    ("podman run", CONTAINER, 1),
    ("poetry run", "-C --directory -P --project", 0),
    ("pyenv exec", "", 0),
    ("rustup run", "", 1),
    ("setsid", "", 0),
    ("stdbuf", "-i -o -e --input --output --error", 0),
    ("strace", "-e -o -p -s -u -E -P", 0),
    ("sudo", "-u --user -g --group -C -D --chdir -h -p -R -T -U", 0),
    ("taskset", "", 1),
    ("time", "-f --format -o --output", 0),
    ("timeout", "-k --kill-after -s --signal", 1),
    ("uv run", UV, 0),
    ("uv tool run", UV, 0),
    ("uvx", UV, 0),
    ("xvfb-run", "-e -f -n -p -s -w --server-args", 0),
    ("yarn exec", "--cwd", 0),
];
const CONDA: &str = "-n --name -p --prefix -r --root-prefix --cwd";
const NPX: &str = "-p --package -c --call -w --workspace";
pub const UV: &str = "-p --python -w --with --with-editable --with-requirements --from --extra --group \
                  --no-group --only-group --package --project --directory --env-file --index \
                  --index-url --default-index --cache-dir --config-file --color";
const CONTAINER: &str = "-e --env --env-file -v --volume --mount -w --workdir -u --user -p \
                         --publish --name --network --platform --entrypoint -m --memory --cpus";
const XARGS: &str = "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s";

/// What `program` runs or sets up, in the order in which each takes effect. Empty if it is not a
/// wrapper.
pub fn inner(program: &str, words: &[ShellWord]) -> Vec<WrapperAction> {
    let script = |word: &ShellWord| WrapperAction::Script(word.clone());
    match program {
        "find" => run_by_find(words),
        "xargs" => vec![run_by_xargs(&Arguments::leading(words, XARGS))],
        "eval" => vec![joined(&Arguments::leading(words, "").operands)],
        "watch" => vec![joined(&Arguments::leading(words, "-n --interval").operands)],
        "trap" => Arguments::leading(words, "").operands.iter().take(1).map(script).collect(),
        "su" | "script" => {
            Arguments::of(words, "-c --command").values("-c --command").map(script).collect()
        }
        "git" => run_by_git(words),
        "command" if Arguments::leading(words, "").has("-v -V") => Vec::new(),
        _ if is_in(SHELLS, program) => shell_script(words).iter().map(script).collect(),
        _ => listed(program, words).unwrap_or_default(),
    }
}

/// The text that a shell is given with `-c`.
pub fn shell_script(words: &[ShellWord]) -> Option<ShellWord> {
    // Shells also take options with a plus sign, such as `+e` and `+o name`.
    let as_option = |word: &ShellWord| match word.text.strip_prefix('+') {
        Some(letters) => ShellWord { text: format!("-{letters}"), ..*word },
        None => word.clone(),
    };
    let words: Vec<_> = words.iter().map(as_option).collect();
    let arguments = Arguments::leading(&words, SHELL_VALUED);
    arguments.operands.first().filter(|_| arguments.has("-c")).cloned()
}

fn listed(program: &str, words: &[ShellWord]) -> Option<Vec<WrapperAction>> {
    let (arguments, skipped) = WRAPPERS.iter().find_map(|(call, valued, skipped)| {
        let mut call = call.split(' ');
        (call.next()? == program).then_some(())?;
        let arguments = call.try_fold(Arguments::leading(words, valued), |outer, subcommand| {
            (outer.first() == subcommand).then(|| Arguments::leading(outer.after_first(), valued))
        })?;
        Some((arguments, *skipped))
    })?;
    let mut inner: Vec<_> = match program {
        "env" if arguments.has("-S --split-string") => {
            return Some(vec![WrapperAction::Built(vec![ShellWord::any()])]);
        }
        "env" => arguments.values("-C --chdir").cloned().map(WrapperAction::Folder).collect(),
        "npx" | "npm" => {
            arguments.values("-c --call").cloned().map(WrapperAction::Script).collect()
        }
        _ => arguments
            .values("--directory --cwd --chdir")
            .cloned()
            .map(WrapperAction::Folder)
            .collect(),
    };
    let mut command = arguments.operands.get(skipped..)?;
    while let [first, rest @ ..] = command {
        match first.text.split_once('=') {
            Some((name, _)) if !name.contains('/') => {
                inner.push(WrapperAction::Variable(name.into()))
            }
            _ if first.text == "-c" => return Some(vec![joined(rest)]),
            _ if is_in("- -- !", &first.text) => {}
            _ => break,
        }
        command = rest;
    }
    inner.push(WrapperAction::Tail(command.to_vec()));
    Some(inner)
}

fn joined(words: &[ShellWord]) -> WrapperAction {
    let texts: Vec<_> = words.iter().map(|word| word.literal().unwrap_or(UNKNOWN)).collect();
    WrapperAction::Script(ShellWord::new(texts.join(" ")))
}

fn run_by_git(words: &[ShellWord]) -> Vec<WrapperAction> {
    let git = git::split(words);
    let defines_alias = git.values("-c --config-env").any(|it| it.text.starts_with("alias."));
    if defines_alias || git.operands.first().is_some_and(|it| it.literal().is_none()) {
        return vec![WrapperAction::Script(ShellWord::new(UNKNOWN))];
    }
    let rest = Arguments::leading(git.after_first(), "");
    match (git.first(), rest.first()) {
        ("bisect", "run") => vec![WrapperAction::Tail(rest.after_first().to_vec())],
        ("submodule", "foreach") => {
            vec![joined(&Arguments::leading(rest.after_first(), "").operands)]
        }
        ("rebase", _) => {
            let rest = Arguments::of(git.after_first(), "-x --exec");
            rest.values("-x --exec").cloned().map(WrapperAction::Script).collect()
        }
        _ => Vec::new(),
    }
}

fn run_by_find(mut words: &[ShellWord]) -> Vec<WrapperAction> {
    let mut inner = Vec::new();
    while let Some(at) = words.iter().position(|it| is_in("-exec -execdir -ok -okdir", &it.text)) {
        let rest = &words[at + 1..];
        let ends = |&end: &usize| {
            rest[end].text == ";" || rest[end].text == "+" && end > 0 && rest[end - 1].text == "{}"
        };
        let (command, later) = rest.split_at((0..rest.len()).find(ends).unwrap_or(rest.len()));
        if words[at].text.ends_with("dir") {
            inner.push(WrapperAction::Folder(ShellWord::new(UNKNOWN)));
        }
        // `find` replaces `{}` with a path, so the unknown text cannot be an option.
        inner.push(WrapperAction::Built(filled(command, "{}", &format!("./{UNKNOWN}"))));
        words = later;
    }
    inner
}

fn run_by_xargs(arguments: &Arguments) -> WrapperAction {
    let marker = arguments.values("-I --replace").last().map(|word| word.text.as_str());
    WrapperAction::Built(match marker.or(arguments.has("-i --replace").then_some("{}")) {
        _ if arguments.operands.is_empty() => Vec::new(),
        Some(marker) => filled(&arguments.operands, marker, UNKNOWN),
        None => [&arguments.operands[..], &[ShellWord::any()]].concat(),
    })
}

fn filled(words: &[ShellWord], marker: &str, with: &str) -> Vec<ShellWord> {
    words.iter().map(|word| ShellWord { text: word.text.replace(marker, with), ..*word }).collect()
}
