//! Detects inline code: a program given to an interpreter in an argument or on stdin, not in a
//! file.

use super::wrappers::{SHELL_VALUED, SHELLS, UV, shell_script};
use super::{Arguments, is_in, stream_editors};
use crate::permissions::word::{ShellWord, UNKNOWN};

/// How to run refused inline code from a script file instead: the file's name, and the environment
/// variables and options that let the script import the project's code.
#[derive(Clone, Copy, Debug)]
pub struct ScriptAlternative {
    pub file: &'static str,
    pub variables: &'static str,
    pub options: &'static str,
}

impl ScriptAlternative {
    pub fn is_shell(self) -> bool {
        self.file == SHELL.file
    }
}

/// The command-line syntax of one language's interpreters.
struct Interpreter {
    /// The names of the programs, without version suffixes.
    names: &'static str,
    /// Options whose value is code.
    code: &'static str,
    /// Other options that take a value.
    valued: &'static str,
    /// Options, such as `-h`, with which the interpreter needs no script and does not read stdin.
    standalone: &'static str,
    from_file: ScriptAlternative,
}

const fn file(
    file: &'static str,
    variables: &'static str,
    options: &'static str,
) -> ScriptAlternative {
    ScriptAlternative { file, variables, options }
}

const PYTHON: ScriptAlternative = file("probe.py", "PYTHONPATH=\".:$PYTHONPATH\" ", "");
const SHELL: ScriptAlternative = file("probe.sh", "", "");

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        names: "python pythonw pypy ipython py",
        code: "-c",
        valued: "-W -X --check-hash-based-pycs",
        standalone: "-V -h",
        from_file: PYTHON,
    },
    Interpreter {
        names: "node nodejs tsx ts-node",
        code: "-e -p --eval --print",
        valued: "-r --require --import --loader --input-type -C --conditions --env-file",
        standalone: "-v -h --test --run --v8-options",
        from_file: file("probe.cjs", "NODE_PATH=.:node_modules ", ""),
    },
    Interpreter {
        names: "bun",
        code: "-e -p --eval --print",
        valued: "-r --preload --cwd",
        standalone: "-v -h --revision",
        from_file: file("probe.ts", "NODE_PATH=.:node_modules ", ""),
    },
    Interpreter {
        names: "deno",
        code: "--eval",
        valued: "",
        standalone: "-V -v -h",
        from_file: file("probe.ts", "", " run"),
    },
    Interpreter {
        names: "ruby jruby irb",
        code: "-e",
        valued: "-I -r -C -E",
        standalone: "-v -h",
        from_file: file("probe.rb", "", " -I. -Ilib"),
    },
    Interpreter {
        names: "perl",
        code: "-e -E",
        valued: "-I -M -m",
        standalone: "-v -V -h",
        from_file: file("probe.pl", "", " -I. -Ilib"),
    },
    Interpreter {
        names: "php",
        code: "-r -B -R -E --run",
        valued: "-c -d -f -S -t",
        standalone: "-v -h -i -m -f -S --ini",
        from_file: file("probe.php", "", ""),
    },
    Interpreter {
        names: "lua luajit",
        code: "-e",
        valued: "-l",
        standalone: "-v",
        from_file: file("probe.lua", "", ""),
    },
    Interpreter {
        names: "Rscript R",
        code: "-e",
        valued: "-f",
        standalone: "-f --file",
        from_file: file("probe.R", "", ""),
    },
    Interpreter {
        names: "julia",
        code: "-e -E --eval --print",
        valued: "-t -p",
        standalone: "-v -h",
        from_file: file("probe.jl", "", " --project"),
    },
    Interpreter {
        names: "fish csh tcsh pwsh",
        code: "-c -C --command",
        valued: "",
        standalone: "-v",
        from_file: file("probe", "", ""),
    },
];

