//! What one configuration file and the command line come to.

use super::file::{BanEntry, ConfigFile, values};
use super::{Choice, PathGlob, PathGlobs, Selector, globs};
use crate::model::{Ban, Name, Options, RuleInfo, Severity, tidy};
use crate::source::paths;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

/// What the command line says. Paths are absolute.
#[derive(Default)]
pub struct Overrides {
    pub cwd: PathBuf,
    pub root: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub choice: Choice,
    pub exclude: Vec<PathGlob>,
    pub no_ignore: bool,
    pub fail_on: Option<FailOn>,
    pub baseline: Option<PathBuf>,
    pub memory_dir: Option<PathBuf>,
    pub strict: bool,
    /// Take no shortcut in the analysis.
    pub exhaustive: bool,
    /// The process ends after this audit, so nothing needs to be freed.
    pub is_last_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    Low,
    High,
    Blocker,
    Never,
}

impl FailOn {
    pub fn threshold(self) -> Option<Severity> {
        match self {
            FailOn::Low => Some(Severity::Low),
            FailOn::High => Some(Severity::High),
            FailOn::Blocker => Some(Severity::Blocker),
            FailOn::Never => None,
        }
    }
}

impl FromStr for FailOn {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        clap::ValueEnum::from_str(word, true)
            .map_err(|_| format!("unknown variant `{word}`, expected one of `low`, `high`, `blocker`, `never`"))
    }
}

/// Paths are absolute.
pub struct Settings {
    /// The file and its text.
    pub(super) origin: Option<(PathBuf, String)>,
    pub rules: Vec<&'static RuleInfo>,
    pub baseline: Option<PathBuf>,
    pub memory_dir: Option<PathBuf>,
    pub options: Arc<Options>,
    fail_on: FailOn,
    excludes: Vec<PathGlobs>,
    /// From the broadest selector to the narrowest.
    severities: Vec<(Selector, Severity)>,
    per_path_ignores: Vec<(PathGlobs, Vec<Selector>)>,
}

impl Settings {
    pub(super) fn without_file(root: &Path, overrides: &Overrides) -> Self {
        Settings::new(ConfigFile::default(), None, root, overrides)
    }

    pub(super) fn new(file: ConfigFile, origin: Option<(PathBuf, String)>, root: &Path, overrides: &Overrides) -> Self {
        let folder = origin.as_ref().and_then(|(path, _)| path.parent()).unwrap_or(root);
        // A file that is named on the command line may lie anywhere, so its globs start at the root.
        let base = if overrides.config.is_some() { root } else { folder };
        let locate = |path: PathBuf| tidy(&folder.join(path));
        let names = |list: Vec<String>| list.into_iter().map(Name::new).collect();
        let include_dirs = file.include_dirs.iter().map(|dir| paths::relative(&tidy(&base.join(dir)), root));
        let options = Options {
            include_dirs: include_dirs.collect(),
            defines: file.defines.into_pairs(),
            debug_macros: file.debug_macros.map_or_else(|| Options::default().debug_macros, names),
            mapped_types: names(file.mapped_types),
            canary_kernels: names(file.canary_kernels),
            api: file.api,
            bans: file.ban.into_iter().map(|entry| ban(entry, base, root)).collect(),
        };
        let choice =
            Choice { select: file.select.map(values), extend: values(file.extend_select), ignore: values(file.ignore) };
        let mut excludes = vec![PathGlobs::new(base, &values(file.exclude)), PathGlobs::new(root, &overrides.exclude)];
        if overrides.cwd != root {
            excludes.push(PathGlobs::new(&overrides.cwd, &overrides.exclude));
        }
        let per_path_ignores = file.per_path_ignores.into_iter();
        Settings {
            rules: Choice::resolve(&[&choice, &overrides.choice]),
            baseline: overrides.baseline.clone().or(file.baseline.map(locate)),
            memory_dir: overrides.memory_dir.clone().or(file.memory_dir.map(locate)),
            options: Arc::new(options),
            fail_on: overrides.fail_on.or(file.fail_on.map(|level| level.0)).unwrap_or(FailOn::High),
            excludes,
            severities: file.severity.into_iter().map(|(rules, level)| (rules.0, level.0.0)).collect(),
            per_path_ignores: per_path_ignores
                .map(|(glob, rules)| (PathGlobs::new(base, &[glob.0]), values(rules)))
                .collect(),
            origin,
        }
    }

    pub fn excludes(&self, path: &Path) -> bool {
        self.excludes.iter().any(|globs| globs.matches(path))
    }

    pub fn selects(&self, rule: &RuleInfo) -> bool {
        self.rules.iter().any(|selected| selected.code == rule.code)
    }

    /// Whether findings of `rule` are wanted in the file at `path`.
    pub fn applies(&self, rule: &RuleInfo, path: &Path) -> bool {
        let ignores = |(globs, rules): &(PathGlobs, Vec<Selector>)| {
            rules.iter().any(|ignored| ignored.covers(rule)) && globs.matches(path)
        };
        self.selects(rule) && !self.per_path_ignores.iter().any(ignores)
    }

    pub fn severity(&self, rule: &RuleInfo) -> Option<Severity> {
        self.severities.iter().rev().find(|(rules, _)| rules.covers(rule)).map(|(_, severity)| *severity)
    }

    pub fn fails_on(&self, severity: Severity) -> bool {
        self.fail_on.threshold().is_some_and(|threshold| severity >= threshold)
    }
}

fn ban(entry: BanEntry, base: &Path, root: &Path) -> Ban {
    let is_nested = base != root && base.starts_with(root);
    let folder = if is_nested { paths::shown(base, root) + "/" } else { String::new() };
    Ban {
        pattern: entry.pattern.0.compile_matcher(),
        paths: globs::compile(&folder, &values(entry.paths)),
        severity: entry.severity.map_or(Severity::High, |level| level.0.0),
        what: entry.what,
        fix: entry.fix,
        memory: entry.memory,
    }
}
