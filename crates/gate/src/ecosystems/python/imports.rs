//! Finds and resolves Python's imports.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::syntax::PythonSyntax;
use crate::change::{Import, ImportSyntax};
use crate::syntax::{ParsedFile, walk};

impl ImportSyntax for PythonSyntax {
    fn imports(&self, file: &ParsedFile) -> Vec<Import> {
        let mut found = Vec::new();
        for node in walk(file.root(), |it| it.kind() != "try_statement").filter(|it| is_import(*it))
        {
            let line = node.start_position().row + 1;
            let names = imported(node)
                .into_iter()
                .map(|it| file.text_of(it.child_by_field_name("name").unwrap_or(it)));
            let names = Vec::from_iter(names.map(String::from));
            // `from a import b` may name the module `a.b`.
            let from = file.field(node, "module_name");
            let dot = if from.is_empty() || from.ends_with('.') { "" } else { "." };
            found.extend(names.iter().map(|name| Import {
                module: format!("{from}{dot}{name}"),
                names: Vec::new(),
                line,
            }));
            found.extend((!from.is_empty()).then(|| Import { module: from.into(), names, line }));
        }
        found
    }

    fn resolve(&self, importer: &Path, module: &str, files: &HashSet<PathBuf>) -> Option<PathBuf> {
        let name = module.trim_start_matches('.');
        let inside = |folder: &Path| {
            let path = folder.join(name.replace('.', "/"));
            [path.join("__init__.py"), path.with_extension("py")]
                .into_iter()
                .find(|it| files.contains(it))
        };
        if name != module {
            return inside(importer.ancestors().nth(module.len() - name.len())?);
        }
        // An absolute import starts from a folder that is not a package itself.
        let roots =
            importer.ancestors().skip(1).filter(|it| !files.contains(&it.join("__init__.py")));
        roots.flat_map(|it| [it.to_owned(), it.join("src")]).find_map(|root| inside(&root))
    }

    fn top_level_names(&self, file: &ParsedFile) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        let is_scope = |it: Node| matches!(it.kind(), "function_definition" | "class_definition");
        for node in walk(file.root(), |it| !is_scope(it)) {
            match node.kind() {
                "wildcard_import" => return None,
                _ if is_scope(node) => drop(names.insert(file.field(node, "name").to_owned())),
                // Any mention outside a function counts, whether in an import or an assignment.
                "identifier" => drop(names.insert(file.text_of(node).to_owned())),
                _ => {}
            }
        }
        let is_dynamic = ["__getattr__", "globals"].iter().any(|it| names.contains(*it))
            || file.text.contains("global ");
        (!is_dynamic).then_some(names)
    }
}

fn is_import(node: Node) -> bool {
    matches!(node.kind(), "import_statement" | "import_from_statement")
}

fn imported(statement: Node<'_>) -> Vec<Node<'_>> {
    statement.children_by_field_name("name", &mut statement.walk()).collect()
}
