//! Finds credentials that a patch adds. Only their kind and location are recorded, never their
//! value.

use std::sync::LazyLock;

use globset::GlobSet;
use proofmark_repo::FileDiff;
use regex::bytes::RegexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::classify::builtin_globs;
use crate::{ChangedFile, FileEditKind};

/// The location of a likely credential that the patch adds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AddedSecret {
    pub file: String,
    /// The line number. Absent if the whole file is the secret, as with a `.env` file.
    pub line: Option<usize>,
    /// What the credential looks like, such as "a GitHub token".
    pub kind: String,
}

/// Patterns that are checked in addition to the well-known token formats. They are less certain,
/// but worth a warning in a patch.
const SUSPECTS: [(&str, &str); 3] = [
    (
        "a private key",
        r"-----BEGIN (?:[A-Z]+ )*PRIVATE KEY(?: BLOCK)?-----\s*(?:$|\\n[A-Za-z0-9+/]{20})",
    ),
    (
        "a password in a URL",
        r"://[^:/@\s]+:[A-Za-z0-9]*(?:[a-z][0-9][A-Z]|[A-Z][0-9][a-z]|[a-z][0-9][a-z]+[A-Z])[A-Za-z0-9]{4,}@",
    ),
    (
        "a key or password",
        r#"(?i:api_?key|secret(?:_access)?(?:_key)?|token|password)["']? *[:=] *["']?[A-Za-z0-9+/]*(?:[0-9][A-Za-z]|[A-Za-z][0-9])[A-Za-z0-9+/]{22,}"#,
    ),
];

static SHAPES: LazyLock<Vec<(&str, &str)>> =
    LazyLock::new(|| proofmark_secrets::tokens().chain(SUSPECTS).collect());
static ENV_FILES: LazyLock<GlobSet> = LazyLock::new(|| builtin_globs(&["{.env,.env.*,*.env}"]));
static TEMPLATES: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "*.{example,sample,template,dist,defaults}",
        "{example,sample}.env",
        "{fixtures,testdata}",
    ])
});

pub fn added(files: &[ChangedFile], diffs: &[FileDiff]) -> Vec<AddedSecret> {
    static ALL: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(SHAPES.iter().map(|(_, shape)| format!("(?-u){shape}")))
            .expect("the patterns are valid")
    });
    let in_file = |(file, diff): (&ChangedFile, &FileDiff)| {
        let secret =
            |line, kind: &str| AddedSecret { file: file.path.clone(), line, kind: kind.into() };
        // Match the file name only, since a folder called `.env` is a virtual environment.
        let name = file.path.rsplit('/').next()?;
        if file.edit == FileEditKind::Added
            && ENV_FILES.is_match(name)
            && !TEMPLATES.is_match(&file.path)
        {
            return Some(secret(None, "a file of private settings"));
        }
        diff.added().find_map(|line| {
            let shape = ALL.matches(&line.bytes[1..]).into_iter().next()?;
            let text = line.text();
            let is_made_up = ["xxxxxx", "XXXXXX"].iter().any(|it| text.contains(it));
            let was_there = diff.removed().any(|old| old.text().trim() == text.trim());
            (!is_made_up && !was_there).then(|| secret(Some(line.number), SHAPES[shape].0))
        })
    };
    files.iter().zip(diffs).filter_map(in_file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileClass;

    #[test]
    fn a_key_is_found_and_a_placeholder_or_a_hash_is_not() {
        let random = "a1B2c3D4e5F6".repeat(3);
        for (line, is_secret) in [
            (format!("export KEY=sk-ant-api03-{random}"), true),
            (format!("ghp_{random}"), true),
            (format!("api_key = \"{random}\""), true),
            (format!("checksum = \"{random}\""), false),
            (format!("OPENAI_API_KEY=sk-{}", "x".repeat(24)), false),
            ("postgres://admin:Zq8fLm2pXw9@db/shop".into(), true),
            ("postgres://admin:password1@db/shop".into(), false),
            ("<p class='sk-loading_spinner_container_outer'>".into(), false),
            ("token = read_the_next_token_from_the_stream()".into(), false),
            ("pip install sk-learn-and-some-other-long-name".into(), false),
        ] {
            let patch = format!("diff --git a/a b/a\n@@ -0,0 +1 @@\n+{line}\n");
            let file =
                ChangedFile { path: "a".into(), edit: FileEditKind::Added, side: FileClass::Docs };
            assert_eq!(
                added(&[file], &FileDiff::parse(patch.as_bytes())).len(),
                usize::from(is_secret),
                "{line}"
            );
        }
    }
}
