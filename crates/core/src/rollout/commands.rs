//! What people can do to a line. Rights are the caller's to check.

use std::sync::Arc;

use confluo_sources::{Coordinates, Restoration, Source, SourceError};
use confluo_store::{StoreError, now_ms};
use serde::{Deserialize, Serialize};

use super::{Action, Line, Rollouts, Run, Unit};
use crate::audit::Actor;
use crate::configs::{ConfigError, DEFAULT_GROUP, Edit, Key, Kind, Publish, Version};
use crate::gate::Past;
use crate::views::ViewError;

/// How far back the history of a key is searched.
const HISTORY: usize = 100;

/// What a person can say about a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Go on to the next step, whatever the evidence. A blocked version starts again.
    Promote,
    /// Give it to everybody, even if it is blocked.
    Finish,
    /// Go no further.
    Pause,
    /// Go on.
    Resume,
    /// Take it back and block it.
    Abort,
}

/// What is to go back.
#[derive(Clone, Debug)]
pub enum Target {
    /// An application, on a label or the default one.
    Application(String, Option<String>),
    /// One configuration.
    Config(Key),
}

/// What a rollback did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RolledBack {
    /// Whose versions it is about.
    pub unit: Unit,
    /// The version that was left.
    pub from: Arc<str>,
    /// The version whose values are served now.
    pub to: Arc<str>,
    /// The commit or revision that puts the source right, if one was made.
    pub written: Option<String>,
    /// The files that it changes.
    pub files: Vec<String>,
}

