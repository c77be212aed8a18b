//! Tests of how model settings and environment variables resolve to a client, or to an error with a
//! hint.

use std::env;
use std::process::Command;

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, Error, ModelSettings, Price};

use crate::ask::{KEY, ask, question};

fn named(model: &str) -> ModelSettings {
    ModelSettings { model: Some(model.into()), ..ModelSettings::default() }
}

fn resolve(settings: &ModelSettings, variables: &[(&str, &str)]) -> Result<Client, Error> {
    Client::new(settings, &|name| {
        variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string())
    })
}

#[test]
fn with_no_model_the_key_that_is_set_decides() {
    let name = |variables| resolve(&ModelSettings::default(), variables).unwrap().name().to_owned();
    assert_eq!(name(&[("DEEPSEEK_API_KEY", KEY)]), "deepseek/deepseek-flash");
    assert_eq!(
        name(&[("DEEPSEEK_API_KEY", ""), ("OPENROUTER_API_KEY", KEY)]),
        "openrouter/deepseek/deepseek-v4-pro"
    );
}

#[test]
fn with_no_model_and_no_key_three_lines_say_how_to_get_one() {
    let error = resolve(&ModelSettings::default(), &[]).unwrap_err();
    assert!(matches!(error, Error::NoModel) && error.is_usage());
    assert_eq!(error.hint().unwrap().lines().count(), 3);
}

#[test]
fn a_bad_setting_is_a_usage_error_that_names_it() {
    let local = named("local/m");
    let no_scheme = ModelSettings { base_url: Some("localhost:8080".into()), ..local.clone() };
    let price = Some(Price { input: -1.0, ..Price::default() });
    for (settings, variable, expected) in [
        (named("gpt"), None, "PROVIDER/NAME"),
        (named("local/"), None, "PROVIDER/NAME"),
        (named("acme/m"), None, "no provider named \"acme\""),
        (named("deepseek/m"), None, "DEEPSEEK_API_KEY is not set"),
        (no_scheme, None, "base URL"),
        (ModelSettings { price, ..local.clone() }, None, "price"),
        (local.clone(), Some(("LOCAL_API_KEY", "two\nlines")), "LOCAL_API_KEY holds"),
        (local, Some(("PROOFMARK_STREAM_TIMEOUT", "0")), "PROOFMARK_STREAM_TIMEOUT"),
    ] {
        let error = resolve(&settings, variable.as_slice()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(error.is_usage() && error.hint().is_some(), "{error}");
    }
}

#[test]
fn cost_can_be_counted_only_with_a_price() {
    let keys = [("DEEPSEEK_API_KEY", KEY), ("OPENROUTER_API_KEY", KEY)];
    let counts = |settings| resolve(&settings, &keys).unwrap().can_count_cost();
    assert!(counts(named("deepseek/deepseek-flash")));
    assert!(!counts(named("openrouter/any/model")));
    assert!(!counts(named("deepseek/unheard-of")));
    assert!(!counts(named("local/m")));
    let price = Some(Price::default());
    assert!(counts(ModelSettings { price, ..named("local/m") }));
}

#[test]
fn debug_shows_no_secret() {
    let variables =
        [("LOCAL_API_KEY", KEY), ("LOCAL_BASE_URL", "http://me:hush@localhost/v1?k=hush")];
    let shown = format!("{:?}", resolve(&named("local/m"), &variables).unwrap());
    assert_eq!(shown, r#"Client { name: "local/m", address: "http://localhost/v1", .. }"#);
}

#[test]
fn the_base_url_may_come_from_the_environment() {
    let server = Server::start(vec![Reply::text("Hi")]).unwrap();
    let client = resolve(&named("local/m"), &[("LOCAL_BASE_URL", &server.base_url())]).unwrap();
    assert_eq!(ask(&client, &question()).result.unwrap().text, "Hi");
}

/// Proxy variables belong to the process, so the test above is run again in one that has them.
#[test]
fn loopback_does_not_go_through_a_proxy() {
    let proxy = Server::start(Vec::new()).unwrap();
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "settings::the_base_url_may_come_from_the_environment"])
        .env_clear()
        .envs(["HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.base_url())))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    assert!(proxy.requests().is_empty());
}

/// Proxy variables belong to the process, so this test runs itself again in one that has them.
#[test]
fn any_other_address_goes_through_the_proxy() {
    if env::var_os("PROOFMARK_TEST_IS_PROXIED").is_some() {
        let variables = [("LOCAL_BASE_URL", "http://provider.invalid/v1")];
        let client = resolve(&named("local/m"), &variables).unwrap();
        return assert_eq!(ask(&client, &question()).result.unwrap().text, "Hi");
    }
    let proxy = Server::start(vec![Reply::text("Hi")]).unwrap();
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "settings::any_other_address_goes_through_the_proxy"])
        .env_clear()
        .envs(["HTTP_PROXY", "PROOFMARK_TEST_IS_PROXIED"].map(|name| (name, proxy.base_url())))
        .output()
        .unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));
    assert_eq!(proxy.requests().len(), 1);
}