/// If the command runs inline code, returns how to run that code from a file instead.
pub fn inline_code(program: &str, words: &[ShellWord]) -> Option<ScriptAlternative> {
    if is_in(SHELLS, program) {
        let arguments = Arguments::leading(words, SHELL_VALUED);
        let reads_stdin = arguments.has("-s") || lacks_script(&arguments, "-n");
        return (reads_stdin && shell_script(words).is_none()).then_some(SHELL);
    }
    match program {
        "source" | "." => return words.first().is_some_and(is_stream).then_some(SHELL),
        "awk" | "gawk" | "mawk" | "nawk" => {
            return stream_editors::awk_runs_commands(words).then_some(file(
                "probe.awk",
                "",
                " -f",
            ));
        }
        "uv" => {
            let reads_stdin =
                Arguments::of(words, UV).operands.starts_with(&["run", "-"].map(ShellWord::new));
            return reads_stdin.then_some(ScriptAlternative { options: " run", ..PYTHON });
        }
        "manage.py" | "django-admin" => return opens_console(words).then_some(PYTHON),
        _ => {}
    }
    let name = without_version(program);
    let interpreter = INTERPRETERS.iter().find(|it| is_in(it.names, name))?;
    let is_python = interpreter.from_file.file == PYTHON.file;
    let valued = format!("{} {}", interpreter.code, interpreter.valued);
    let is_inline = match is_python.then(|| module(words, &valued)).flatten() {
        Some((module, rest)) => module_runs_code(&module, rest),
        None => {
            let arguments = Arguments::leading(words, &valued);
            let script =
                arguments.operands.first().and_then(ShellWord::program).unwrap_or_default();
            // Drop unknown words, so that the `-c` in `python $FLAGS -c` is still seen as an
            // option.
            let spelled: Vec<_> =
                words.iter().filter(|word| word.text != UNKNOWN).cloned().collect();
            Arguments::leading(&spelled, &valued).has(interpreter.code)
                || lacks_script(&arguments, interpreter.standalone)
                || script == "manage.py" && opens_console(arguments.after_first())
                || is_in("deno bun", name) && is_inline_subcommand(&arguments)
        }
    };
    is_inline.then_some(interpreter.from_file)
}

/// Strips a version suffix, so that `python3.13t` becomes `python`.
fn without_version(program: &str) -> &str {
    let start = program.find(|c: char| c.is_ascii_digit()).unwrap_or(program.len());
    let (name, version) = program.split_at(start);
    if version.chars().all(|c| "0123456789.tdm".contains(c)) { name } else { program }
}

fn lacks_script(arguments: &Arguments, standalone: &str) -> bool {
    match arguments.operands.first() {
        Some(script) => is_stream(script),
        None => !arguments.has(standalone) && !arguments.has("--version --help"),
    }
}

fn is_stream(script: &ShellWord) -> bool {
    let path = script.text.as_str();
    is_in("- /dev/stdin", path)
        || path.starts_with("/dev/fd/")
        || path.starts_with("/proc/self/fd/")
}

fn is_inline_subcommand(arguments: &Arguments) -> bool {
    let rest = Arguments::leading(arguments.after_first(), "");
    is_in("eval repl", arguments.first()) || arguments.first() == "run" && rest.first() == "-"
}

/// The module that Python's `-m` names, and the arguments after it, which belong to the module.
fn module<'a>(words: &'a [ShellWord], valued: &str) -> Option<(String, &'a [ShellWord])> {
    let valued = format!("{valued} -m");
    let all = Arguments::leading(words, &valued);
    all.options.iter().find(|(name, _)| is_in("-c -m", name)).filter(|(name, _)| name == "-m")?;
    let name = all.values("-m").next()?.text.clone();
    let at = words.iter().position(|word| word.text.ends_with(&name))?;
    Some((name, &words[at + 1..]))
}

fn module_runs_code(module: &str, words: &[ShellWord]) -> bool {
    match module {
        "timeit" | "code" | "asyncio" => true,
        "IPython" => Arguments::leading(words, "-c").has("-c"),
        "django" => opens_console(words),
        _ => false,
    }
}

/// Whether the arguments start Django's shell, which takes its code from `-c` or stdin.
fn opens_console(words: &[ShellWord]) -> bool {
    words.first().is_some_and(|word| is_in("shell shell_plus", &word.text))
}
