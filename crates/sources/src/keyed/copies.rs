//! The recent versions of one source on disk, for a restart while the service is down or a version is held back.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::snapshot::Holdings;
use super::{Address, Fault, Found};

/// A stored format: every later release must read it.
#[derive(Default, Serialize, Deserialize)]
struct Copy {
    /// In Base64, by digest.
    contents: BTreeMap<String, String>,
    /// Newest first.
    versions: Vec<Vec<(Address, Held)>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Held {
    Nothing,
    Denied(String),
    Content { digest: String, version: Option<String> },
}

pub(super) fn save<'a>(path: &Path, versions: impl Iterator<Item = &'a Holdings>) -> io::Result<()> {
    let mut copy = Copy::default();
    for holdings in versions {
        let held = holdings.iter().map(|(address, outcome)| {
            let held = match outcome {
                Ok(None) => Held::Nothing,
                Err(Fault::Denied(cause)) => Held::Denied(cause.clone()),
                Err(other) => Held::Denied(other.to_string()),
                Ok(Some(found)) => {
                    let digest = hex::encode(found.id.0);
                    copy.contents.entry(digest.clone()).or_insert_with(|| BASE64_STANDARD.encode(&found.bytes));
                    Held::Content { digest, version: found.version.clone() }
                }
            };
            (address.clone(), held)
        });
        copy.versions.push(held.collect());
    }
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(&copy)?)?;
    file.as_file().sync_data()?;
    Ok(file.persist(path).map(drop)?)
}

pub(super) fn open(path: &Path) -> io::Result<Vec<Holdings>> {
    let copy: Copy = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        bytes => serde_json::from_slice(&bytes?)?,
    };
    let outcome = |held| match held {
        Held::Nothing => Ok(Ok(None)),
        Held::Denied(cause) => Ok(Err(Fault::Denied(cause))),
        Held::Content { digest, version } => {
            let bytes = copy.contents.get(&digest).and_then(|text| BASE64_STANDARD.decode(text).ok());
            let found = bytes.map(Found::new).filter(|found| hex::encode(found.id.0) == digest);
            let found = found.ok_or_else(|| io::Error::other("a content does not match its digest"))?;
            Ok::<_, io::Error>(Ok(Some(Arc::new(Found { version, ..found }))))
        }
    };
    let holdings = |held: Vec<_>| held.into_iter().map(|(address, held)| Ok((address, outcome(held)?))).collect();
    copy.versions.into_iter().map(holdings).collect()
}
