//! Parses front matter: the YAML between two `---` lines at the top of a Markdown file.

use yaml_rust2::{Yaml, YamlLoader};

#[derive(Default)]
pub(super) struct FrontMatter<'a> {
    source: &'a str,
    yaml: Option<Yaml>,
}

impl<'a> FrontMatter<'a> {
    /// Splits `text` into its front matter, which may be empty, and its body.
    pub fn split(text: &'a str) -> (Self, &'a str) {
        let parts = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
        let Some((source, body)) = parts else { return (Self::default(), text) };
        // Do not load YAML that has aliases, since they can make a few lines expand without bound.
        let has_alias = source.contains(" &") && source.contains('*');
        let loaded = (!has_alias).then(|| YamlLoader::load_from_str(source).ok()).flatten();
        (Self { source, yaml: loaded.and_then(|mut documents| documents.pop()) }, body.trim())
    }

    /// The value of `key`. People often write `description: Use when: …`, which is not valid YAML,
    /// so if the YAML was not loaded, the rest of the key's line is used.
    pub fn text(&self, key: &str) -> Option<String> {
        let value = match &self.yaml {
            Some(yaml) => yaml[key].as_str(),
            None => self.source.lines().find_map(|it| it.strip_prefix(key)?.strip_prefix(':')),
        };
        Some(value?.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.yaml.as_ref().and_then(|yaml| yaml[key].as_bool()).unwrap_or_else(|| {
            self.text(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
        })
    }
}
