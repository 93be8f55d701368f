//! Writes a first configuration file.

use super::{Console, Outcome, Status};
use crate::config::Overrides;
use crate::source::{CONFIG_NAME, paths};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

const HEAD: &str =
    "# Settings for foxaudit. Every key is optional; `foxaudit explain` lists the rules and their sets.\n\n";

const CHOICES: &str = r#"# Use ["defects"] for real faults only, without the house policy.
select = ["contract", "guard", "defects", "coverage"]
# ignore = ["double-math"]

# The least severity that fails a run: low, high, blocker or never.
fail-on = "high"
"#;

const REST: &str = r#"
# Make this folder the project, even inside a larger repository.
# root = true

# exclude = ["third_party"]

# Create it with `foxaudit --write-baseline foxaudit-baseline.json`.
# baseline = "foxaudit-baseline.json"

# [per-path-ignores]
# "examples/**" = ["guard"]
"#;

pub fn run(overrides: &Overrides, console: Console) -> Outcome {
    let path = overrides.root.as_ref().unwrap_or(&overrides.cwd).join(CONFIG_NAME);
    let shown = paths::shown(&path, &overrides.cwd);
    match File::create_new(&path).and_then(|mut file| file.write_all(template(&path).as_bytes())) {
        Ok(()) => console.print(&format!("Wrote {shown}\n")).map(|()| Status::Clean),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(format!("{shown}: already exists")),
        Err(error) => Err(format!("{shown}: cannot be written: {error}")),
    }
}

/// Below another file it extends that one and sets nothing, so that writing it changes no finding.
fn template(path: &Path) -> String {
    let mut above = path.ancestors().skip(2).map(|folder| folder.join(CONFIG_NAME));
    let Some(outer) = above.find(|file| file.exists()) else { return [HEAD, CHOICES, REST].concat() };
    let outer = paths::shown(&outer, &path.with_file_name(""));
    let choices = CHOICES.replace("\nselect", "\n# select").replace("\nfail-on", "\n# fail-on");
    format!(
        "{HEAD}# Start from the settings above. Without this line, none of them holds here.\n\
         extend = \"{outer}\"\n\n{choices}{REST}"
    )
}
