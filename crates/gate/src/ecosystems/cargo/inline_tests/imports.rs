//! Copies imports along with inline tests, which see their parent module's imports through
//! `use super::*`.

use std::collections::HashSet;

use syn::{ItemUse, UseTree};

use crate::change::mixed::outline::{self, FilePart, PartRole};

/// Adds to `donor`, as test-only parts, the imports that its tests may need and that `host` lacks.
pub fn carry(host: &[FilePart], donor: &mut Vec<FilePart>) {
    let source = outline::graft(host, &[]);
    let tests: String = outline::tests(donor, "").into_iter().map(|(_, text)| text).collect();
    if !tests.contains("super") && !donor.iter().any(|part| part.role == PartRole::Test) {
        return;
    }
    let (taken, mentioned) = (identifiers(&source), identifiers(&tests));
    let mut imports = Vec::new();
    for part in donor.iter().filter(|part| part.is_source() && !part.text.contains("#[cfg")) {
        if let Ok(import) = syn::parse_str::<ItemUse>(&part.name) {
            flatten(&import.tree, "", &mut imports);
        }
    }
    // A trait can be used without being named, so imports from `std`, which are sure to exist, are
    // kept even if no test mentions them.
    imports.retain(|(name, path)| {
        !taken.contains(&**name) && (mentioned.contains(&**name) || path.starts_with("std::"))
    });
    let carried = imports.iter().map(|(_, path)| {
        let text = format!("\n#[cfg(test)]\n#[allow(unused_imports)]\nuse {path};");
        FilePart::new(format!("carried {path}"), PartRole::Support, text)
    });
    let end = donor.len().saturating_sub(1);
    donor.splice(end..end, carried);
}

fn identifiers(code: &str) -> HashSet<&str> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines
        .flat_map(|it| it.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
        .collect()
}

/// Lists each name that `tree` imports, with a `use` path that imports only that name.
fn flatten(tree: &UseTree, prefix: &str, found: &mut Vec<(String, String)>) {
    match tree {
        UseTree::Path(it) => flatten(&it.tree, &format!("{prefix}{}::", it.ident), found),
        UseTree::Group(group) => group.items.iter().for_each(|it| flatten(it, prefix, found)),
        UseTree::Name(it) if it.ident == "self" => {
            let path = prefix.trim_end_matches(':');
            found.extend(path.rsplit(':').next().map(|name| (name.to_owned(), path.to_owned())));
        }
        UseTree::Name(it) => found.push((it.ident.to_string(), format!("{prefix}{}", it.ident))),
        UseTree::Rename(syn::UseRename { ident, rename, .. }) => {
            found.push((rename.to_string(), format!("{prefix}{{{ident} as {rename}}}")));
        }
        UseTree::Glob(_) => {}
    }
}
