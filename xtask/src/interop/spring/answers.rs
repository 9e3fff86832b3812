//! The two servers' answers to the corpus in `interop/corpus/` and to generated repositories.

use std::fs;

use anyhow::Result;
use tempfile::TempDir;

use super::generate::Generator;
use super::pair::Pair;
use super::scenario::Scenario;
use crate::interop::Checks;
use crate::support::{workspace, write};

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let mut generator = Generator::new(checks.seed);
    // Generated content rides along with the corpus, as each scenario costs the start of a JVM.
    let scenarios =
        [("git", generator.repositories()), ("git-options", String::new()), ("native", generator.directories())];
    for (name, generated) in scenarios {
        let text = fs::read_to_string(workspace(&format!("interop/corpus/{name}.txt")))? + &generated;
        // Kept, so that the input behind a difference can be looked up.
        write(&workspace(&format!("target/interop/scenarios/{name}.txt")), &text)?;
        let root = TempDir::new()?;
        let scenario = Scenario::lay_out(&text, root.path())?;
        let pair = Pair::start(&checks.binary, &scenario.arguments)?;
        for (title, requests) in &scenario.topics {
            checks.check(&format!("{name}: {title} ({} requests)", requests.len()), || pair.agree_on(requests));
        }
    }
    Ok(())
}
