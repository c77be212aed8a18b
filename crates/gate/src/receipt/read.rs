//! Opens a stored receipt and verifies it.

use std::fs::File;
use std::path::Path;

use proofmark_repo::Sha256;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tracing::debug;

use super::manifest::{ReceiptFiles, ReceiptManifest, read_files};
use super::signature::Signature;
use super::{EVIDENCE, MANIFEST, PATCH, SIGNATURE, VERDICT, json, log_name};
use crate::evidence::SCHEMA_VERSION;
use crate::{Error, Evidence, Judgement, RULES_VERSION, Result, Verdict, verdict};

/// A verified receipt: its files match their hashes, and its verdict follows from its evidence.
#[derive(Debug)]
pub struct Receipt {
    /// The verdict here is computed again from the evidence, so not even its stored wording is
    /// trusted. The exception is a receipt of an older rules version, whose verdict is the stored
    /// one.
    pub judgement: Judgement,
    /// The verdict under the current rules, if the receipt's older rules gave a different one.
    pub today: Option<Verdict>,
    signature: Option<Signature>,
}

impl Receipt {
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.is_dir() {
            let problem = format!("{} is not a folder", folder.display());
            return Err(Error::usage(problem, "Name the folder that holds verdict.json."));
        }
        if !folder.join(MANIFEST).exists() {
            return Err(Error::Damaged(format!("{MANIFEST} is missing")));
        }
        let files = read_files(folder)?;
        let manifest: ReceiptManifest = parse(&files, MANIFEST)?;
        manifest.check(&files)?;
        refuse_newer(&files)?;

        let stored: Verdict = parse(&files, VERDICT)?;
        let mut evidence: Evidence = parse(&files, EVIDENCE)?;
        for (index, execution) in evidence.executions.iter_mut().enumerate() {
            execution.log =
                String::from_utf8_lossy(file(&files, &log_name(index, execution))?).into();
        }
        let patch = file(&files, PATCH)?.to_vec();
        if stored.rules_version == 1 {
            evidence.migrate_test_ids();
        }
        let derived = verdict(&evidence);
        let has_our_rules = stored.rules_version == RULES_VERSION;
        let agrees = without_messages(&derived) == without_messages(&stored);
        let signed = manifest.is_signed();
        debug!(
            ?folder,
            rules_version = stored.rules_version,
            agrees,
            signed,
            "recomputed a verdict"
        );
        let problem = if Sha256::of(&patch) != stored.patch_sha256 {
            "change.patch is not the patch that the verdict names"
        } else if evidence.plan.checks.is_empty() {
            "its evidence names no check"
        } else if has_our_rules && !agrees || !is_coherent(&stored, &derived) {
            "its verdict does not follow from its evidence"
        } else if file(&files, MANIFEST)? != json(&ReceiptManifest::new(&files, &stored, signed)) {
            "manifest.json was changed"
        } else {
            let signature = || Signature::new(file(&files, SIGNATURE)?, file(&files, MANIFEST)?);
            let signature = signed.then(signature).transpose()?;
            let (verdict, today) = match has_our_rules {
                true => (derived, None),
                false => (stored, (!agrees).then_some(derived)),
            };
            return Ok(Self {
                judgement: Judgement { patch, evidence, verdict },
                today,
                signature,
            });
        };
        Err(Error::Damaged(problem.into()))
    }

    /// The signer's name in the OpenSSH allowed signers file. Fails if the receipt is unsigned, or
    /// the file does not allow its key.
    pub fn signer(&self, allowed_signers: &Path) -> Result<String> {
        let list = allowed_signers.display();
        File::open(allowed_signers).map_err(|error| {
            let hint = "Name a file with one `NAME ssh-ed25519 KEY` line for each signer.";
            Error::usage(format!("{list}: {error}"), hint)
        })?;
        let signature = self.signature.as_ref().ok_or_else(|| Error::Untrustworthy {
            problem: "the receipt is not signed".into(),
            hint: "Have it made with --sign, or check it yourself with --rerun alone.".into(),
        })?;
        signature.signer(allowed_signers)?.ok_or_else(|| Error::Untrustworthy {
            problem: format!("the receipt is signed with a key that {list} does not allow"),
            hint: "Add its public key if you trust it, or check it yourself with --rerun alone."
                .into(),
        })
    }
}

/// Checks what must be true of a `stored` verdict under every rules version.
fn is_coherent(stored: &Verdict, derived: &Verdict) -> bool {
    let subject = |it: &Verdict| {
        (it.run.clone(), it.base_tree.clone(), it.tree.clone(), it.patch_sha256.clone())
    };
    subject(stored) == subject(derived)
        && stored.is_accepted() != stored.findings.iter().any(|finding| finding.blocking)
        && stored.proved == (stored.is_accepted() && !stored.proof.is_empty())
}

/// A copy of `verdict` without its messages, which a later release may reword.
fn without_messages(verdict: &Verdict) -> Verdict {
    let mut bare =
        Verdict { rules_version: 0, reason: String::new(), notes: Vec::new(), ..verdict.clone() };
    for finding in &mut bare.findings {
        finding.detail.clear();
        finding.output.clear();
    }
    bare.ledger.iter_mut().for_each(|entry| entry.basis.clear());
    bare
}

fn refuse_newer(files: &ReceiptFiles) -> Result<()> {
    #[derive(Deserialize)]
    struct VersionField {
        schema_version: u32,
        #[serde(default)]
        rules_version: u32,
    }
    let newer = match parse::<VersionField>(files, VERDICT)? {
        it if it.schema_version > SCHEMA_VERSION => format!("format version {}", it.schema_version),
        it if it.rules_version > RULES_VERSION => format!("rules version {}", it.rules_version),
        _ => return Ok(()),
    };
    Err(Error::Untrustworthy {
        problem: format!("the receipt has {newer}, which this release cannot read"),
        hint: "Upgrade Proofmark.".into(),
    })
}

fn file<'a>(files: &'a ReceiptFiles, name: &str) -> Result<&'a [u8]> {
    files.get(name).map(Vec::as_slice).ok_or_else(|| Error::Damaged(format!("{name} is missing")))
}

fn parse<T: DeserializeOwned>(files: &ReceiptFiles, name: &str) -> Result<T> {
    serde_json::from_slice(file(files, name)?)
        .map_err(|error| Error::Damaged(format!("{name} is malformed: {error}")))
}
