//! The configuration of an MCP server, in the format of `.mcp.json`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// How to reach one MCP server: a command to start, or a URL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerSpec {
    /// `stdio` or `http`. If left out, it follows from `command` or `url`.
    #[serde(rename = "type")]
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The time limit of a call, in milliseconds.
    pub timeout: Option<u64>,
}

impl ServerSpec {
    /// Parses an `.mcp.json` file, and returns its servers by name.
    pub fn parse(json: &str) -> Result<BTreeMap<String, Self>, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct McpConfigFile {
            #[serde(default)]
            mcp_servers: BTreeMap<String, ServerSpec>,
        }
        let file: McpConfigFile = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Ok(file.mcp_servers)
    }

    /// Replaces `${NAME}` and `${NAME:-default}` with values from Proofmark's own environment.
    pub(super) fn expanded(mut self) -> Result<Self, String> {
        let texts = self.command.iter_mut().chain(&mut self.args).chain(&mut self.url);
        for text in texts.chain(self.env.values_mut()).chain(self.headers.values_mut()) {
            *text = expanded(text)?;
        }
        Ok(self)
    }
}

fn expanded(text: &str) -> Result<String, String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("the pattern is valid"));
    let mut unset = None;
    let text = VARIABLE.replace_all(text, |found: &regex::Captures| {
        let value = std::env::var(&found[1]).ok().or(found.get(2).map(|it| it.as_str().into()));
        value.unwrap_or_else(|| unset.insert(found[1].to_owned()).clone())
    });
    unset.map_or(Ok(text.into()), |name| Err(format!("the variable {name} is not set")))
}

/// Shows everything that the user must see before trusting the server. Variables are not expanded.
impl fmt::Display for ServerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let env = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        let headers = self.headers.iter().map(|(name, value)| format!("({name}: {value})"));
        let words = self.command.iter().chain(&self.args).chain(&self.url).cloned();
        f.write_str(&env.chain(words).chain(headers).collect::<Vec<_>>().join(" "))
    }
}
