//! The TypeScript compiler and ESLint.

use super::detect::{read, tool};
use crate::linters::Linter;

pub const ALL: &[Linter] = &[TSC, ESLINT];
const EXTENSIONS: &[&str] = &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue"];

const TSC: Linter = Linter {
    name: "tsc",
    extensions: EXTENSIONS,
    command: |tree, folder| {
        let tsc =
            tree.has(&folder.join("tsconfig.json")).then(|| tool(tree, folder, "tsc")).flatten();
        Ok(tsc.map(|tsc| format!("{tsc} --noEmit --pretty false")))
    },
    output: r"^(?<file>\S.*?)\((?<line>\d+),\d+\): error (?<message>.*)",
    settings_files: &["tsconfig."],
    ..Linter::DEFAULT
};

const ESLINT: Linter = Linter {
    name: "eslint",
    extensions: EXTENSIONS,
    command: |tree, folder| {
        let is_configured = tree.has_file_starting(folder, &[".eslintrc", "eslint.config."])
            || read(tree, folder)?["eslintConfig"].is_object();
        let eslint = is_configured.then(|| tool(tree, folder, "eslint")).flatten();
        Ok(eslint.map(|eslint| format!("{eslint} --no-color --format stylish .")))
    },
    output: r"^(?<heading>/.*)|^\s+(?<line>\d+):\d+\s+(?:error|(?<warning>warning))\s+(?<message>.*)",
    settings_files: &[".eslintrc", "eslint.config.", ".eslintignore"],
    settings_keys: &[("package.json", "/eslintConfig"), ("package.json", "/eslintIgnore")],
    ..Linter::DEFAULT
};