/// Why a command was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum RolloutError {
    /// There is nothing that it applies to.
    #[error("{0}")]
    Inapplicable(String),
    /// The instances have gone back, but the source is as it was.
    #[error("it is rolled back and blocked, but the source was not changed: {0}")]
    Unwritten(String),
    /// The version cannot be had.
    #[error(transparent)]
    View(#[from] ViewError),
    /// The configuration cannot be read or written.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The decision could not be stored.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Rollouts {
    /// Carries out a command, unless `version` is given and is not the start of the one that it would be about.
    pub async fn command(
        &self,
        unit: &Unit,
        command: Command,
        version: Option<&str>,
        actor: &Actor,
    ) -> Result<(), RolloutError> {
        let carry_out = |line: &mut Line| {
            if let Some(version) = version.filter(|version| !line.offered.starts_with(version)) {
                return Err(format!("the newest version of {unit} is {}, not {version}", line.offered));
            }
            let (version, reason) = (line.offered.clone(), format!("{} has decided so", actor.user));
            let is_blocked = matches!(command, Command::Promote | Command::Finish) && line.blocked.take().is_some();
            if is_blocked {
                let (cohort, affected) = Default::default();
                line.run = Some(Run {
                    candidate: version.clone(),
                    step: 0,
                    cohort,
                    affected,
                    paused: false,
                    since_ms: now_ms(),
                });
            }
            let run = line.run.as_mut().ok_or_else(|| format!("no rollout of {unit} is under way"))?;
            run.paused = command == Command::Pause;
            match command {
                Command::Promote if is_blocked && line.policy.is_some() => {
                    line.decide(Action::Start, version, reason, actor)
                }
                Command::Promote => line.advance(reason, actor),
                Command::Finish => line.promote(reason, actor),
                Command::Pause => line.decide(Action::Pause, version, reason, actor),
                Command::Resume => line.decide(Action::Resume, version, reason, actor),
                Command::Abort => line.roll_back(line.stable.clone(), reason, actor),
            }
            Ok(())
        };
        let outcome = self.steering().edit(unit, None, carry_out);
        outcome.unwrap_or_else(|| Err(format!("{unit} has no rollout"))).map_err(RolloutError::Inapplicable)?;
        self.save().await?;
        // The gate works out whom a version affects as it is read.
        self.steering().stir();
        Ok(())
    }

    /// Returns to the version `to`, or to the one before the last change. The store gets a new revision, and so does
    /// Git if `revert` is set.
    pub async fn roll_back(
        &self,
        target: Target,
        to: Option<String>,
        revert: bool,
        actor: &Actor,
    ) -> Result<RolledBack, RolloutError> {
        self.fleet.catch_up().await;
        self.settle().await?;
        let (name, label) = match target {
            Target::Config(key) => return self.roll_back_key(key, to.as_deref(), revert, actor).await,
            Target::Application(name, label) => (name, label),
        };
        let (source, past) = self.views.past(Coordinates::new(name, "default", label), to).await?;
        let (unit, from, to) = (past.unit.clone(), past.good.clone(), Arc::<str>::from(past.target.version()));
        self.go_back(Line::new(unit.clone(), from.clone()), to.clone(), actor).await?;
        let files = if revert || self.views.is_stored() { past.paths.clone() } else { Vec::new() };
        let written = match files.is_empty() {
            true => None,
            false => Some(self.restore_files(source, past, actor).await.map_err(RolloutError::Unwritten)?),
        };
        Ok(RolledBack { unit, from, to, written, files })
    }

    async fn go_back(&self, fresh: Line, to: Arc<str>, actor: &Actor) -> Result<(), StoreError> {
        let back = |line: &mut Line| {
            line.roll_back(to, format!("{} has decided so", actor.user), actor);
            line.clone()
        };
        self.steering().edit(&fresh.unit.clone(), Some(fresh), back).iter().for_each(|line| self.show(line));
        self.save().await
    }

    async fn restore_files(&self, source: Arc<dyn Source>, past: Past, actor: &Actor) -> Result<String, String> {
        let label = past.unit.label().unwrap_or_default().to_owned();
        if self.views.is_stored() {
            let edit = |path: &String| -> Result<Edit, Box<dyn std::error::Error>> {
                let key = Key::new(&label, DEFAULT_GROUP, path)?;
                let Some(content) = past.target.read(path)? else { return Ok(Edit::Remove(key)) };
                Ok(Edit::Publish(Publish {
                    kind: Kind::from_file_name(path),
                    ..Publish::new(key, str::from_utf8(&content)?)
                }))
            };
            let edits = past.paths.iter().map(edit).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
            let revision = self.configs.write(edits, actor).await.map_err(|error| error.to_string())?;
            // The keys' own lines must not roll out what is meant to go back at once.
            self.follow_keys();
            for key in past.paths.iter().filter_map(|path| Key::new(&label, DEFAULT_GROUP, path).ok()) {
                self.steering()
                    .edit(&Unit::Config { key }, None, |line| line.promote("it is a rollback".into(), actor));
            }
            return Ok(format!("{label}@{revision}"));
        }
        let author = actor.user.clone();
        let restore = move || {
            let (Past { unit, head, target, paths, .. }, label) = (&past, &label);
            let message = &format!("Roll {} back to {}\n", unit.name(), target.version());
            source.restore(&Restoration { label, head, from: target.version(), paths, author: &author, message })
        };
        let restored = tokio::task::spawn_blocking(restore).await.map_err(|error| error.to_string())?;
        restored.map_err(|error: SourceError| error.to_string())
    }

    async fn roll_back_key(
        &self,
        key: Key,
        to: Option<&str>,
        revert: bool,
        actor: &Actor,
    ) -> Result<RolledBack, RolloutError> {
        let (unit, is_mounted) = (Unit::Config { key: key.clone() }, self.configs.is_mounted(&key));
        let refuse = |cause: &str| RolloutError::Inapplicable(format!("{key}: {cause}"));
        if revert && is_mounted {
            return Err(refuse("--revert takes an application; revert a mounted file with Git"));
        }
        let formal = self.configs.get(&key)?.and_then(|config| config.formal().cloned());
        let formal = formal.ok_or_else(|| refuse("there is no such configuration"))?;
        let line = self.steering().line(&unit);
        // Newest first, each with the revision that wrote it.
        let mut earlier: Vec<(Arc<Version>, Option<u64>)> = Vec::new();
        if let Some(line) = &line {
            let contents = self.keys.lock().contents.get(&key).cloned().unwrap_or_default();
            let versions = line.run.is_some().then_some(&line.stable).into_iter().chain(&line.earlier);
            earlier.extend(versions.filter_map(|version| Some((contents.get(version)?.clone(), None))));
        }
        if !is_mounted && (to.is_some() || earlier.is_empty()) {
            let events = self.configs.history(&key, 0, HISTORY).await?.items;
            earlier.extend(
                events.into_iter().filter_map(|it| Some((it.after.filter(|it| it.gray.is_none())?, Some(it.revision)))),
            );
        }
        let is_wanted = |(version, revision): &(Arc<Version>, Option<u64>)| match to {
            Some(to) => {
                revision.is_some_and(|it| to.parse() == Ok(it)) || to.len() >= 7 && version.md5.as_str().starts_with(to)
            }
            None => version.md5 != formal.md5,
        };
        let cause = "no such earlier version is kept; a mounted file has them only under a rollout policy";
        let (target, _) = earlier.into_iter().find(is_wanted).ok_or_else(|| refuse(cause))?;
        let (from, to) = (Arc::<str>::from(formal.md5.as_str()), Arc::<str>::from(target.md5.as_str()));
        if let Some(line) = line {
            self.keys.lock().contents.entry(key.clone()).or_default().insert(to.clone(), target.clone());
            self.go_back(line, to.clone(), actor).await?;
        }
        if is_mounted {
            return Ok(RolledBack { unit, from, to, written: None, files: Vec::new() });
        }
        let (kind, data_key) = (target.kind, target.data_key.to_string());
        let publish = Publish { kind, data_key, keep_malformed: true, ..Publish::new(key.clone(), target.text()) };
        let revision = self.configs.publish(publish, actor).await?;
        Ok(RolledBack { unit, from, to, written: Some(revision.to_string()), files: vec![key.data_id().to_owned()] })
    }
}
