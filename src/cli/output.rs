//! Where a report goes. It never takes the place of something that foxaudit reads.

use super::Console;
use crate::audit;
use crate::config::Overrides;
use crate::model::Report;
use crate::report::text::Palette;
use crate::source::{CONFIG_NAME, MANIFEST_NAME, paths, write};
use std::path::{Path, PathBuf};

pub enum Output {
    Stdout,
    /// A device or a pipe, which can only be written to as it is.
    Stream(PathBuf),
    File {
        given: PathBuf,
        destination: PathBuf,
    },
}

impl Output {
    /// Refuses what can be refused before the audit.
    pub fn new(given: Option<PathBuf>, overrides: &Overrides, new_baseline: Option<&Path>) -> Result<Self, String> {
        let Some(given) = given.filter(|path| path != Path::new("-")) else { return Ok(Output::Stdout) };
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|at| given.starts_with(at));
        if is_descriptor || given.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Ok(Output::Stream(given));
        }
        let destination = write::destination(&given).map_err(|error| unwritable(&given, &error))?;
        let is_named = |name| destination.ends_with(name) || given.ends_with(name);
        let is = |other: Option<&Path>| other.is_some_and(|other| leads_to(other, &destination));
        let taken = if paths::kind(&given).or(paths::kind(&destination)).is_some() {
            "a source file"
        } else if is_named(CONFIG_NAME) || is_named(MANIFEST_NAME) || is(overrides.config.as_deref()) {
            "a configuration file"
        } else if is(new_baseline) || is(overrides.baseline.as_deref()) || audit::is_baseline(&destination) {
            "a baseline"
        } else {
            return Ok(Output::File { given, destination });
        };
        Err(refusal(&given, taken))
    }

    /// Writes what `render` makes of `report`.
    pub fn deliver(
        self,
        report: &Report,
        console: Console,
        render: impl FnOnce(Palette) -> String,
    ) -> Result<(), String> {
        match self {
            Output::Stdout => console.print(&render(console.palette_of_stdout())),
            Output::Stream(path) => {
                std::fs::write(&path, render(console.palette_of_file())).map_err(|error| unwritable(&path, &error))
            }
            Output::File { given, destination } => {
                let may_lead_there =
                    |input: &&PathBuf| input.file_name() == destination.file_name() || input.is_symlink();
                if report.inputs.iter().filter(may_lead_there).any(|input| leads_to(input, &destination)) {
                    return Err(refusal(&given, "a file that the audit reads"));
                }
                write::whole(&destination, &render(console.palette_of_file()))
                    .map_err(|error| unwritable(&given, &error))
            }
        }
    }
}

fn leads_to(path: &Path, destination: &Path) -> bool {
    write::destination(path).is_ok_and(|reached| reached == destination)
}

fn refusal(path: &Path, taken: &str) -> String {
    format!("{}: --output will not write to {taken}; name another file", path.display())
}

fn unwritable(path: &Path, error: &std::io::Error) -> String {
    format!("{}: cannot be written: {error}", path.display())
}
