//! What a configuration file, those that it extends and the command line come to.

use super::chain::Origin;
use super::file::{BanEntry, ConfigFile, values};
use super::{Choice, PathGlob, PathGlobs, Selector, globs};
use crate::model::api::ApiTable;
use crate::model::{Ban, BanPaths, KernelSizes, Name, Options, RuleInfo, Severity, tidy};
use crate::source::paths;
use std::mem::take;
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
    /// The file, after those that it extends.
    pub origins: Vec<Origin>,
    pub rules: Vec<&'static RuleInfo>,
    pub baseline: Option<PathBuf>,
    pub memory_dir: Option<PathBuf>,
    pub options: Arc<Options>,
    pub(super) fail_on: FailOn,
    excludes: Vec<PathGlobs>,
    /// File by file, from the broadest selector to the narrowest.
    severities: Vec<(Selector, Severity)>,
    per_path_ignores: Vec<(PathGlobs, Vec<Selector>)>,
}

impl Settings {
    /// Each file of `chain` amends those before it: a list grows, and a single value is replaced.
    pub(super) fn new(chain: Vec<(Origin, ConfigFile)>, root: &Path, overrides: &Overrides) -> Self {
        let mut settings = Settings {
            origins: Vec::new(),
            rules: Vec::new(),
            baseline: None,
            memory_dir: None,
            options: Arc::default(),
            fail_on: FailOn::High,
            excludes: vec![PathGlobs::new(root, &overrides.exclude)],
            severities: Vec::new(),
            per_path_ignores: Vec::new(),
        };
        if overrides.cwd != root {
            settings.excludes.push(PathGlobs::new(&overrides.cwd, &overrides.exclude));
        }
        let (mut options, mut choices) = (Options::default(), Vec::new());
        for (origin, mut file) in chain {
            let (select, extend, ignore) = (file.select.take(), take(&mut file.extend_select), take(&mut file.ignore));
            choices.push(Choice { select: select.map(values), extend: values(extend), ignore: values(ignore) });
            amend_options(&mut options, &mut file, &origin.base, root);
            settings.amend(file, origin);
        }
        if settings.origins.len() > 1 {
            options.api = joined_api(&settings.origins).unwrap_or(options.api);
        }
        Settings {
            rules: Choice::resolve(&choices.iter().chain([&overrides.choice]).collect::<Vec<_>>()),
            baseline: overrides.baseline.clone().or(settings.baseline),
            memory_dir: overrides.memory_dir.clone().or(settings.memory_dir),
            options: Arc::new(options),
            fail_on: overrides.fail_on.unwrap_or(settings.fail_on),
            ..settings
        }
    }

    fn amend(&mut self, file: ConfigFile, origin: Origin) {
        // An outer project's baseline spells its paths from another root.
        let inherited = self.baseline.take().filter(|_| !file.root);
        self.baseline = file.baseline.map(|path| origin.locate(&path)).or(inherited);
        self.memory_dir = file.memory_dir.map(|path| origin.locate(&path)).or(self.memory_dir.take());
        self.fail_on = file.fail_on.map_or(self.fail_on, |level| level.0);
        self.excludes.push(PathGlobs::new(&origin.base, &values(file.exclude)));
        self.severities.extend(file.severity.into_iter().map(|(rules, level)| (rules.0, level.0.0)));
        for (glob, rules) in file.per_path_ignores {
            self.per_path_ignores.push((PathGlobs::new(&origin.base, &[glob.0]), values(rules)));
        }
        self.origins.push(origin);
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

/// Where the first entry that fits wins, the file's own come first.
fn amend_options(options: &mut Options, file: &mut ConfigFile, base: &Path, root: &Path) {
    let names = |list: Vec<String>| list.into_iter().map(Name::new);
    let include_dirs = file.include_dirs.iter().map(|dir| paths::relative(&tidy(&base.join(dir)), root));
    options.include_dirs.splice(..0, include_dirs);
    options.bans.splice(..0, take(&mut file.ban).into_iter().map(|entry| ban(entry, base, root)));
    let defines = take(&mut file.defines).into_pairs();
    options.defines.retain(|(name, _)| defines.iter().all(|(own, _)| own != name));
    options.undefines.retain(|name| defines.iter().all(|(own, _)| own != name));
    options.defines.retain(|(name, _)| file.undefines.iter().all(|own| own != name));
    options.defines.extend(defines);
    options.undefines.extend(names(take(&mut file.undefines)));
    options.kernels.extend(take(&mut file.kernel).into_iter().map(|entry| KernelSizes {
        name: entry.name.0.compile_matcher(),
        block: entry.block.map(|sizes| sizes.0),
        grid: entry.grid.map(|sizes| sizes.0),
    }));
    if let Some(debug_macros) = file.debug_macros.take() {
        options.debug_macros = names(debug_macros).collect();
    }
    options.mapped_types.extend(names(take(&mut file.mapped_types)));
    options.canary_kernels.extend(names(take(&mut file.canary_kernels)));
    options.api = take(&mut file.api);
}

/// Every key of `[api]` holds a list, so the tables are joined before they are given their types.
fn joined_api(origins: &[Origin]) -> Option<ApiTable> {
    let mut joined = toml::Table::new();
    for origin in origins.iter().rev() {
        let Some(toml::Value::Table(api)) = origin.text.parse::<toml::Table>().ok()?.remove("api") else { continue };
        super::shown::join(&mut joined, api);
    }
    joined.try_into().ok()
}

fn ban(entry: BanEntry, base: &Path, root: &Path) -> Ban {
    Ban {
        pattern: entry.pattern.0.compile_matcher(),
        paths: BanPaths { root: root.to_owned(), base: base.to_owned(), globs: globs::compile(&values(entry.paths)) },
        severity: entry.severity.map_or(Severity::High, |level| level.0.0),
        what: entry.what,
        fix: entry.fix,
        memory: entry.memory,
    }
}
