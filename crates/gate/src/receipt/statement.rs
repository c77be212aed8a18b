//! The in-toto Statement format, which receipts and benchmark bundles use for their manifests.

use std::collections::BTreeMap;

use proofmark_repo::Sha256;
use serde::{Deserialize, Serialize};

const KIND: &str = "https://in-toto.io/Statement/v1";

/// The hash of each file in a folder, with a `predicate` that makes claims about those files.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InTotoStatement<P> {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    #[serde(rename = "predicateType")]
    predicate_type: String,
    pub predicate: P,
}

/// One listed file and its hash.
#[derive(Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: Digest,
}

#[derive(Serialize, Deserialize)]
struct Digest {
    sha256: Sha256,
}

impl<P> InTotoStatement<P> {
    pub fn new(files: BTreeMap<String, Sha256>, predicate_type: &str, predicate: P) -> Self {
        let subject = |(name, sha256)| Subject { name, digest: Digest { sha256 } };
        let subject = files.into_iter().map(subject).collect();
        Self { kind: KIND.into(), subject, predicate_type: predicate_type.into(), predicate }
    }

    pub fn is_of(&self, predicate_type: &str) -> bool {
        self.kind == KIND && self.predicate_type == predicate_type
    }

    /// Compares the listed hashes with those `found`, and describes each missing, changed or added
    /// file.
    pub fn damage(&self, mut found: BTreeMap<String, Sha256>) -> Vec<String> {
        let mut damage = Vec::new();
        for Subject { name, digest } in &self.subject {
            match found.remove(name) {
                None => damage.push(format!("{name} is missing")),
                Some(it) if it != digest.sha256 => damage.push(format!("{name} was changed")),
                Some(_) => {}
            }
        }
        damage.extend(found.into_keys().map(|name| format!("{name} was added")));
        damage
    }
}
