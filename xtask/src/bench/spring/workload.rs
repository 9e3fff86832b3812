//! The work of every benchmark here: applications whose answer merges three YAML files into 90 keys and 6 KB.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::git::Repository;
use crate::support::spring::property;

pub(super) const APPLICATIONS: usize = 200;
const KEYS_IN_A_FILE: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Flat,
    /// A folder for each application, found by the search path `{application}`.
    Folders,
}

pub(super) struct Workload {
    home: TempDir,
    pub(super) repository: Repository,
    pub(super) layout: Layout,
    /// The edition of each application's own files, and last that of the shared file.
    editions: Vec<u32>,
}

impl Workload {
    pub(super) fn create(applications: usize, layout: Layout) -> Result<Self> {
        let home = TempDir::new()?;
        let repository = Repository::create(&home.path().join("config"))?;
        let workload = Self { home, repository, layout, editions: vec![0; applications + 1] };
        let own_files =
            (0..applications).flat_map(|number| [workload.plain_file(number), workload.profile_file(number)]);
        workload.repository.commit(&own_files.chain([workload.shared_file()]).collect::<Vec<_>>())?;
        // As in a clone, history is packed and only new commits are loose.
        workload.repository.git(&["repack", "-adq"])?;
        Ok(workload)
    }

    /// The folder that holds the repository, which is named `config`.
    pub(super) fn home(&self) -> &Path {
        self.home.path()
    }

    /// The request for each application.
    pub(super) fn paths(&self) -> Vec<String> {
        (0..self.editions.len() - 1).map(path).collect()
    }

    /// Commits a change to one file of one application.
    pub(super) fn change(&mut self, application: usize) -> Result<()> {
        self.editions[application] += 1;
        self.repository.commit(&[self.profile_file(application)]).map(drop)
    }

    /// Commits a change to the one file that every application reads.
    pub(super) fn change_shared(&mut self) -> Result<()> {
        let shared = self.editions.len() - 1;
        self.editions[shared] += 1;
        self.repository.commit(&[self.shared_file()]).map(drop)
    }

    /// Fails unless the answer holds every current value of the application, with origins.
    pub(super) fn verify(&self, application: usize, answer: &Value) -> Result<()> {
        let files =
            [("shared", self.editions[self.editions.len() - 1]), ("plain", 0), ("prod", self.editions[application])];
        for (section, edition) in files {
            let owner = if section == "shared" { 0 } else { application };
            for key in 0..KEYS_IN_A_FILE {
                let found = property(answer, &format!("{section}.group{}.key{key}", key / 10));
                ensure!(*found == value(owner, edition, key), "{} has {found} in {section}", path(application));
            }
        }
        ensure!(answer["propertySources"][0]["source"]["prod.group0.key0"]["origin"].is_string(), "no origins");
        Ok(())
    }

    fn shared_file(&self) -> (String, String) {
        ("application.yml".to_owned(), yaml("shared", 0, self.editions[self.editions.len() - 1]))
    }

    fn plain_file(&self, application: usize) -> (String, String) {
        (self.stem(application) + ".yml", yaml("plain", application, 0))
    }

    fn profile_file(&self, application: usize) -> (String, String) {
        (self.stem(application) + "-prod.yml", yaml("prod", application, self.editions[application]))
    }

    fn stem(&self, application: usize) -> String {
        match self.layout {
            Layout::Flat => format!("app{application}"),
            Layout::Folders => format!("app{application}/app{application}"),
        }
    }
}

pub(super) fn path(application: usize) -> String {
    format!("/app{application}/prod")
}

fn value(application: usize, edition: u32, key: usize) -> String {
    format!("value-{application:04}-{edition:03}-{key:02}")
}

fn yaml(section: &str, application: usize, edition: u32) -> String {
    let mut text = format!("{section}:\n");
    for key in 0..KEYS_IN_A_FILE {
        if key % 10 == 0 {
            text += &format!("  group{}:\n", key / 10);
        }
        text += &format!("    key{key}: {}\n", value(application, edition, key));
    }
    text
}
