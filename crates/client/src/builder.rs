//! Says where configuration comes from.

use std::path::PathBuf;
use std::sync::Arc;

use confluo_env::{Charset, Environment, Inputs, Rank, Scheme, Source};

use crate::background::{self, Trigger, Triggered};
use crate::reload::Loader;
use crate::remote::Remotes;
use crate::{Config, Error};

/// Says where configuration comes from. With no calls, that is where Spring Boot looks.
#[must_use]
pub struct Builder {
    inputs: Inputs,
    arguments: Option<Vec<String>>,
    variables: Option<Vec<(String, String)>>,
    required: Vec<String>,
    trigger: Trigger,
    triggered: Triggered,
    #[cfg(all(feature = "config-server", feature = "discovery"))]
    discovery: Option<Arc<dyn crate::discovery::Discovery>>,
}

impl Config {
    /// Starts with the process's arguments, variables and working directory.
    pub fn builder() -> Builder {
        let (trigger, triggered) = background::channel();
        Builder {
            inputs: Inputs::default(),
            arguments: None,
            variables: None,
            required: Vec::new(),
            trigger,
            triggered,
            #[cfg(all(feature = "config-server", feature = "discovery"))]
            discovery: None,
        }
    }

    /// `Config::builder().load()`.
    pub fn load() -> Result<Self, Error> {
        Self::builder().load()
    }
}

impl Builder {
    /// Takes these `--key=value` arguments in place of the process's.
    pub fn arguments(self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { arguments: Some(arguments.into_iter().map(Into::into).collect()), ..self }
    }

    /// Takes these variables in place of the process's.
    pub fn variables(self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { variables: Some(variables.collect()), ..self }
    }

    /// Looks for files here and not in the working directory.
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.inputs.directory = directory.into();
        self
    }

    /// Reads files that have no byte order mark in this encoding and not as UTF-8.
    pub fn charset(mut self, charset: Charset) -> Self {
        self.inputs.charset = charset;
        self
    }

    /// A value for a key that nothing else sets. It can choose files too, as `spring.config.name` does.
    pub fn default(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.inputs.defaults.push((key.into(), value.to_string()));
        self
    }

    /// A file for `classpath:`, such as `("application.yml", include_bytes!("application.yml"))`.
    pub fn resource(mut self, path: &str, bytes: &'static [u8]) -> Self {
        self.inputs.resources.insert(path, bytes);
        self
    }

    /// Adds a source, which keeps its rank through reloads.
    pub fn source(mut self, rank: Rank, source: Source) -> Self {
        self.inputs.sources.push((rank, source));
        self
    }

    /// Adds a kind of location. It can ask for reloads through a [`Self::trigger`].
    pub fn scheme(mut self, scheme: impl Scheme + 'static) -> Self {
        self.inputs.schemes.push(Arc::new(scheme));
        self
    }

    /// Refuses a configuration that lacks any of these keys, at the start and at each reload.
    pub fn require(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.required.extend(keys.into_iter().map(Into::into));
        self
    }

    /// Reads `bootstrap.*` and asks the servers that it names, as `spring.cloud.bootstrap.enabled` does.
    pub fn bootstrap(self) -> Self {
        self.default("spring.cloud.bootstrap.enabled", true)
    }

    /// Finds the config server here when `spring.cloud.config.discovery.enabled` is set.
    #[cfg(all(feature = "config-server", feature = "discovery"))]
    pub fn discovery(self, discovery: impl crate::discovery::Discovery) -> Self {
        Self { discovery: Some(Arc::new(discovery)), ..self }
    }

    /// A handle that asks the configuration, once it is loaded, to reload.
    pub fn trigger(&self) -> Trigger {
        self.trigger.clone()
    }

    /// Reads all sources, and from then on follows their changes. It blocks, also while it waits for a server.
    pub fn load(self) -> Result<Config, Error> {
        let (loader, triggered) = self.loader();
        Config::start(loader, triggered)
    }

    /// Reads all sources once, for a program that never reloads.
    pub fn environment(self) -> Result<Environment, Error> {
        let (mut loader, _) = self.loader();
        let environment = loader.load(crate::remote::Occasion::Start)?;
        loader.remotes.memory.keep(&environment);
        Ok(environment)
    }

    fn loader(self) -> (Loader, Triggered) {
        let text = |text: std::ffi::OsString| text.into_string().ok();
        let variable = |(name, value)| text(name).zip(text(value));
        let mut inputs = Inputs {
            arguments: self.arguments.unwrap_or_else(|| std::env::args_os().skip(1).filter_map(text).collect()),
            variables: self.variables.unwrap_or_else(|| std::env::vars_os().filter_map(variable).collect()),
            ..self.inputs
        };
        let remotes = Arc::new(Remotes::new(self.trigger, &inputs));
        let built_in: [Arc<dyn Scheme>; _] = [
            #[cfg(feature = "config-server")]
            Arc::new(crate::config_server::ConfigServer::new(
                remotes.clone(),
                #[cfg(feature = "discovery")]
                self.discovery,
            )),
            #[cfg(feature = "nacos")]
            Arc::new(crate::nacos::NacosScheme::new(remotes.clone())),
        ];
        inputs.schemes = built_in.into_iter().chain(inputs.schemes).map(|scheme| remotes.guard(scheme)).collect();
        (Loader::new(inputs, self.required, remotes), self.triggered)
    }
}
