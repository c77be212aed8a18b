//! The addresses of Azure, Bedrock and Vertex, which depend on the user's account, and Vertex's own
//! form of a request to Claude.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use crate::Error;
use crate::endpoint::Env;

const VERTEX_VERSION: &str = "vertex-2023-10-16";

pub(crate) fn azure_url(env: Env) -> Result<String, Error> {
    let variable = "AZURE_OPENAI_ENDPOINT";
    let endpoint =
        env(variable).ok_or_else(|| missing(variable, "https://RESOURCE.openai.azure.com"))?;
    // Azure's portal also shows the endpoint with a path, such as `/openai/deployments/…`.
    let resource = endpoint.split("/openai/").next().unwrap_or_default().trim_end_matches('/');
    Ok(format!("{}/openai/v1", resource.trim_end_matches("/openai")))
}

pub(crate) fn bedrock_url(env: Env) -> Result<String, Error> {
    let region = setting(env, &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
    let region = region.ok_or_else(|| missing("AWS_REGION", "us-east-1"))?;
    Ok(format!("https://bedrock-mantle.{region}.api.aws/anthropic"))
}

pub(crate) fn vertex_url(env: Env) -> Result<String, Error> {
    let project = setting(env, &["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"])?;
    let project = project.ok_or_else(|| missing("GOOGLE_CLOUD_PROJECT", "my-project"))?;
    let location = setting(env, &["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"])?;
    let location = location.as_deref().unwrap_or("global");
    let host = match location {
        "global" => "aiplatform".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep"),
        region => format!("{region}-aiplatform"),
    };
    Ok(format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{location}"))
}

pub(crate) fn vertex_gemini_url(env: Env) -> Result<String, Error> {
    Ok(vertex_url(env)? + "/endpoints/openapi")
}

/// Converts a Messages request for Vertex, which takes the model in the path and the API's version
/// in the body. Returns the path below the base URL, and the body.
pub(crate) fn vertex_claude_request(
    model: &str,
    body: &str,
) -> serde_json::Result<(String, String)> {
    let version = to_raw_value(VERTEX_VERSION)?;
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(body)?;
    fields.remove("model");
    fields.insert("anthropic_version".into(), &version);
    let is_stream = fields.get("stream").is_some_and(|it| it.get() == "true");
    let method = if is_stream { "streamRawPredict" } else { "rawPredict" };
    Ok((format!("/publishers/anthropic/models/{model}:{method}"), serde_json::to_string(&fields)?))
}

/// The first of `variables` that is set. It becomes part of the address that the key is sent to, so
/// it must be a plain name.
fn setting(env: Env, variables: &[&str]) -> Result<Option<String>, Error> {
    let Some((variable, value)) = variables.iter().find_map(|it| Some((it, env(it)?))) else {
        return Ok(None);
    };
    match value.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
        true => Ok(Some(value.to_lowercase())),
        false => Err(Error::setting(
            format!("{variable} holds more than letters, digits and hyphens"),
            "Give the id, and not the name that is displayed.",
        )),
    }
}

fn missing(variable: &str, example: &str) -> Error {
    Error::setting(format!("{variable} is not set"), format!("Set it to a value like {example}."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::AccountUrl;

    #[test]
    fn an_address_comes_from_the_clouds_own_variables() {
        let cases: [(AccountUrl, &str, Option<&str>); 8] = [
            (azure_url, "AZURE_OPENAI_ENDPOINT=https://a.test/", Some("a.test/openai/v1")),
            (
                azure_url,
                "AZURE_OPENAI_ENDPOINT=https://a.test/openai/v1/",
                Some("a.test/openai/v1"),
            ),
            (
                bedrock_url,
                "AWS_DEFAULT_REGION=eu-west-1",
                Some("bedrock-mantle.eu-west-1.api.aws/anthropic"),
            ),
            (bedrock_url, "AWS_REGION=other.test/", None),
            (bedrock_url, "", None),
            (
                vertex_url,
                "GOOGLE_CLOUD_PROJECT=p",
                Some("aiplatform.googleapis.com/v1/projects/p/locations/global"),
            ),
            (
                vertex_url,
                "GOOGLE_CLOUD_PROJECT=p CLOUD_ML_REGION=eu",
                Some("aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu"),
            ),
            (
                vertex_gemini_url,
                "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=us-east5",
                Some(
                    "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/endpoints/openapi",
                ),
            ),
        ];
        for (url, variables, expected) in cases {
            let env = |name: &str| {
                variables
                    .split(' ')
                    .find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            assert_eq!(url(&env).ok(), expected.map(|it| format!("https://{it}")), "{variables}");
        }
    }
}
