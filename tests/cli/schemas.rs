//! Tests that the JSON Schemas in `docs/schemas` are up to date, and that real output conforms to
//! them.

use std::fs;

use boon::{Compiler, Schemas};
use serde_json::{Value, json};

use crate::harness::model::{bash, done, fix, serve};
use crate::harness::{Project, Ran, cart};

fn published(name: &str) -> String {
    format!("{}/docs/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR"))
}

/// Checks each of `values` against the published schema `name`, and returns the first violation.
pub fn validate(name: &str, values: &[Value]) -> Result<(), String> {
    let mut schemas = Schemas::new();
    let schema = Compiler::new().compile(&published(name), &mut schemas).unwrap();
    let check = |value| schemas.validate(value, schema).map_err(|why| format!("{value}: {why:#}"));
    values.iter().try_for_each(check)
}

#[test]
fn the_published_schemas_are_up_to_date() {
    let project = Project::folder();
    for name in ["verdict", "evidence", "events", "config"] {
        let current = project.proofmark(&["schema", name]).exits(0).stdout.clone();
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(published(name), &current).unwrap();
        }
        assert!(
            project.read(published(name)) == current,
            "the {name} schema is out of date: run `UPDATE_SCHEMAS=1 cargo test --test cli schemas`"
        );
    }
}

#[test]
fn real_output_is_valid() {
    let project = cart::project();
    let check = "python3 -c 'from cart import total; assert total([(2, 3)]) == 6'";
    let solve = |server, flags: &[&str]| {
        let solve = ["solve", cart::TASK, "--json", "--must-pass", check];
        Ran::of(project.with_model(&server, &solve).args(flags))
    };
    let solved = solve(serve([bash("echo >> cart.py"), done(), fix(), done()]), &[]);
    let receipt = solved.accepted().receipt();
    let reran = project.proofmark(&["verify", "--json", "--rerun", receipt.to_str().unwrap()]);
    project.commit();
    project.replace("cart.py", "- 10", "- 20");
    let rejected = project.gate(&["--check", cart::CHECK]);
    let failed = project.gate(&["--base", "nowhere"]);
    let limited = solve(serve([bash("true")]), &["--max-steps", "1"]);
    let answered = Ran::of(&mut project.with_model(&serve([done()]), &["run", "Hi", "--json"]));

    for (ran, exit) in
        [(&solved, 0), (&reran, 0), (&rejected, 3), (&failed, 2), (&limited, 4), (&answered, 0)]
    {
        validate("events", &ran.exits(exit).lines()).unwrap();
    }
    for receipt in [receipt, rejected.receipt()] {
        for (schema, file) in [
            ("verdict", "verdict.json"),
            ("evidence", "evidence/evidence.json"),
            ("events", "events.jsonl"),
        ] {
            let text = project.read(receipt.join(file));
            let values = serde_json::Deserializer::from_str(&text).into_iter();
            let mut values: Vec<Value> = values.map(Result::unwrap).collect();
            validate(schema, &values).unwrap();

            let key = if schema == "evidence" { "trees" } else { "type" };
            values[0][key] = json!("something else");
            validate(schema, &values).expect_err(key);
        }
    }
}

#[test]
fn the_config_schema_agrees_with_the_binary() {
    let whole = "model = 'local/m'\nprice = { input = 1, output = 2.5 }\n\
                 [limits]\ntimeout = '10m'\nmax_cost = 2\n[sandbox]\nmode = 'auto'\n\
                 [gate]\nchecks = 'true'\nbuild = ['true']\ncheck_timeout = 90";
    let project = Project::new(&[("a", "1")]);
    project.write("a", "2");
    for (config, exit) in
        [(whole, 0), ("modle = 'm'", 2), ("gate.proof = 'maybe'", 2), ("limits.max_steps = 0", 2)]
    {
        project.configure(config);
        project.gate(&["--check", "true"]).exits(exit);
        let validity = validate("config", &[toml::from_str(config).unwrap()]);
        assert_eq!(validity.is_ok(), exit == 0, "{config}: {validity:?}");
    }
}
