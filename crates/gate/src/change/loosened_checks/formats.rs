//! Reads a tool's settings from TOML, YAML, JSON, INI or JavaScript into one flat table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use crate::syntax;

/// The values of each setting, keyed by the path of keys that leads to it.
pub type FlatSettings = BTreeMap<Vec<String>, BTreeSet<String>>;

/// Parses a settings file. A file that does not parse gives no settings.
pub fn read(path: &Path, text: &str) -> FlatSettings {
    let mut settings = FlatSettings::new();
    match path.extension().and_then(|it| it.to_str()).unwrap_or_default() {
        "toml" => {
            let document =
                text.parse::<toml::Table>().ok().and_then(|it| serde_json::to_value(it).ok());
            flatten(&document.unwrap_or_default(), &mut Vec::new(), &mut settings);
        }
        "yml" | "yaml" => {
            let document =
                YamlLoader::load_from_str(text).unwrap_or_default().first().map(from_yaml);
            flatten(&document.unwrap_or_default(), &mut Vec::new(), &mut settings);
        }
        _ if path.ends_with(".eslintignore") => {
            settings
                .insert(vec!["ignore".into()], text.split_whitespace().map(String::from).collect());
        }
        _ if syntax::is_code(path) => read_objects(text, &mut settings),
        // JSON settings may have comments, so they are parsed as JavaScript.
        _ if text.trim_start().starts_with(['{', '/']) => {
            read_objects(&format!("x = {text}"), &mut settings)
        }
        _ => read_ini(text, &mut settings),
    }
    settings
}

fn flatten(value: &Value, keys: &mut Vec<String>, settings: &mut FlatSettings) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| flatten(item, keys, settings)),
        Value::Object(members) => {
            for (key, member) in members {
                keys.push(key.clone());
                flatten(member, keys, settings);
                keys.pop();
            }
        }
        scalar => {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), String::from);
            settings.entry(keys.clone()).or_default().insert(text);
        }
    }
}

fn from_yaml(yaml: &Yaml) -> Value {
    match yaml {
        Yaml::Array(items) => items.iter().map(from_yaml).collect(),
        Yaml::Hash(members) => members
            .iter()
            .map(|(key, it)| (key.as_str().unwrap_or_default(), from_yaml(it)))
            .collect(),
        Yaml::String(text) | Yaml::Real(text) => text.as_str().into(),
        Yaml::Integer(number) => (*number).into(),
        Yaml::Boolean(flag) => (*flag).into(),
        _ => Value::Null,
    }
}

fn read_objects(source: &str, settings: &mut FlatSettings) {
    let Some(file) = syntax::ParsedFile::new("a.ts".as_ref(), source) else { return };
    let plain = |node| file.text_of(node).trim_matches(['"', '\'']).to_owned();
    let is_value = |it: &tree_sitter::Node| {
        ["string", "number", "true", "false"].contains(&it.kind())
            && it.is_named()
            && it.parent().is_some_and(|pair| pair.child_by_field_name("key") != Some(*it))
    };
    for value in syntax::descendants(file.root()).filter(is_value) {
        let mut keys: Vec<_> = syntax::ancestors(value)
            .filter_map(|it| it.child_by_field_name("key"))
            .map(plain)
            .collect();
        keys.reverse();
        settings.entry(keys).or_default().insert(plain(value));
    }
}

fn read_ini(text: &str, settings: &mut FlatSettings) {
    let (mut section, mut key) = ("", "");
    for line in text.lines().filter(|it| !it.trim_start().starts_with(['#', ';'])) {
        let mut values = line;
        if let Some(name) = line.strip_prefix('[') {
            (section, values) = (name.trim_end().trim_end_matches(']'), "");
        } else if !line.starts_with(char::is_whitespace)
            && let Some((name, rest)) = line.split_once(['=', ':'])
        {
            (key, values) = (name.trim(), rest);
        }
        for value in values.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            settings.entry(vec![section.into(), key.into()]).or_default().insert(value.into());
        }
    }
}
