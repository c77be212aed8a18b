//! Finds and resolves JavaScript's and TypeScript's imports of the project's own files.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::syntax::JavaScriptSyntax;
use crate::change::{Import, ImportSyntax};
use crate::linters::without_dots;
use crate::syntax::{NodeRole, ParsedFile, descendants, walk};

impl ImportSyntax for JavaScriptSyntax {
    fn imports(&self, file: &ParsedFile) -> Vec<Import> {
        let import = |node: Node| {
            let (source, bindings) = match node.kind() {
                "import_statement" | "export_statement" => {
                    (node.child_by_field_name("source")?, Some(node))
                }
                "call_expression" if file.field(node, "function") == "require" => {
                    let source = node
                        .child_by_field_name("arguments")?
                        .named_child(0)
                        .filter(|it| it.kind() == "string")?;
                    (source, node.parent()?.child_by_field_name("name"))
                }
                _ => return None,
            };
            let name = |it: Node| match it.kind() {
                "import_specifier" | "export_specifier" => Some(file.field(it, "name").to_owned()),
                "pair_pattern" => Some(file.field(it, "key").to_owned()),
                "shorthand_property_identifier_pattern" => Some(file.text_of(it).to_owned()),
                _ => None,
            };
            let names = bindings.into_iter().flat_map(descendants).filter_map(name).collect();
            let module = file.text_of(source).trim_matches(['"', '\'']).into();
            Some(Import { module, names, line: node.start_position().row + 1 })
        };
        walk(file.root(), |it| it.kind() != "try_statement").filter_map(import).collect()
    }

    fn resolve(&self, importer: &Path, module: &str, files: &HashSet<PathBuf>) -> Option<PathBuf> {
        const ENDS: [&str; 7] = ["js", "ts", "jsx", "tsx", "mjs", "cjs", "d.ts"];
        let path =
            without_dots(&importer.parent().filter(|_| module.starts_with('.'))?.join(module));
        // TypeScript imports `a.ts` as `a.js`.
        let stem = if module.ends_with(".js") { path.with_extension("") } else { path.clone() };
        let ended = [stem, path.join("index")]
            .map(|start| ENDS.map(|end| PathBuf::from(format!("{}.{end}", start.display()))));
        [path].into_iter().chain(ended.into_iter().flatten()).find(|it| files.contains(it))
    }

    fn top_level_names(&self, file: &ParsedFile) -> Option<BTreeSet<String>> {
        let is_body = |it: Node| {
            it.kind() == "statement_block"
                && it.parent().is_some_and(|it| file.role(it) == NodeRole::Function)
        };
        let is_dynamic = [
            "export *",
            "...require(",
            "= require(",
            "Object.assign(exports",
            "Object.assign(module",
        ];
        let is_dynamic = file
            .text
            .lines()
            .any(|line| line.contains("export") && is_dynamic.iter().any(|it| line.contains(it)));
        let names =
            walk(file.root(), |it| !is_body(it)).filter(|it| it.kind().ends_with("identifier"));
        (!is_dynamic).then(|| names.map(|it| file.text_of(it).to_owned()).collect())
    }
}
