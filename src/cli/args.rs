//! The command line, as it is typed.

use crate::config::{Choice, FailOn, Overrides, PathGlob, Selector};
use crate::report::Format;
use crate::source::paths;
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum, ValueHint};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  foxaudit                                 Audit the current folder
  foxaudit cuda/decay.cu                   One file, and the Rust launches that it breaks
  foxaudit --select defects                Real faults only, without the house policy
  foxaudit --statistics                    Counts by rule and by file
  foxaudit --diff | git apply              Make the mechanical fixes
  foxaudit --write-baseline baseline.json  Accept today's findings
  foxaudit --changed-since main            What a branch touches
  foxaudit explain launch-abi              Read a rule's page

Exit status:
  0  No finding is at or above --fail-on
  1  At least one is
  2  Bad usage or configuration, nothing to audit, or a file could not be audited";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES, max_term_width = 120, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub audit: AuditArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print a rule's page, or the table of rules
    Explain {
        /// A code, a name or a memory file name
        rule: Option<String>,
    },
    /// List kernels, launches and FFI declarations: what is tied to what, and why the rest is not
    Map(MapArgs),
    /// Write a short foxaudit.toml in the current folder
    Init,
    /// Run the language server on stdio
    Server {
        /// Some editors always pass this
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Audit the file that a PostToolUse object on stdin names
    Hook,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default, PartialEq)]
pub struct AuditArgs {
    /// Files and folders to report on; the whole project is analysed either way [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Print counts by rule and severity, and the files with the most findings, instead of the report
    #[arg(long, group = "view")]
    pub statistics: bool,
    /// Print the mechanical fixes as a patch for `git apply`, instead of the report
    #[arg(long, group = "view", conflicts_with_all = ["format", "stdin_filename", "write_baseline"])]
    pub diff: bool,
    /// List the files that would be audited, and stop
    #[arg(long, group = "view", conflicts_with_all = ["format", "write_baseline"])]
    pub show_files: bool,
    /// Print the settings that govern the paths, and stop
    #[arg(long, group = "view", conflicts_with_all = ["format", "write_baseline"])]
    pub show_settings: bool,
    /// Write the report to a file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Record the findings as known, keeping the entries that this run cannot see
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
    /// Report on the files changed since the merge base with REV, and on what is new anywhere
    #[arg(long, value_name = "REV", group = "filter")]
    pub changed_since: Option<String>,
    /// Audit the index's contents: the staged files, and what is new anywhere
    #[arg(long, group = "filter")]
    pub staged: bool,
    /// Take the paths as pre-commit passes them: a commit's files, or any others
    #[arg(long, group = "filter")]
    pub pre_commit: bool,
    /// Audit stdin as this file of the project
    #[arg(long, value_name = "PATH", group = "filter")]
    pub stdin_filename: Option<PathBuf>,
}

#[derive(Args)]
pub struct MapArgs {
    /// Files and folders to list [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How to write the map
    #[arg(long, value_enum, default_value_t)]
    pub format: MapFormat,
    /// Write the map to a file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum MapFormat {
    #[default]
    #[value(aliases = ["auditor", "pretty", "concise"])]
    Table,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct CommonArgs {
    /// Run these codes, names or sets instead of the configured ones [default: contract,guard,defects,coverage]
    #[arg(long, global = true, value_name = "RULES", value_delimiter = ',')]
    select: Option<Vec<Selector>>,
    /// Run these as well
    #[arg(long, global = true, value_name = "RULES", value_delimiter = ',')]
    extend_select: Vec<Selector>,
    /// Do not run these
    #[arg(long, global = true, value_name = "RULES", value_delimiter = ',')]
    ignore: Vec<Selector>,
    /// The least severity that gives status 1 [default: high]
    #[arg(long, global = true, value_enum, value_name = "LEVEL", ignore_case = true)]
    fail_on: Option<FailOn>,
    /// Hide the findings that this file records
    #[arg(long, global = true, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Use this configuration for every file
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The project's root [default: found from each path]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    root: Option<PathBuf>,
    /// Give matching files and folders no findings
    #[arg(long, global = true, value_name = "GLOB")]
    exclude: Vec<PathGlob>,
    /// Audit the untracked files that .gitignore hides too
    #[arg(long, global = true)]
    no_ignore: bool,
    /// The team's own memory files, for `explain` and to notice stale citations
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    memory_dir: Option<PathBuf>,
    /// Give status 2 for a file that is only partly parsed
    #[arg(long, global = true)]
    strict: bool,
    /// When to use colour; `auto` honours NO_COLOR and pipes
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    pub color: ColorChoice,
    /// Print no notes
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// How many threads to use [default: one for each core, up to 8]
    #[arg(long, short, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

impl CommonArgs {
    /// Relative paths are taken from `cwd`.
    pub fn overrides(&self, cwd: &Path) -> Result<Overrides, String> {
        let cwd = dunce::canonicalize(cwd).map_err(|error| format!("the working directory: {error}"))?;
        let locate = |path: &Option<PathBuf>| path.as_ref().map(|path| absolute(&cwd, path));
        let (root, config) = (locate(&self.root), locate(&self.config));
        if let Some(root) = root.as_ref().filter(|root| !root.is_dir()) {
            return Err(format!("{}: --root is not a folder", paths::shown(root, &cwd)));
        }
        if let Some(config) = config.as_ref().filter(|config| !config.exists()) {
            return Err(format!("{}: no such configuration file", paths::shown(config, &cwd)));
        }
        Ok(Overrides {
            root,
            config,
            choice: Choice {
                select: self.select.clone(),
                extend: self.extend_select.clone(),
                ignore: self.ignore.clone(),
            },
            exclude: self.exclude.clone(),
            no_ignore: self.no_ignore,
            fail_on: self.fail_on,
            baseline: locate(&self.baseline),
            memory_dir: locate(&self.memory_dir),
            strict: self.strict,
            is_last_run: true,
            cwd,
        })
    }
}

pub fn absolute(cwd: &Path, path: &Path) -> PathBuf {
    let path = cwd.join(path);
    paths::resolve(&path).unwrap_or(path)
}
