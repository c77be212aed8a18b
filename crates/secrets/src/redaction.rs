//! Replaces each secret with a marker, and a marker with its secret where a file must keep it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

use crate::{known, token_formats};

const OPENING: &str = "[redacted ";

/// Every marker that this process has issued, with the SHA-256 digest of its secret.
static ISSUED: Mutex<BTreeMap<String, [u8; 32]>> = Mutex::new(BTreeMap::new());

/// One secret in a text: its byte range, and the marker that replaces it.
pub(crate) struct SecretMatch {
    pub range: Range<usize>,
    pub marker: String,
}

/// `text` with a marker such as `[redacted GITHUB_TOKEN]` in the place of each secret.
pub fn redact(text: &str) -> Cow<'_, str> {
    match &find(text.as_bytes())[..] {
        [] => text.into(),
        found => {
            let redacted = replaced(text.as_bytes(), 0..text.len(), found);
            String::from_utf8_lossy(&redacted).into_owned().into()
        }
    }
}

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(redacted) = redact(text) {
        *text = redacted;
    }
}

/// Finds the secrets in `text`, in order. Overlapping secrets are joined into one.
pub(crate) fn find(text: &[u8]) -> Vec<SecretMatch> {
    let by_format =
        token_formats::find(text).into_iter().map(|(range, kind)| (range, format!("as {kind}")));
    let mut all: Vec<_> = known::find(text).into_iter().chain(by_format).collect();
    all.sort_by_key(|(range, _)| range.start);
    all.dedup_by(|(later, _), (earlier, _)| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    let found = |(range, name): (Range<usize>, String)| SecretMatch {
        marker: marker(&name, &text[range.clone()]),
        range,
    };
    all.into_iter().map(found).collect()
}

/// The marker for `secret`. Different secrets with the same name get numbered markers.
fn marker(name: &str, secret: &[u8]) -> String {
    const MAX_NUMBERS: usize = 1000;
    let digest: [u8; 32] = Sha256::digest(secret).into();
    let mut issued = ISSUED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut markers = (1..=MAX_NUMBERS).map(|number| match number {
        1 => format!("{OPENING}{name}]"),
        _ => format!("{OPENING}{name} {number}]"),
    });
    let free = markers.find(|it| *issued.entry(it.clone()).or_insert(digest) == digest);
    free.unwrap_or_else(|| format!("{OPENING}{name} and more]"))
}

/// The range `part` of `text`, with each secret that overlaps it replaced by its marker.
pub(crate) fn replaced(text: &[u8], part: Range<usize>, found: &[SecretMatch]) -> Vec<u8> {
    let (mut redacted, mut done) = (Vec::with_capacity(part.len()), part.start);
    let overlapping =
        found.iter().filter(|it| it.range.end > part.start && it.range.start < part.end);
    for SecretMatch { range, marker } in overlapping {
        redacted.extend(&text[done..range.start.max(done)]);
        redacted.extend(marker.bytes());
        done = range.end.min(part.end);
    }
    redacted.extend(&text[done..part.end]);
    redacted
}

/// Maps the markers in the redacted form of one file back to that file's secrets.
pub struct RedactionMarkers<'a> {
    file: &'a str,
    found: Vec<SecretMatch>,
}

impl<'a> RedactionMarkers<'a> {
    pub fn of(file: &'a str) -> Self {
        Self { file, found: find(file.as_bytes()) }
    }

    /// `text` with the file's secrets back in it. The error is a marker for a secret that the
    /// file does not hold.
    pub fn restore(&self, text: &str) -> Result<String, String> {
        let mut text = text.to_owned();
        if !text.contains(OPENING) {
            return Ok(text);
        }
        for SecretMatch { range, marker } in &self.found {
            let secret = &self.file[range.clone()];
            let is_ambiguous = self
                .found
                .iter()
                .any(|it| it.marker == *marker && self.file[it.range.clone()] != *secret);
            if is_ambiguous && text.contains(marker) {
                return Err(marker.clone());
            }
            text = text.replace(marker, secret);
        }
        let issued = ISSUED.lock().unwrap_or_else(PoisonError::into_inner);
        let foreign = issued.keys().find(|it| text.contains(*it) && !self.file.contains(*it));
        foreign.cloned().map_or(Ok(text), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn_variable;

    #[test]
    fn secrets_go_and_ordinary_values_stay() {
        for (name, value) in [
            ("SHOP_TOKEN", "quartz-7-lantern"),
            ("DB_PASSWORD", "postgres"),
            ("USE_AUTH", "true"),
            ("AUTH_SERVER", "localhost"),
            ("AUTH_USER_MODEL", "accounts.User"),
            ("A_PASSWORD", "123456"),
            ("B_PASSWORD", "Password"),
            ("SECRET_KEY", "secret_key"),
            ("TOKEN_ISSUER", "example.com"),
            ("MSSQL", "Server=db;Password=Blue-Kettle-77;"),
            ("CACHE_KEY", "build-main"),
            ("QUEUE_URL", "amqp://me:tin\"kettle@queue"),
        ] {
            learn_variable(name, value);
        }
        let random = "a1B2c3D4e5F6".repeat(3);
        for (text, secret) in [
            ("x=quartz-7-lantern;".into(), Some("quartz-7-lantern")),
            ("DB_PASSWORD=postgres".into(), Some("postgres")),
            ("db://me:postgres@db".into(), Some("postgres")),
            (r#"{"a": "tin\"kettle"}"#.into(), Some("kettle")),
            (format!("ghp_{random}"), Some(&*random)),
            (format!("sk-ant-api03-{random}-tail_end"), Some("tail_end")),
            (format!("Authorization: Bearer {random}"), Some(&random)),
            ("https://me:Zq8fLm2pXw9@host/".into(), Some("Zq8fLm2pXw9")),
            (
                format!("-----BEGIN PRIVATE KEY-----\n{random}{random}\nLastLine99==\n-----END"),
                Some("LastLine"),
            ),
            (format!(r"-----BEGIN RSA PRIVATE KEY-----\n{random}{random}\n"), Some(&random)),
            ("login failed for Blue-Kettle-77".into(), Some("Kettle")),
            ("class PasswordForm: secret_key = '0123456789'".into(), None),
            ("from accounts.User at example.com".into(), None),
            ("postgres is true on localhost, with build-main".into(), None),
            ("http://user:password123@host http://a:{password}@host".into(), None),
            ("pip install sk-learn-and-some-other-long-name".into(), None),
            (format!("OPENAI_API_KEY=sk-{}", "x".repeat(24)), None),
            (format!("checksum = \"{random}\""), None),
            ("HEADER = '-----BEGIN PRIVATE KEY-----'\nimport something".into(), None),
        ] {
            let redacted = redact(&text);
            match secret {
                Some(secret) => assert!(!redacted.contains(secret), "{redacted}"),
                None => assert_eq!(redacted, text),
            }
            assert_eq!(redacted.lines().count(), text.lines().count());
            assert_eq!(redact(&redacted), redacted);
            assert_eq!(RedactionMarkers::of(&text).restore(&redacted).as_ref(), Ok(&text));
        }
    }

    #[test]
    fn a_marker_from_another_file_is_not_restored() {
        let file = format!("glpat-{}", "a1".repeat(12));
        let marker = redact(&file).into_owned();

        assert_eq!(RedactionMarkers::of("other").restore(&marker), Err(marker));
    }
}
