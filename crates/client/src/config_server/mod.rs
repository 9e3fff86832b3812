//! `configserver:` imports, from Confluo or Spring Cloud Config Server.
//!
//! A load asks for the profile `default` to learn the profiles, and then for those. Only the second answer supplies
//! values, so a load cannot be torn between two versions as it can in Java.

mod answer;
mod servers;
mod settings;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use confluo_env::{Environment, Loaded, Request, Scheme, SchemeError};
use confluo_protocol::watch::{Hello, View};
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;

use self::servers::{Answer, Servers};
use self::settings::Settings;
use self::watch::Watch;
use crate::remote::{Occasion, Remotes};
use crate::{net, runtime};

pub(crate) struct ConfigServer {
    remotes: Arc<Remotes>,
    /// By location.
    imports: Arc<Mutex<HashMap<String, Import>>>,
    #[cfg(feature = "discovery")]
    discovery: Mutex<Option<Arc<dyn crate::discovery::Discovery>>>,
}

struct Import {
    servers: Servers,
    http: reqwest::Client,
    /// What was asked before the profiles were known, and the outcome.
    first: Option<(Vec<View>, Result<Answer, SchemeError>)>,
    /// Whether `first` is from this load, and so is as good as a new request.
    is_first_fresh: bool,
    watch: Option<Watch>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Own {
    watch: Option<bool>,
    labels: BTreeMap<String, String>,
}

impl ConfigServer {
    pub(crate) fn new(
        remotes: Arc<Remotes>,
        #[cfg(feature = "discovery")] discovery: Option<Arc<dyn crate::discovery::Discovery>>,
    ) -> Self {
        let imports: Arc<Mutex<HashMap<String, Import>>> = Arc::default();
        let observed = Arc::downgrade(&imports);
        remotes.observe(move |verdict| {
            let Some(imports) = observed.upgrade() else { return };
            imports.lock().values().flat_map(|import| &import.watch).for_each(|watch| watch.settle(verdict));
        });
        Self {
            remotes,
            imports,
            #[cfg(feature = "discovery")]
            discovery: Mutex::new(discovery),
        }
    }

    fn attempt(&self, request: &Request<'_>, settings: &Settings) -> Result<Vec<Loaded>, SchemeError> {
        let urls = if settings.discovery.enabled { self.discover(request, settings)? } else { settings.urls()? };
        let servers = Servers::new(urls, settings)?;
        let mut imports = self.imports.lock();
        let known = imports.remove(request.location).filter(|import| import.servers == servers);
        let import = known.map_or_else(|| Import::new(servers, settings), Ok)?;
        let import = imports.entry(request.location.to_owned()).or_insert(import);

        let profiles = request.profiles.map_or_else(|| "default".to_owned(), |profiles| profiles.join(","));
        let (name, profiles) = (settings.name().to_owned(), settings.profile.clone().unwrap_or(profiles));
        let view = |label| View { name: name.clone(), profiles: profiles.clone(), label };
        let views: Vec<_> = settings.labels().into_iter().map(view).collect();
        let is_pushed = self.remotes.occasion() == Occasion::Change;
        if request.profiles.is_none() {
            return import.first(views, is_pushed);
        }
        import.watch.take_if(|watch| !views.contains(watch.view()));
        if let Some(pushed) = import.watch.as_ref().and_then(|watch| watch.take(!is_pushed)) {
            return Ok(pushed);
        }
        let answer = import.second(views)?;
        let own: Own = request.environment.bind("confluo.client").map_err(SchemeError::invalid)?;
        import.watch.take_if(|watch| *watch.view() != answer.view);
        if answer.can_watch && own.watch != Some(false) && import.watch.is_none() {
            let instance = self.remotes.instance(request.environment).to_owned();
            let hello = Hello { instance, views: vec![answer.view], labels: own.labels, reports: Vec::new() };
            let trigger = self.remotes.trigger.clone();
            import.watch = Some(Watch::start(import.servers.clone(), import.http.clone(), hello, trigger));
        }
        Ok(answer.sources)
    }

