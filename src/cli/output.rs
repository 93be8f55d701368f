//! Where a report goes. It never takes the place of something that foxaudit reads.

use super::Console;
use super::args::absolute;
use crate::audit;
use crate::config::Overrides;
use crate::model::Report;
use crate::report::patch;
use crate::report::text::Palette;
use crate::source::{CONFIG_NAME, MANIFEST_NAME, paths, write};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

const SETTINGS: [&str; 4] = [CONFIG_NAME, MANIFEST_NAME, ".gitignore", ".gitmodules"];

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
        let is_baseline =
            [new_baseline, overrides.baseline.as_deref()].into_iter().flatten().any(|it| leads_to(it, &destination));
        let baseline = || (is_baseline || audit::is_baseline(&destination)).then_some("a baseline");
        match input_at(&given, &destination, overrides).or_else(baseline) {
            Some(taken) => Err(refusal("--output", &given, taken)),
            None => Ok(Output::File { given, destination }),
        }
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
            _ => self.write(report, console, render(console.palette_of_file()).as_bytes()),
        }
    }

    /// Byte for byte, except to a terminal.
    pub fn deliver_patch(self, report: &Report, console: Console, bytes: &[u8]) -> Result<(), String> {
        match self {
            Output::Stdout if std::io::stdout().is_terminal() => console.print(&patch::for_terminal(bytes)),
            _ => self.write(report, console, bytes),
        }
    }

    fn write(self, report: &Report, console: Console, bytes: &[u8]) -> Result<(), String> {
        match self {
            Output::Stdout => console.print_bytes(bytes),
            Output::Stream(path) => std::fs::write(&path, bytes).map_err(|error| unwritable(&path, &error)),
            Output::File { given, destination } => {
                let may_lead_there =
                    |input: &&PathBuf| input.file_name() == destination.file_name() || input.is_symlink();
                if report.inputs.iter().filter(may_lead_there).any(|input| leads_to(input, &destination)) {
                    return Err(refusal("--output", &given, "a file that the audit reads"));
                }
                write::whole(&destination, bytes).map_err(|error| unwritable(&given, &error))
            }
        }
    }
}

/// The absolute path for `--write-baseline`, which would take an empty source for an empty baseline.
pub fn new_baseline(given: &Path, overrides: &Overrides) -> Result<PathBuf, String> {
    let path = absolute(&overrides.cwd, given);
    match input_at(given, &write::destination(&path).unwrap_or_else(|_| path.clone()), overrides) {
        Some(taken) => Err(refusal("--write-baseline", given, taken)),
        None => Ok(path),
    }
}

/// What kind of input a file is by its name, or by that of the file that it leads to.
fn input_at(given: &Path, destination: &Path, overrides: &Overrides) -> Option<&'static str> {
    let is_named = |name: &&str| destination.ends_with(name) || given.ends_with(name);
    let is_config = overrides.config.as_deref().is_some_and(|config| leads_to(config, destination));
    let source = paths::kind(given).or(paths::kind(destination)).map(|_| "a source file");
    source.or((is_config || SETTINGS.iter().any(is_named)).then_some("a configuration file"))
}

fn leads_to(path: &Path, destination: &Path) -> bool {
    write::destination(path).is_ok_and(|reached| reached == destination)
}

fn refusal(flag: &str, path: &Path, taken: &str) -> String {
    format!("{}: {flag} will not write to {taken}; name another file", path.display())
}

fn unwritable(path: &Path, error: &std::io::Error) -> String {
    format!("{}: cannot be written: {error}", path.display())
}
