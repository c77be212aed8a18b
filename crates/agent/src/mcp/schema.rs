//! Rewrites an MCP tool's argument schema so that every provider takes it.
//!
//! Anthropic and OpenAI refuse a whole request if one tool's schema has `oneOf`, `anyOf` or `allOf`
//! at its top level. The rewritten schema allows more than the original, and the server still
//! checks each call.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// Bounds the work on a schema whose references form a loop.
const MAX_PARTS: usize = 200;

/// One object with the properties of every alternative.
pub(super) fn flattened(schema: &Schema) -> Value {
    let mut flat = schema.clone();
    let mut merged = MergedProperties {
        root: &Value::Object(schema.clone()),
        properties: Schema::new(),
        parts: 0,
    };
    let required = merged.add(merged.root);
    for keyword in ["oneOf", "anyOf", "allOf", "$ref", "not", "enum", "const", "required"] {
        flat.remove(keyword);
    }
    flat.insert("type".into(), "object".into());
    flat.insert("properties".into(), merged.properties.into());
    if !required.is_empty() {
        flat.insert("required".into(), required.into());
    }
    flat.into()
}

struct MergedProperties<'a> {
    root: &'a Value,
    properties: Schema,
    parts: usize,
}

impl<'a> MergedProperties<'a> {
    /// Adds the properties of `schema` and its parts. Returns the names that it always requires.
    fn add(&mut self, schema: &'a Value) -> Vec<Value> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Vec::new();
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let known = self.properties.entry(name).or_insert_with(|| property.clone());
            if known != property {
                *known = json!({"anyOf": [known.take(), property]});
            }
        }
        let list = |keyword| schema[keyword].as_array().into_iter().flatten();
        let mut required: Vec<_> = list("required").cloned().collect();
        let referred =
            schema["$ref"].as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?));
        let mut more: Vec<_> =
            list("allOf").chain(referred).flat_map(|part| self.add(part)).collect();
        for keyword in ["oneOf", "anyOf"] {
            let common =
                |a: Vec<_>, b: Vec<_>| a.into_iter().filter(|name| b.contains(name)).collect();
            more.extend(
                list(keyword).map(|part| self.add(part)).reduce(common).unwrap_or_default(),
            );
        }
        for name in more {
            if !required.contains(&name) {
                required.push(name);
            }
        }
        required
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_become_one_object_that_requires_what_all_of_them_do() {
        let by_id = json!({"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["by", "id"]});
        let by_name = json!({"properties": {"by": {"const": "name"}}, "required": ["by"]});
        let schema = json!({"oneOf": [{"$ref": "#/$defs/id"}, by_name], "$defs": {"id": by_id}});

        let flat = flattened(schema.as_object().unwrap());

        let properties = json!({"by": {"anyOf": [{"const": "id"}, {"const": "name"}]}, "id": {"type": "integer"}});
        assert_eq!(
            flat,
            json!({"type": "object", "properties": properties, "required": ["by"], "$defs": {"id": by_id}})
        );
    }

    #[test]
    fn a_plain_schema_stays_and_a_loop_ends() {
        let plain = json!({"type": "object", "properties": {"a": {}}, "required": ["a"], "additionalProperties": false});
        assert_eq!(flattened(plain.as_object().unwrap()), plain);
        let looping = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]});
        assert_eq!(
            flattened(looping.as_object().unwrap()),
            json!({"type": "object", "properties": {}})
        );
    }
}
