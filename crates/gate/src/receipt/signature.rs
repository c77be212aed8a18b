//! Signs a receipt's manifest and verifies such signatures, with `ssh-keygen -Y`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use proofmark_repo::Repository;
use tempfile::NamedTempFile;

use super::{MANIFEST, SIGNATURE};
use crate::error::PathContext;
use crate::{Error, Result};

/// The SSH signature namespace. It keeps a signature of a commit or file from being accepted for a
/// receipt, and the reverse.
const NAMESPACE: &str = "proofmark";

const LAST_LINE: &[u8] = b"-----END SSH SIGNATURE-----\n";

/// An SSH key that has made a test signature successfully.
#[derive(Debug)]
pub struct SigningKey {
    file: PathBuf,
    /// The temporary file behind `file`, when git's config holds the public key itself and not a
    /// path.
    inline_key_file: Option<NamedTempFile>,
}

impl SigningKey {
    /// Uses the key in `file`, or else the key that git signs this repository's commits with. It is
    /// a private key, or a public key whose private half is beside it or in the SSH agent.
    pub fn new(file: Option<&Path>, repository: &Repository) -> Result<Self> {
        let key = match file {
            Some(file) => Self::from_file(file),
            None => Self::from_git(repository)?,
        };
        if let Some(private) = key.private_file().filter(|it| it.starts_with(repository.root())) {
            return Err(Error::usage(
                format!("the signing key {} is in the working tree", private.display()),
                "Move it out. From there it would reach the checks, and could enter the patch.",
            ));
        }
        // Sign once now to fail early: the key may be locked, or missing from the SSH agent.
        key.sign(b"").map_err(|error| {
            let hint = "Signing needs OpenSSH 8.2 or later, and a private SSH key that only you \
                        can read or the public half of one in your SSH agent.";
            Error::usage(error.to_string(), hint)
        })?;
        Ok(key)
    }

    fn from_file(file: &Path) -> Self {
        Self { file: file.to_owned(), inline_key_file: None }
    }

    fn from_git(repository: &Repository) -> Result<Self> {
        let is_ssh = repository.setting("gpg.format")?.is_some_and(|format| format == "ssh");
        let Some(key) = repository.setting("user.signingKey")?.filter(|_| is_ssh) else {
            return Err(Error::usage(
                "git is not set to sign with an SSH key",
                "Name a key with --sign=FILE, or set git's gpg.format to ssh and its \
                 user.signingKey to your key.",
            ));
        };
        match key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(&key)) {
            Some(public) => {
                let file = temporary(public.as_bytes())?;
                Ok(Self { file: file.path().to_owned(), inline_key_file: Some(file) })
            }
            None => Ok(Self::from_file(&repository.root().join(key))),
        }
    }

    /// The path of the private key, unless only an SSH agent holds it. Anyone who can read that
    /// file can forge receipts.
    pub fn private_file(&self) -> Option<PathBuf> {
        let is_public = self.file.extension().is_some_and(|it| it == "pub");
        let private = if is_public { self.file.with_extension("") } else { self.file.clone() };
        private.canonicalize().ok().filter(|_| self.inline_key_file.is_none())
    }

    pub(super) fn sign(&self, manifest: &[u8]) -> Result<Vec<u8>> {
        keygen("sign", &[("-f", self.file.as_ref())], manifest)?.map_err(|why| {
            Error::Signing(format!("the key {} cannot sign: {why}", self.file.display()))
        })
    }
}

/// A signature that is valid for its manifest. Whether the signer is trusted is a separate
/// question, for [`Self::signer`].
#[derive(Debug)]
pub(super) struct Signature {
    file: NamedTempFile,
    manifest: Vec<u8>,
}

impl Signature {
    pub fn new(signature: &[u8], manifest: &[u8]) -> Result<Self> {
        let file = temporary(signature)?;
        // `ssh-keygen` ignores any bytes after the signature, so those are refused here.
        let is_alone = signature.split_once_str(LAST_LINE).is_some_and(|(_, rest)| rest.is_empty());
        match keygen("check-novalidate", &[("-s", file.path().as_ref())], manifest)? {
            Ok(_) if is_alone => Ok(Self { file, manifest: manifest.to_vec() }),
            _ => Err(Error::Damaged(format!("{SIGNATURE} is not a signature of {MANIFEST}"))),
        }
    }

    /// The name under which the file `allowed_signers` permits this signature's key to sign
    /// receipts.
    pub fn signer(&self, allowed_signers: &Path) -> Result<Option<String>> {
        let files = [("-f", allowed_signers.as_ref()), ("-s", self.file.path().as_ref())];
        let names = keygen("find-principals", &files, b"")?.unwrap_or_default();
        for name in names.to_str_lossy().lines() {
            // `find-principals` ignores the `namespaces` option of a line, and `verify` enforces
            // it.
            let options = [files[0], files[1], ("-I", name.as_ref())];
            if keygen("verify", &options, &self.manifest)?.is_ok() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }
}

fn temporary(content: &[u8]) -> Result<NamedTempFile> {
    let file = NamedTempFile::new().at(std::env::temp_dir())?;
    fs::write(&file, content).at(&file)?;
    Ok(file)
}

/// The standard output of `ssh-keygen`, or its error message.
type KeygenResult = std::result::Result<Vec<u8>, String>;

fn keygen(action: &str, options: &[(&str, &OsStr)], message: &[u8]) -> Result<KeygenResult> {
    let message = temporary(message)?;
    let output = Command::new("ssh-keygen")
        .args(["-q", "-Y", action, "-n", NAMESPACE])
        .args(options.iter().flat_map(|&(flag, value)| [flag.as_ref(), value]))
        .stdin(File::open(&message).at(&message)?)
        .output()
        .map_err(|error| Error::Signing(format!("ssh-keygen could not be started: {error}")))?;
    let said = output.stderr.to_str_lossy();
    let why = said.lines().filter(|line| !line.starts_with('@')).collect::<Vec<_>>().join(" ");
    Ok(if output.status.success() { Ok(output.stdout) } else { Err(why) })
}
