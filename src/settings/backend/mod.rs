//! Which back ends Spring clients are served from.

mod kind;
mod mounts;
#[cfg(feature = "services")]
mod services;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use confluo_env::{Charset, Environment};
use confluo_sources::{Backend, CompositeBackend, GitBackend, GitSettings, NativeBackend, NativeSettings};
use confluo_sources::{SubversionBackend, SubversionSettings};
use serde::Deserialize;

pub(crate) use self::kind::BackendKind;
use super::{CONFIG_SERVER, Private, SettingsError};

pub(crate) struct BackendSettings {
    pub(crate) kind: BackendKind,
    /// Strongest first. The built-in store has none.
    members: Vec<Member>,
    fail_on_error: bool,
    /// Settings that were accepted and mean nothing here.
    pub(super) ignored: Vec<String>,
    /// The files with credentials that the settings name.
    pub(super) secret_files: Vec<PathBuf>,
    /// The prefixes of Boot's settings that the members connect with.
    pub(super) connections: Vec<&'static str>,
}

/// What a member is opened with.
struct Site<'a> {
    /// Its own part of the data directory.
    folder: PathBuf,
    private: &'a Private,
    #[cfg_attr(not(feature = "services"), expect(dead_code))]
    key: [u8; 16],
}

type Opener = Box<dyn Fn(&Site<'_>) -> Result<Arc<dyn Backend>, confluo_sources::SettingsError> + Send + Sync>;

struct Member {
    prefix: String,
    order: i32,
    /// What its part of the data directory is called.
    folder: PathBuf,
    open: Opener,
}

/// Reads the settings of one member.
struct Reading<'a> {
    environment: &'a Environment,
    prefix: &'a str,
    #[cfg_attr(not(feature = "services"), expect(dead_code))]
    charset: Charset,
    ignored: Vec<String>,
    secret_files: Vec<PathBuf>,
    connections: Vec<&'static str>,
}

#[derive(Deserialize)]
struct Listed {
    r#type: String,
}