    #[cfg(feature = "discovery")]
    fn discover(&self, request: &Request<'_>, settings: &Settings) -> Result<Vec<Url>, SchemeError> {
        let mut known = self.discovery.lock();
        let configured = || crate::discovery::configured(request.environment).map(|it| Arc::new(it) as _);
        let discovery = known.clone().map_or_else(configured, Ok).map_err(SchemeError::invalid)?;
        *known = Some(discovery.clone());
        let service = settings.discovery.service_id.clone().unwrap_or_else(|| "configserver".to_owned());
        let found = runtime::wait(async move { discovery.instances(&service).await });
        let found = found.map_err(|error| SchemeError::Unavailable(error.to_string()))?;
        let url = |instance: &crate::discovery::Instance| {
            let note = |name| instance.metadata.get(name).map(String::as_str);
            let mut url = Url::parse(&instance.url()).ok()?.join(note("configPath").unwrap_or_default()).ok()?;
            if let Some(password) = note("password") {
                url.set_username(note("user").unwrap_or("user")).and(url.set_password(Some(password))).ok()?;
            }
            Some(url)
        };
        Ok(found.iter().filter(|instance| instance.is_usable()).filter_map(url).collect())
    }

    #[cfg(not(feature = "discovery"))]
    fn discover(&self, _: &Request<'_>, _: &Settings) -> Result<Vec<Url>, SchemeError> {
        Err(SchemeError::invalid("finding it by discovery needs the feature `discovery` of confluo-client"))
    }
}

impl Import {
    fn new(servers: Servers, settings: &Settings) -> Result<Self, SchemeError> {
        let tls = servers.urls.iter().any(|url| url.scheme() == "https").then_some(&settings.tls);
        if tls.is_none() && settings.tls.enabled == Some(true) && !servers.urls.is_empty() {
            return Err(SchemeError::invalid(
                "spring.cloud.config.tls.enabled is set, but no URL starts with https://",
            ));
        }
        let patience = settings.request_connect_timeout.filter(|it| !it.is_zero()).unwrap_or(Duration::from_secs(10));
        let http = net::http_client(tls, patience).map_err(SchemeError::Invalid)?;
        Ok(Self { servers, http, first: None, is_first_fresh: false, watch: None })
    }

    fn fetch(&self, views: Vec<View>) -> Result<Answer, SchemeError> {
        let (servers, http) = (self.servers.clone(), self.http.clone());
        runtime::wait(async move { servers.fetch(&http, &views).await })
    }

    /// A push leaves the profiles as they are, and so costs no request.
    fn first(&mut self, views: Vec<View>, is_pushed: bool) -> Result<Vec<Loaded>, SchemeError> {
        let may_keep = is_pushed && self.watch.is_some();
        let kept = self.first.take().filter(|(asked, outcome)| may_keep && *asked == views && outcome.is_ok());
        self.is_first_fresh = kept.is_none();
        let first = kept.unwrap_or_else(|| (views.clone(), self.fetch(views)));
        self.first.insert(first).1.clone().map(|answer| answer.sources)
    }

    fn second(&mut self, views: Vec<View>) -> Result<Answer, SchemeError> {
        match (std::mem::take(&mut self.is_first_fresh), &self.first) {
            // Nor is a server that was just down waited for twice.
            (true, Some((asked, outcome)))
                if *asked == views || matches!(outcome, Err(SchemeError::Unavailable(_))) =>
            {
                outcome.clone()
            }
            _ => self.fetch(views),
        }
    }
}

impl Scheme for ConfigServer {
    fn name(&self) -> &str {
        "configserver"
    }

    fn load(&self, request: &Request<'_>) -> Result<Vec<Loaded>, SchemeError> {
        let settings = Settings::read(request)?;
        if settings.enabled == Some(false) {
            return Ok(Vec::new());
        }
        let has_failed =
            self.imports.lock().get(request.location).is_some_and(|it| matches!(it.first, Some((_, Err(_)))));
        let mut pauses = settings.pauses().filter(|_| self.remotes.occasion() == Occasion::Start && !has_failed);
        loop {
            match (self.attempt(request, &settings), pauses.next()) {
                (Err(SchemeError::Unavailable(cause) | SchemeError::Missing(cause)), Some(pause)) => {
                    tracing::warn!(cause, ?pause, "the config server is asked again");
                    std::thread::sleep(pause);
                }
                (outcome, _) => return outcome,
            }
        }
    }

    fn identity(&self, request: &Request<'_>) -> String {
        let Ok(settings) = Settings::read(request) else { return String::new() };
        let urls: Vec<_> = settings.urls().iter().flatten().map(|url| servers::public(url).to_string()).collect();
        format!("{:?}", (urls, settings.name(), &settings.profile, &settings.label))
    }

    fn is_required(&self, request: &Request<'_>) -> bool {
        Settings::read(request).is_ok_and(|settings| settings.fail_fast)
    }

    /// As with Spring's starter, unless Nacos is set up and a config server is not.
    fn is_bootstrapped(&self, environment: &Environment) -> bool {
        let has = |key| environment.origin(key).is_some();
        has("spring.cloud.config") || !has("spring.cloud.nacos")
    }
}
