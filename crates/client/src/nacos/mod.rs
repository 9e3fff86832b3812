//! `nacos:` imports, with Spring Cloud Alibaba's settings.

pub(crate) mod link;

use std::collections::BTreeMap;
use std::sync::Arc;

use confluo_env::{Charset, Environment, Format, Loaded, Request, Scheme, SchemeError};
use confluo_protocol::nacos::Message;
use confluo_protocol::nacos::config::{
    ConfigBatchListenRequest, ConfigChangeNotifyRequest, ConfigQueryRequest, ListenContext,
};
use confluo_protocol::nacos::naming::DECLARED_ID;
use parking_lot::Mutex;
use serde::Deserialize;

use self::link::{DEFAULT_GROUP, Link, Settings};
use crate::Trigger;
use crate::remote::Remotes;
use crate::runtime::{self, Task};

pub(crate) struct NacosScheme {
    remotes: Arc<Remotes>,
    connected: Mutex<Option<Connected>>,
}

struct Connected {
    link: Arc<Link>,
    /// By group and data id: the md5 of what was read last, or nothing if it was absent.
    listened: Arc<Mutex<BTreeMap<(String, String), String>>>,
    _listening: Task,
}

/// What stands under `spring.cloud.nacos.config`, besides the connection.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Files {
    enabled: Option<bool>,
    file_extension: Option<String>,
    refresh_enabled: Option<bool>,
    prefix: Option<String>,
    name: Option<String>,
    shared_configs: Vec<Wanted>,
    extension_configs: Vec<Wanted>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Wanted {
    #[serde(alias = "$value")]
    data_id: String,
    group: Option<String>,
    refresh: bool,
}

impl NacosScheme {
    pub(crate) fn new(remotes: Arc<Remotes>) -> Self {
        Self { remotes, connected: Mutex::default() }
    }
}

impl Connected {
    fn new(environment: &Environment, settings: Settings, trigger: Trigger) -> Result<Self, SchemeError> {
        let pushed = trigger.clone();
        let link = Link::new(environment, "config", settings, move |pushes, push| {
            if push.kind() != ConfigChangeNotifyRequest::TYPE {
                return Ok(());
            }
            pushed.reload();
            pushes.ack::<ConfigChangeNotifyRequest>(push)
        })?;
        let listened: Arc<Mutex<BTreeMap<(String, String), String>>> = Arc::default();
        let (kept, wanted) = (link.clone(), listened.clone());
        let listening = runtime::spawn(async move {
            let listen = || async {
                let context = |((group, data_id), md5)| ListenContext {
                    data_id,
                    group,
                    tenant: kept.settings.namespace.clone(),
                    md5,
                };
                let config_listen_contexts: Vec<_> = wanted.lock().clone().into_iter().map(context).collect();
                if !config_listen_contexts.is_empty() {
                    let answer =
                        kept.call(&ConfigBatchListenRequest { listen: Some(true), config_listen_contexts }).await?;
                    answer.iter().filter(|answer| !answer.changed_configs.is_empty()).for_each(|_| trigger.reload());
                }
                Ok(())
            };
            kept.keep(listen).await;
        });
        Ok(Self { link, listened, _listening: listening })
    }

    fn read(&self, wanted: &Wanted, default_format: Format) -> Result<Option<Loaded>, SchemeError> {
        let (data_id, group) = (&wanted.data_id, wanted.group.as_deref().unwrap_or(DEFAULT_GROUP));
        let tenant = self.link.settings.namespace.clone();
        let query = ConfigQueryRequest { data_id: data_id.clone(), group: group.into(), tenant, tag: String::new() };
        let link = self.link.clone();
        let found = runtime::wait(async move { link.call(&query).await })?;
        let md5 = found.as_ref().map(|found| found.md5.clone()).unwrap_or_default();
        // Listening again with the new md5 is also how a server learns what its client has.
        if wanted.refresh
            && self.listened.lock().insert((group.into(), data_id.clone()), md5.clone()).as_ref() != Some(&md5)
        {
            self.link.stir.notify_one();
        }
        let Some(content) = found.and_then(|found| found.content) else { return Ok(None) };
        let name = format!("nacos:{group}/{data_id}");
        let format = data_id.contains('.').then(|| Format::of(data_id)).flatten().unwrap_or(default_format);
        let file = confluo_env::parse(format, content.as_bytes(), Charset::default());
        let file = file.map_err(|error| SchemeError::Invalid(error.in_file(data_id)))?;
        Ok(Some(Loaded { version: Some(md5), ..Loaded::new(name, file) }))
    }
}

