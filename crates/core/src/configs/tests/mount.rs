//! Mounted namespaces, on a second store that can be made to fail.

use std::time::Duration;

use confluo_sources::{Check, Coordinates, Head, Snapshot, Source, SourceError, State};

use super::*;

const POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Health {
    Up,
    Stale,
    Down,
}

struct Remote {
    files: Configs,
    source: Arc<dyn Source>,
    health: Mutex<Health>,
}

impl Remote {
    async fn new(health: Health) -> Arc<Self> {
        let (_, files) = open().await;
        Arc::new(Self { source: backend::source(&files), files, health: Mutex::new(health) })
    }

    async fn mount_in(self: &Arc<Self>, store: Store) -> Result<Configs, ConfigError> {
        let mount = Mount { namespace: "git".into(), source: self.clone(), label: None, poll: POLL };
        Configs::open(store, Settings { mounts: vec![mount], ..Settings::default() }).await
    }

    async fn save(&self, name: &str, content: &str) {
        self.files.publish(Publish::new(key(name), content), &ops()).await.unwrap();
        polled().await;
    }

    async fn set(&self, health: Health) {
        *self.health.lock() = health;
        polled().await;
    }
}

async fn polled() {
    tokio::time::sleep(POLL * 2).await;
}

impl Source for Remote {
    fn name(&self) -> &str {
        "remote"
    }

    fn check(self: Arc<Self>) -> Check {
        let health = *self.health.lock();
        Check::Pending(Box::pin(async move {
            let state = self.source.clone().check().state().await?;
            match health {
                Health::Up => Ok(state),
                Health::Stale => Ok(State { stale: true, ..state }),
                Health::Down => Err(SourceError::Unavailable { name: "remote".into(), cause: "refused".into() }),
            }
        }))
    }

    fn heads(&self, at: &Coordinates) -> Result<Vec<Head>, SourceError> {
        self.source.heads(at)
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        self.source.snapshot(version)
    }

    fn locations(&self, snapshot: &dyn Snapshot, at: &Coordinates, label: &str) -> Result<Vec<String>, SourceError> {
        self.source.locations(snapshot, at, label)
    }

    fn describe(&self, path: &str) -> String {
        format!("remote/{path}")
    }
}

fn refusal(configs: &Configs, name: &str) -> String {
    configs.read(&key(name), Client::default()).unwrap_err().to_string()
}

#[tokio::test(start_paused = true)]
async fn files_are_read_and_followed_and_a_broken_one_is_held() {
    let remote = Remote::new(Health::Up).await;
    remote.save("a.yml", "a: '{cipher}x'\r\n").await;
    remote.save("never.json", "{").await;
    let configs = remote.mount_in(open().await.0).await.unwrap();
    let (recorder, listening) = Recorder::at(&configs, "");
    assert_eq!(text(&configs, "git//a.yml").unwrap(), "a: '{cipher}x'\r\n");
    assert_eq!((text(&configs, "git//b.yml"), text(&configs, "git/G/a.yml")), (None, None));
    assert!(refusal(&configs, "git//never.json").starts_with("remote/never.json: "));
    assert_eq!(listening.listen(&key("git//a.yml"), ""), Ok(true));
    assert_eq!(listening.watch(Pattern::new("git", "*", "*").unwrap()), Ok(vec![key("git//a.yml")]));

    remote.save("a.yml", "a: 2").await;
    remote.save("never.json", "{}").await;
    assert_eq!(recorder.take(), "a.yml +never.json");
    remote.save("a.yml", "a: 3\nb: c: d").await;
    assert_eq!((recorder.take().as_str(), text(&configs, "git//a.yml").unwrap().as_str()), ("", "a: 2"));
    let held = || configs.namespace("git").unwrap().mount.unwrap().held;
    assert!(held()[0].starts_with("remote/a.yml: line 2"), "{:?}", held());
    remote.save("a.yml", "a: 2").await;
    assert_eq!((recorder.take(), held().len()), (String::new(), 0));

    remote.files.remove(key("a.yml"), &ops()).await.unwrap();
    polled().await;
    assert_eq!((recorder.take().as_str(), text(&configs, "git//a.yml")), ("a.yml -a.yml", None));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_never_an_absence() {
    let remote = Remote::new(Health::Down).await;
    remote.save("a", "1").await;
    let configs = remote.mount_in(open().await.0).await.unwrap();
    let (recorder, listening) = Recorder::at(&configs, "");
    assert_eq!(refusal(&configs, "git//a"), "remote is unavailable: refused");
    assert!(configs.search(&Search { namespace: "git", ..Search::default() }, |_| true, 0, 1).is_err());
    for name in ["git//a", "git//gone"] {
        assert!(matches!(listening.listen(&key(name), Md5::of(b"old").as_str()), Err(ConfigError::Unavailable(_))));
    }

    remote.set(Health::Up).await;
    assert_eq!(recorder.take(), "a gone");
    for health in [Health::Stale, Health::Down] {
        remote.set(health).await;
        assert_eq!(text(&configs, "git//a").unwrap(), "1");
        assert!(refusal(&configs, "git//gone").contains("unavailable"));
    }
    assert_eq!(recorder.take(), "");
}

#[tokio::test(start_paused = true)]
async fn a_mount_takes_no_writes_and_hides_nothing() {
    let (remote, (store, unmounted)) = (Remote::new(Health::Up).await, open().await);
    let configs = remote.mount_in(store.clone()).await.unwrap();
    let read_only = Some(ConfigError::ReadOnly { namespace: "git".into() });
    assert_eq!(configs.publish(publish("git//a", "1"), &ops()).await.err(), read_only);
    assert_eq!(configs.remove(key("git//a"), &ops()).await.err(), read_only);
    assert_eq!(configs.delete_namespace("git", &ops()).await.err(), read_only);

    put(&unmounted, "git//a", "1").await;
    assert!(remote.mount_in(store).await.err().unwrap().to_string().contains("would hide"));
}