impl BackendSettings {
    /// `named` is the back end that the command line names, if it names one.
    pub(super) fn read(
        environment: &Environment,
        named: Option<BackendKind>,
        charset: Charset,
    ) -> Result<Self, SettingsError> {
        let fail_on_error: Option<bool> = environment.bind(&format!("{CONFIG_SERVER}.fail-on-composite-error"))?;
        let (kind, fail_on_error) = (BackendKind::Store, fail_on_error.unwrap_or(true));
        let mut all = Self {
            kind,
            members: Vec::new(),
            fail_on_error,
            ignored: Vec::new(),
            secret_files: Vec::new(),
            connections: Vec::new(),
        };
        let active = named.map_or_else(|| active(environment), |kind| Ok(vec![kind]))?;
        for kind in BackendKind::ALL {
            // One that is not in use is read too, as a file may hold the settings for several deployments.
            all.add(environment, kind, (kind.prefix(), None), active.contains(&kind), charset)?;
        }
        let listed: Vec<Listed> = environment.bind(&format!("{CONFIG_SERVER}.composite"))?;
        for (index, Listed { r#type }) in listed.iter().enumerate() {
            let prefix = format!("{CONFIG_SERVER}.composite[{index}]");
            let unknown = || SettingsError::invalid(format!("{prefix}.type"), format!("there is no back end `{type}`"));
            let kind = BackendKind::of_type(r#type).ok_or_else(unknown)?;
            all.add(environment, kind, (prefix, Some(index)), active.contains(&BackendKind::Composite), charset)?;
        }
        if active.contains(&BackendKind::Composite) && listed.is_empty() {
            return Err(SettingsError::invalid(
                format!("{CONFIG_SERVER}.composite"),
                "the profile is active, and the list is empty",
            ));
        }
        all.members.sort_by_key(|member| member.order);
        if all.members.len() > 1 {
            all.kind = BackendKind::Composite;
        }
        Ok(all)
    }

    fn add(
        &mut self,
        environment: &Environment,
        kind: BackendKind,
        (prefix, index): (String, Option<usize>),
        is_used: bool,
        charset: Charset,
    ) -> Result<(), SettingsError> {
        let mut reading = Reading {
            environment,
            prefix: &prefix,
            charset,
            ignored: Vec::new(),
            secret_files: Vec::new(),
            connections: Vec::new(),
        };
        let (open, order) = (reading.opener(kind, is_used)?, reading.bind::<Option<i32>>(".order")?);
        self.secret_files.extend(reading.secret_files);
        let Some(open) = open.filter(|_| is_used) else { return Ok(()) };
        self.connections.extend(reading.connections);
        self.ignored.extend(reading.ignored.iter().map(|key| format!("{prefix}.{key}")));
        let folder = index.map_or_else(PathBuf::new, |index| Path::new("composite").join(index.to_string()));
        let order = order.unwrap_or(kind.default_order());
        self.members.push(Member { prefix, order, folder, open });
        self.kind = kind;
        Ok(())
    }

    /// `None` stands for the built-in store. `key` keys the versions of secrets.
    pub(crate) fn open(
        &self,
        data_dir: &Path,
        private: &Private,
        key: [u8; 16],
    ) -> Result<Option<Arc<dyn Backend>>, SettingsError> {
        let open = |Member { prefix, folder, open, .. }: &Member| {
            open(&Site { folder: data_dir.join(folder), private, key }).map_err(invalid(prefix))
        };
        let mut members = self.members.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        Ok(if members.len() > 1 {
            Some(Arc::new(CompositeBackend::new(members, self.fail_on_error)))
        } else {
            members.pop()
        })
    }
}

/// The back ends that the profiles name. With none, it is Git if that has settings, or else the built-in store.
fn active(environment: &Environment) -> Result<Vec<BackendKind>, SettingsError> {
    let all = || BackendKind::ALL.into_iter().chain([BackendKind::Composite]);
    let active: Vec<_> = all().filter(|kind| environment.profiles().iter().any(|it| it == kind.profile())).collect();
    match all().find(|kind| environment.origin(&kind.prefix()).is_some()) {
        _ if !active.is_empty() => Ok(active),
        Some(BackendKind::Git) => Ok(vec![BackendKind::Git]),
        // Serving the empty store instead would give every client an empty answer.
        Some(kind) => {
            let cause = format!("{} is set, but `{}` is not active", kind.prefix(), kind.profile());
            Err(SettingsError::invalid("spring.profiles.active", cause))
        }
        None => Ok(active),
    }
}

impl Reading<'_> {
    /// Binds what is beneath the member's prefix and `rest`.
    fn bind<T: serde::de::DeserializeOwned>(&self, rest: &str) -> Result<T, SettingsError> {
        Ok(self.environment.bind(&format!("{}{rest}", self.prefix))?)
    }

    fn opener(&mut self, kind: BackendKind, is_used: bool) -> Result<Option<Opener>, SettingsError> {
        Ok(Some(match kind {
            BackendKind::Git => {
                let settings: GitSettings = self.bind("")?;
                self.ignored = settings.ignored();
                Box::new(move |site| {
                    Ok(Arc::new(GitBackend::new(&settings, &site.folder.join("git"), &site.private.secrets)?))
                })
            }
            BackendKind::Native => {
                let settings: NativeSettings = self.bind("")?;
                self.ignored = settings.ignored();
                Box::new(move |site| {
                    let copied =
                        NativeBackend::new(&settings, &site.private.files)?.copied_to(&site.folder.join("copies"));
                    let unwritable = |error: std::io::Error| confluo_sources::SettingsError {
                        key: "confluo.data-dir".into(),
                        cause: error.to_string(),
                    };
                    Ok(Arc::new(copied.map_err(unwritable)?))
                })
            }
            BackendKind::Subversion => {
                let settings: SubversionSettings = self.bind("")?;
                Box::new(move |site| Ok(Arc::new(SubversionBackend::new(&settings, &site.folder.join("svn"))?)))
            }
            _ if !is_used && self.environment.origin(self.prefix).is_none() => return Ok(None),
            #[cfg(feature = "services")]
            service => return self.service(service),
            #[cfg(not(feature = "services"))]
            _ => return Err(SettingsError::invalid(self.prefix, "this build lacks the feature `services`")),
        }))
    }
}

/// Puts a back end's prefix before the key of its error, unless the key is whole.
fn invalid(prefix: &str) -> impl Fn(confluo_sources::SettingsError) -> SettingsError {
    move |confluo_sources::SettingsError { key, cause }| {
        let is_whole = key.starts_with("spring.") || key.starts_with("confluo.");
        SettingsError::invalid(if is_whole { key } else { format!("{prefix}.{key}") }, cause)
    }
}
