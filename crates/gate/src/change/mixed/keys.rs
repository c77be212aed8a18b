//! Copies chosen keys from one version of a TOML or JSON document to another.

use serde_json::{Map, Value};

/// Sets each key of `host` that matches `path` to `choose(host's value, donor's value)`, or removes
/// it if that is `None`. A `*` in `path` matches every key of a table, or every table in a list,
/// paired by `name`.
pub fn update(
    host: &mut Value,
    donor: Option<&Value>,
    path: &[&str],
    choose: &impl Fn(Option<&Value>, Option<&Value>) -> Option<Value>,
) {
    match (host, path) {
        (Value::Array(tables), ["*", rest @ ..]) => {
            for table in tables {
                let mut others = donor.and_then(Value::as_array).into_iter().flatten();
                let counterpart = others.find(|other| other.get("name") == table.get("name"));
                update(table, counterpart, rest, choose);
            }
        }
        (host @ Value::Object(_), ["*", rest @ ..]) => {
            let tables = [Some(&*host), donor].into_iter().flatten().filter_map(Value::as_object);
            for key in tables.flat_map(Map::keys).cloned().collect::<Vec<_>>() {
                update(host, donor, &[&[key.as_str()], rest].concat(), choose);
            }
        }
        (Value::Object(table), [key]) => {
            match choose(table.get(*key), donor.and_then(|donor| donor.get(key))) {
                Some(value) => table.insert((*key).to_owned(), value),
                None => table.remove(*key),
            };
        }
        (Value::Object(table), [key, rest @ ..]) => {
            let (existed, donor) = (table.contains_key(*key), donor.and_then(|it| it.get(key)));
            let inner = table.entry(*key).or_insert(Value::Object(Map::new()));
            if existed || donor.is_some_and(Value::is_object) {
                update(inner, donor, rest, choose);
            }
            if !(existed && donor.is_some()) && inner.as_object().is_some_and(Map::is_empty) {
                table.remove(*key);
            }
        }
        _ => {}
    }
}

/// Merges two lists or tables of dependencies. Where both have a package, `first` wins.
pub fn union(first: Option<&Value>, second: Option<&Value>) -> Option<Value> {
    let package = |requirement: &Value| {
        let ends_name = |letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter);
        let name = requirement.as_str().and_then(|text| text.split(ends_name).next());
        name.map_or_else(|| requirement.to_string(), str::to_lowercase)
    };
    match (first, second) {
        (Some(Value::Object(first)), Some(Value::Object(second))) => {
            Some(second.clone().into_iter().chain(first.clone()).collect())
        }
        (Some(Value::Array(first)), Some(Value::Array(second))) => {
            let lacks = |other: &&Value| first.iter().all(|own| package(own) != package(other));
            Some(first.iter().chain(second.iter().filter(lacks)).cloned().collect())
        }
        _ => first.or(second).cloned(),
    }
}
