//! The schemes' last good answers: always in memory, and on disk if `confluo.client.last-good` names a file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, mem};

use confluo_env::{Document, Environment, Loaded, Position, Property, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const SETTING: &str = "confluo.client.last-good";
const FORMAT: u32 = 1;

type Answers = BTreeMap<String, Vec<Loaded>>;

pub(crate) struct Memory {
    directory: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those of the load that is under way.
    noted: Answers,
    kept: Answers,
    /// The file and what it held before the last write, if anything.
    replaced: Option<(PathBuf, Option<Vec<u8>>)>,
}

impl Memory {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory, state: Mutex::default() }
    }

    pub(crate) fn begin(&self) {
        self.state.lock().noted.clear();
    }

    pub(crate) fn note(&self, key: String, loaded: Vec<Loaded>) {
        self.state.lock().noted.insert(key, loaded);
    }

    pub(crate) fn has_values(&self, prefix: &str) -> bool {
        self.state.lock().kept.iter().any(|(key, loaded)| key.starts_with(prefix) && !loaded.is_empty())
    }

    pub(crate) fn recall(&self, key: &str, environment: &Environment) -> Option<Vec<Loaded>> {
        let kept = self.state.lock().kept.get(key).cloned();
        kept.or_else(|| {
            let file = self.file(environment)?;
            let unusable = |error: &io::Error| tracing::warn!(file = %file.display(), %error, "no last good copy");
            let found = read(&file).inspect_err(unusable).ok()?.remove(key)?;
            tracing::warn!(file = %file.display(), "the last good copy stands in");
            Some(found.into_iter().map(Loaded::from).collect())
        })
    }

    /// The load has passed, so its answers are the good ones.
    pub(crate) fn keep(&self, environment: &Environment) {
        let mut state = self.state.lock();
        state.kept = mem::take(&mut state.noted);
        // With no values, an optional server was down, and the copy from before is still the best there is.
        let has_values = state.kept.values().any(|loaded| !loaded.is_empty());
        let Some(file) = has_values.then(|| self.file(environment)).flatten() else { return };
        let answers = state.kept.iter().map(|(key, loaded)| (key.clone(), loaded.iter().map(Stored::from).collect()));
        let bytes = serde_json::to_vec(&Copy { format: FORMAT, answers: answers.collect() }).unwrap_or_default();
        let before = fs::read(&file).ok();
        if before.as_ref() != Some(&bytes) {
            save(&file, Some(&bytes));
            state.replaced = Some((file, before));
        }
    }

    /// What was kept has turned out not to fit the application.
    pub(crate) fn retract(&self) {
        if let Some((file, before)) = self.state.lock().replaced.take() {
            save(&file, before.as_deref());
        }
    }

    fn file(&self, environment: &Environment) -> Option<PathBuf> {
        let path = environment.get(SETTING).ok()?.filter(|path| !path.is_empty())?;
        // A server must not choose where its client writes.
        (environment.origin(SETTING)?.kind != confluo_env::SourceKind::Remote).then(|| self.directory.join(path))
    }
}

/// A full disk must not stop a reload, so a failure is only logged.
fn save(file: &Path, bytes: Option<&[u8]>) {
    let write = |bytes| -> io::Result<()> {
        let folder = Path::new(".").join(file.parent().unwrap_or(Path::new("")));
        fs::create_dir_all(&folder)?;
        // It is created with mode 0600.
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(file)?;
        Ok(())
    };
    if let Err(error) = bytes.map_or_else(|| fs::remove_file(file), write) {
        tracing::warn!(file = %file.display(), %error, "the last good copy could not be written");
    }
}

fn read(file: &Path) -> io::Result<BTreeMap<String, Vec<Stored>>> {
    // The parser's own message could quote a value.
    let copy = serde_json::from_slice::<Copy>(&fs::read(file)?).ok().filter(|copy| copy.format == FORMAT);
    copy.map(|copy| copy.answers).ok_or_else(|| io::Error::other(format!("it is damaged, or not of format {FORMAT}")))
}

#[derive(Serialize, Deserialize)]
struct Copy {
    format: u32,
    answers: BTreeMap<String, Vec<Stored>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    name: String,
    version: Option<String>,
    for_profile: bool,
    documents: Vec<Vec<Key>>,
}

#[derive(Serialize, Deserialize)]
struct Key {
    key: String,
    value: Scalar,
    written: Option<Box<str>>,
    position: Option<(u32, u32)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scalar {
    Text(String),
    Bool(bool),
    Int(i64),
    BigInt(Box<str>),
    /// As bits, since JSON has no infinity.
    Float(u64),
}

impl From<&Loaded> for Stored {
    fn from(Loaded { name, file, version, for_profile }: &Loaded) -> Self {
        let key = |(key, property): (&str, &Property)| Key {
            key: key.to_owned(),
            value: match property.value.clone() {
                Value::Text(text) => Scalar::Text(text.into()),
                Value::Bool(flag) => Scalar::Bool(flag),
                Value::Int(number) => Scalar::Int(number),
                Value::BigInt(digits) => Scalar::BigInt(digits),
                nested @ Value::Json(_) => Scalar::Text(nested.to_string()),
                Value::Float(number) => Scalar::Float(number.to_bits()),
            },
            written: property.written.clone(),
            position: property.position.map(|position| (position.line, position.column)),
        };
        let documents = file.documents().iter().map(|document| document.iter().map(key).collect()).collect();
        Self { name: name.clone(), version: version.clone(), for_profile: *for_profile, documents }
    }
}

impl From<Stored> for Loaded {
    fn from(Stored { name, version, for_profile, documents }: Stored) -> Self {
        let property = |Key { key, value, written, position }| {
            let value = match value {
                Scalar::Text(text) => text.into(),
                Scalar::Bool(flag) => Value::Bool(flag),
                Scalar::Int(number) => Value::Int(number),
                Scalar::BigInt(digits) => Value::BigInt(digits),
                Scalar::Float(bits) => Value::Float(f64::from_bits(bits)),
            };
            (key, Property { value, written, position: position.map(|(line, column)| Position { line, column }) })
        };
        let documents: Vec<Document> = documents.into_iter().map(|it| it.into_iter().map(property).collect()).collect();
        Self { name, file: Arc::new(documents.into()), version, for_profile }
    }
}
