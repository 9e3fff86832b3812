//! Configurations as the adapters use them.

mod backend;
mod history;
mod listen;
mod mount;
mod quota;
mod write;

use std::sync::Arc;

use confluo_store::{Revision, Store};
use parking_lot::Mutex;

use super::*;
use crate::audit::Actor;

async fn open() -> (Store, Configs) {
    let store = Store::in_memory().await.unwrap();
    (store.clone(), node(&store).await)
}

/// The same as a restart, or as another node.
async fn node(store: &Store) -> Configs {
    Configs::open(store.clone(), Settings::default()).await.unwrap()
}

fn ops() -> Actor {
    Actor { user: "ops".into(), address: Some([10, 0, 0, 9].into()) }
}

/// Reads `data id` or `namespace/group/data id`.
fn key(text: &str) -> Key {
    let mut parts = text.rsplit('/');
    let [data_id, group, namespace] = [(); 3].map(|()| parts.next().unwrap_or_default());
    Key::new(namespace, group, data_id).unwrap()
}

fn publish(name: &str, content: &str) -> Publish {
    Publish { kind: Kind::from_file_name(name), ..Publish::new(key(name), content) }
}

fn beta(name: &str, content: &str) -> Publish {
    Publish { gray: Some(Gray::Beta("10.0.0.1, 10.0.0.2".into())), ..publish(name, content) }
}

async fn put(configs: &Configs, name: &str, content: &str) -> Revision {
    configs.publish(publish(name, content), &ops()).await.unwrap()
}

async fn stop_beta(configs: &Configs, name: &str) {
    configs.write(vec![Edit::StopGray(key(name), "beta".into())], &ops()).await.unwrap();
}

fn text(configs: &Configs, name: &str) -> Option<String> {
    configs.read(&key(name), Client::default()).unwrap().map(|version| version.text().to_owned())
}

/// Keeps what it is told: `id` for a change, `+id` and `-id` for presence.
struct Recorder {
    address: &'static str,
    heard: Mutex<Vec<String>>,
}

impl Recorder {
    fn at(configs: &Configs, address: &'static str) -> (Arc<Self>, Listening) {
        let recorder = Arc::new(Self { address, heard: Mutex::default() });
        (recorder.clone(), configs.listening(&recorder))
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.heard.lock()).join(" ")
    }
}

impl Listener for Recorder {
    fn client(&self) -> Client<'_> {
        Client { address: self.address, tag: None, instance: None }
    }

    fn changed(&self, key: &Key) {
        self.heard.lock().push(key.data_id().to_owned());
    }

    fn presence(&self, key: &Key, exists: bool) {
        self.heard.lock().push(format!("{}{}", if exists { '+' } else { '-' }, key.data_id()));
    }
}
