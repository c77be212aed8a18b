//! Downloads a dataset's `test` split from the Hugging Face hub.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, Response};
use serde::Deserialize;

use crate::error::PathContext;
use crate::{Error, Result, files};

const HUB: &str = "https://huggingface.co";
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const EXTENSIONS: [&str; 3] = ["parquet", "jsonl", "csv"];

/// The hub's description of one revision of a dataset: its commit and its files.
#[derive(Deserialize)]
struct HubListing {
    sha: String,
    siblings: Vec<HubFile>,
}

#[derive(Deserialize)]
struct HubFile {
    rfilename: String,
}

/// Whether `source` names a dataset on the hub, as `OWNER/NAME` or `OWNER/NAME@REVISION`. Anything
/// that could be meant as a local file does not.
pub fn is_name(source: &str) -> bool {
    let name = source.split('@').next().unwrap_or_default();
    let extension =
        Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split('/').count() == 2
        && name.split('/').all(files::is_plain_name)
        && !EXTENSIONS.iter().chain(&["json", "ndjson"]).any(|known| *known == extension)
        && !Path::new(source).exists()
}

/// Downloads the split into `folder`. Returns the files' paths, and the dataset's name with the
/// commit that they come from.
pub fn download(source: &str, folder: &Path) -> Result<(Vec<PathBuf>, String)> {
    let (name, revision) = source.split_once('@').unwrap_or((source, "main"));
    let hub = env::var("HF_ENDPOINT").unwrap_or(HUB.into());
    let hub = hub.trim_end_matches('/');
    let failed = |why: String| {
        Error::failed(format!("{source} cannot be had from the hub: {why}"))
            .with_hint("Check its name and HF_TOKEN, or download it and pass --dataset FILE.")
    };
    let broke = |error: reqwest::Error| failed(error.without_url().to_string());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.at("the HTTP client")?.block_on(async {
        let client =
            proofmark_model::http_client().read_timeout(READ_TIMEOUT).build().map_err(broke)?;
        let listing = get(&client, format!("{hub}/api/datasets/{name}/revision/{revision}")).await;
        let listing = listing.map_err(broke)?.bytes().await.map_err(broke)?;
        let HubListing { sha, siblings } =
            serde_json::from_slice(&listing).map_err(|error| failed(error.to_string()))?;
        let (extension, wanted) =
            test_split(&siblings).ok_or_else(|| failed("it has no `test` split".into()))?;
        let mut paths = Vec::new();
        for file in wanted {
            let path = folder.join(format!("{}.{extension}", paths.len()));
            let mut out = files::create(&path)?;
            let address = format!("{hub}/datasets/{name}/resolve/{sha}/{file}");
            let mut response = get(&client, address).await.map_err(broke)?;
            while let Some(bytes) = response.chunk().await.map_err(broke)? {
                out.write_all(&bytes).at(&path)?;
            }
            paths.push(path);
        }
        Ok((paths, format!("{name}@{sha}")))
    })
}

async fn get(client: &Client, address: String) -> reqwest::Result<Response> {
    let request = match env::var("HF_TOKEN") {
        Ok(token) => client.get(address).bearer_auth(token.trim()),
        Err(_) => client.get(address),
    };
    request.send().await?.error_for_status()
}

/// Picks the `test` files, which are at the top level or in `data/`. Newer revisions of SWE-bench
/// Pro keep the version that its grader takes in `data/v1/`. Also returns the files' extension.
fn test_split(siblings: &[HubFile]) -> Option<(&'static str, Vec<&str>)> {
    EXTENSIONS.into_iter().find_map(|extension| {
        let is_wanted = |file: &&str| {
            let name = file.strip_prefix("data/v1/").or(file.strip_prefix("data/")).unwrap_or(file);
            (name.starts_with("test-") || name.starts_with("test.")) && name.ends_with(extension)
        };
        let wanted: Vec<_> = siblings.iter().map(|it| &*it.rfilename).filter(is_wanted).collect();
        (!wanted.is_empty()).then_some((extension, wanted))
    })
}
