//! The programs in `interop/`, prepared with Maven, npm and pip and kept under `target/interop/`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::process::output;
use super::{workspace, write};

/// JVM options that trade peak speed for a quick, small start. Never for benchmarks.
pub(crate) const QUICK_JVM: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m", "-Xmx512m"];

/// A built module of `interop/java/`.
pub(crate) struct Java {
    classpath: String,
}

impl Java {
    /// Builds the module. Each set of `name=value` Maven properties gets a build of its own.
    pub(crate) fn build(module: &str, properties: &[&str]) -> Result<Self> {
        let inputs = [&format!("{module}/pom.xml"), &format!("{module}/src"), "pom.xml", "spring.xml"];
        let name = [&[module], properties].concat().join("_");
        let built = prepare(&name, "java", &inputs, |sources, built| {
            let mut maven = Command::new("mvn");
            maven.current_dir(sources.join(module)).args(["--quiet", "--batch-mode"]);
            maven.args(properties.iter().map(|property| format!("-D{property}")));
            output(maven.arg(format!("-Doutput={}", built.display())).args(["compile", "dependency:build-classpath"]))
        })?;
        Ok(Self { classpath: format!("{}/classes:{}", built.display(), fs::read_to_string(built.join("classpath"))?) })
    }

    /// The command that runs a class; the program's arguments can follow.
    pub(crate) fn command(&self, jvm_options: &[&str], class: &str) -> Command {
        let mut java = Command::new("java");
        java.args(jvm_options).args(["-cp", &self.classpath, class]);
        java
    }
}

/// The command that runs a script of `interop/node/`.
pub(crate) fn node(script: &str) -> Result<Command> {
    let installed = prepare("node", "node", &["package.json", "package-lock.json"], |sources, installed| {
        for manifest in ["package.json", "package-lock.json"] {
            fs::copy(sources.join(manifest), installed.join(manifest))?;
        }
        output(Command::new("npm").current_dir(installed).args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit"]))
    })?;
    // A module finds packages only beside or above itself.
    fs::copy(workspace("interop/node").join(script), installed.join(script))?;
    let mut node = Command::new("node");
    node.arg(installed.join(script));
    Ok(node)
}

/// The command that runs a script of `interop/python/`.
pub(crate) fn python(script: &str) -> Result<Command> {
    let venv = venv("python", "requirements.txt")?;
    let mut python = Command::new(venv.join("bin/python"));
    python.env("no_proxy", "127.0.0.1").arg(workspace("interop/python").join(script));
    Ok(python)
}

/// A Python environment with the packages of a list in `interop/python/`.
pub(crate) fn venv(name: &str, requirements: &str) -> Result<PathBuf> {
    prepare(name, "python", &[requirements], |sources, venv| {
        output(Command::new("python3").args(["-m", "venv"]).arg(venv))?;
        output(Command::new(venv.join("bin/pip")).current_dir(sources).args(["install", "-r", requirements]))
    })
}

/// The command that runs a program of `interop/conda/packages.txt`.
pub(crate) fn conda(program: &str) -> Result<Command> {
    let installed = prepare("conda", "conda", &["packages.txt"], |sources, folder| {
        let mut micromamba = Command::new("micromamba");
        micromamba.current_dir(sources).args(["create", "--yes", "--channel", "conda-forge", "--file", "packages.txt"]);
        output(micromamba.arg("--prefix").arg(folder.join("programs")))
    })?;
    Ok(Command::new(installed.join("programs/bin").join(program)))
}

/// Has `make` fill `target/interop/<name>` from `interop/<language>`, unless the inputs there are as last time.
pub(crate) fn prepare(
    name: &str,
    language: &str,
    inputs: &[&str],
    make: impl FnOnce(&Path, &Path) -> Result<String>,
) -> Result<PathBuf> {
    let (sources, folder) = (workspace("interop").join(language), workspace("target/interop").join(name));
    let mut hasher = DefaultHasher::new();
    inputs.iter().try_for_each(|input| hash_tree(&sources.join(input), &mut hasher))?;
    let stamp = folder.join(format!("made-from-{:x}", hasher.finish()));
    if !stamp.exists() {
        println!("preparing {name}");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        make(&sources, &folder)?;
        write(&stamp, "")?;
    }
    Ok(folder)
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| hash_tree(&entry?.path(), hasher));
    }
    (path, fs::read(path)?).hash(hasher);
    Ok(())
}