impl Files {
    /// `dataId?group=G&refreshEnabled=false`.
    fn imported(&self, location: &str, group: &str) -> Result<Vec<Wanted>, SchemeError> {
        let (data_id, parameters) = location.split_once('?').unwrap_or((location, ""));
        let parameter = |name| parameters.split('&').find_map(|pair| pair.strip_prefix(name));
        if data_id.is_empty() {
            return Err(SchemeError::invalid("the import must name a data id, as in nacos:shop.yml"));
        }
        Ok(vec![Wanted {
            data_id: data_id.to_owned(),
            group: Some(parameter("group=").unwrap_or(group).to_owned()),
            refresh: parameter("refreshEnabled=").map_or(self.refresh_enabled != Some(false), |flag| flag != "false"),
        }])
    }

    /// Those of bootstrap mode, weakest first.
    fn bootstrapped(&self, environment: &Environment, group: &str) -> Result<Vec<Wanted>, SchemeError> {
        let application = environment.get("spring.application.name").map_err(SchemeError::invalid)?;
        let prefix = self.prefix.clone().or(self.name.clone()).or(application).unwrap_or_else(|| "application".into());
        let extension = self.file_extension.as_deref().unwrap_or("properties");
        let by_profile = environment.profiles().iter().map(|profile| format!("{prefix}-{profile}.{extension}"));
        let own = [prefix.clone(), format!("{prefix}.{extension}")].into_iter().chain(by_profile);
        let refresh = self.refresh_enabled != Some(false);
        let own = own.map(|data_id| Wanted { data_id, group: Some(group.to_owned()), refresh });
        Ok(self.shared_configs.iter().chain(&self.extension_configs).cloned().chain(own).collect())
    }
}

impl Scheme for NacosScheme {
    fn name(&self) -> &str {
        "nacos"
    }

    fn load(&self, request: &Request<'_>) -> Result<Vec<Loaded>, SchemeError> {
        let environment = request.environment;
        let files: Files = environment.bind("spring.cloud.nacos.config").map_err(SchemeError::invalid)?;
        if request.profiles.is_none() || files.enabled == Some(false) {
            return Ok(Vec::new());
        }
        let format = Format::of(files.file_extension.as_deref().unwrap_or("properties"));
        let format =
            format.ok_or_else(|| SchemeError::invalid("spring.cloud.nacos.config.file-extension is unknown"))?;
        let mut settings = Settings::read(environment, "config").map_err(SchemeError::invalid)?;
        settings.labels.insert(format!("app_{DECLARED_ID}"), self.remotes.instance(environment).to_owned());
        let wanted = match request.bootstrap {
            true => files.bootstrapped(environment, &settings.group)?,
            false => files.imported(request.location, &settings.group)?,
        };
        let mut slot = self.connected.lock();
        let known = slot.take().filter(|known| known.link.settings == settings);
        let connected =
            known.map_or_else(|| Connected::new(environment, settings, self.remotes.trigger.clone()), Ok)?;
        let connected = slot.insert(connected);
        let loaded = wanted.iter().rev().filter_map(|wanted| connected.read(wanted, format).transpose());
        let loaded: Vec<_> = loaded.collect::<Result<_, _>>()?;
        // The absence of an optional one is an answer: its keys go when it is deleted.
        if loaded.is_empty() && !request.optional {
            let cause = format!("`{}` does not exist; put optional: in front if it may be missing", wanted[0].data_id);
            return Err(SchemeError::Missing(cause));
        }
        Ok(loaded)
    }

    fn identity(&self, request: &Request<'_>) -> String {
        let place = Settings::read(request.environment, "config").ok().map(|it| (it.namespace, it.group));
        format!("{:?}", (request.location, place, request.environment.get("spring.application.name").ok()))
    }

    fn is_bootstrapped(&self, environment: &Environment) -> bool {
        ["config", "server-addr"].iter().any(|key| environment.origin(&format!("spring.cloud.nacos.{key}")).is_some())
    }
}
