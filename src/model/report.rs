//! The outcome of an audit, ready to be written in any format.

use super::{Boundary, Definition, Name, Position, RuleInfo, Severity, SourceFile, Span, Unchecked};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MISSING_SOURCE: &str = "FX904";
const NEED_CHECKED_LAUNCHES: [&str; 2] = ["launch-abi", "unproven-f32"];

#[derive(Default)]
pub struct Report {
    /// The paths as they were given, less those passed over.
    pub reviewed: Vec<String>,
    pub findings: Vec<Finding>,
    /// The codes of the rules that found something, shown or hidden.
    pub violated: BTreeSet<&'static str>,
    /// The rules that ran.
    pub rules: Vec<&'static RuleInfo>,
    pub skipped: Vec<Skipped>,
    /// Where a limit has cut the analysis short.
    pub gaps: Vec<(Location, super::Gap)>,
    pub coverage: Coverage,
    /// The path, as reports spell it, and the name of each item with a launch that was not checked.
    pub unchecked_items: BTreeSet<(String, String)>,
    pub suppressed: usize,
    pub baselined: usize,
    pub notes: Vec<String>,
    /// Each of these makes the audit incomplete.
    pub errors: Vec<String>,
    /// The absolute paths of the sources, settings and baselines that the audit depends on.
    pub inputs: Vec<PathBuf>,
}

impl Report {
    /// The rules that ran, had all their input and found nothing, not even something that is hidden.
    pub fn clean(&self) -> impl Iterator<Item = &'static RuleInfo> {
        let Coverage { files, launches, launches_checked, ffi, ffi_checked, .. } = self.coverage;
        let saw_every_file = files > 0
            && self.errors.is_empty()
            && !self.lacks_source()
            && !self.skipped.iter().any(|file| file.is_in_scope);
        let had_input = move |rule: &RuleInfo| match rule.name {
            name if NEED_CHECKED_LAUNCHES.contains(&name) => launches_checked == launches,
            "ffi-abi" => ffi_checked == ffi,
            _ => true,
        };
        self.rules
            .iter()
            .copied()
            .filter(move |rule| saw_every_file && had_input(rule) && !self.violated.contains(rule.code))
    }

    pub fn lacks_source(&self) -> bool {
        self.violated.contains(MISSING_SOURCE)
    }

    /// Whether a finding of `rule` in this item could hide behind a launch that was not checked.
    pub fn is_blind(&self, rule: &str, path: String, item: &str) -> bool {
        NEED_CHECKED_LAUNCHES.contains(&rule) && self.unchecked_items.contains(&(path, item.to_owned()))
    }

    pub fn is_complete(&self) -> bool {
        self.errors.is_empty() && !self.skipped.iter().any(|skipped| skipped.fatal)
    }
}

/// A violation that settings and suppressions have let through.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static RuleInfo,
    pub severity: Severity,
    /// Whether it is at or above the `fail-on` level that governs its file.
    pub fails: bool,
    pub location: Location,
    pub what: String,
    pub fix: String,
    pub memory: String,
    pub symbols: Vec<Name>,
    pub related: Vec<(Location, String)>,
    /// What to put in each place to mend it, with the line ends of that file. They are in order, and do not overlap.
    pub edits: Vec<(Location, String)>,
    pub identity: Identity,
    pub gravity: Gravity,
    /// Equal between runs, and different for each finding of a run.
    pub fingerprint: String,
}

impl Finding {
    /// The primary location, then the related ones.
    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        std::iter::once(&self.location).chain(self.related.iter().map(|(location, _)| location))
    }

    pub fn order(&self) -> impl Ord + use<> {
        let Location { path, start, .. } = &self.location;
        (Reverse(self.severity), path.clone(), start.line, self.rule.code, self.location.span.range().start)
    }
}

/// What makes a finding the same one after lines have moved or been reformatted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    /// From the project root.
    pub path: String,
    pub item: String,
    pub rule: String,
    pub text: String,
}

/// What may change about a finding while it keeps its identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gravity {
    pub severity: Severity,
    /// See [`super::Violation::kind`].
    pub kind: String,
    /// In how many ways the code comes to it, such as the calls of a helper.
    pub routes: u32,
}

impl Gravity {
    /// Whether accepting this accepts `other` too.
    pub fn covers(&self, other: &Gravity) -> bool {
        self.kind == other.kind && self.severity >= other.severity && self.routes >= other.routes
    }
}

#[derive(Clone, Debug)]
pub struct Location {
    pub root: Arc<Path>,
    pub file: Arc<SourceFile>,
    /// From the working directory, with forward slashes.
    pub path: String,
    /// From the git top level, or else the root, with forward slashes.
    pub repository_path: String,
    pub span: Span,
    pub start: Position,
    pub end: Position,
}

impl Location {
    pub fn absolute(&self) -> PathBuf {
        self.root.join(&self.file.path)
    }
}

/// A file that was not audited, or not all of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    /// From the working directory.
    pub path: String,
    pub reason: String,
    /// Whether it makes the audit incomplete; if not, it is only a note.
    pub fatal: bool,
    /// Whether findings were wanted in it.
    pub is_in_scope: bool,
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Coverage {
    pub files: usize,
    pub kernels: usize,
    /// Those whose threads were run, and those for which that went to the end.
    #[serde(skip)]
    pub kernels_tried: usize,
    pub kernels_analysed: usize,
    pub launches: usize,
    pub launches_checked: usize,
    pub arguments: usize,
    pub arguments_typed: usize,
    pub ffi: usize,
    pub ffi_checked: usize,
}

impl Coverage {
    pub fn add(&mut self, files: usize, boundary: &Boundary) {
        self.files += files;
        self.kernels += boundary.kernels.len();
        for inspection in boundary.kernels.iter().filter_map(|kernel| kernel.inspection) {
            self.kernels_tried += 1;
            self.kernels_analysed += usize::from(inspection.obstacle().is_none());
        }
        self.launches += boundary.launches.len();
        for launch in boundary.launches.iter().filter(|site| site.unchecked.is_none()) {
            self.launches_checked += 1;
            self.arguments += launch.arguments;
            self.arguments_typed += launch.arguments_typed;
        }
        self.ffi += boundary.ffi.len();
        self.ffi_checked += boundary.ffi.iter().filter(|site| site.unchecked.is_none()).count();
    }
}

/// The boundary with its places located, for `foxaudit map`.
#[derive(Default)]
pub struct Map {
    pub kernels: Vec<(Location, Definition)>,
    pub launches: Vec<MappedSite>,
    pub ffi: Vec<MappedSite>,
    /// The strings that name a kernel.
    pub names: Vec<MappedSite>,
}

pub struct MappedSite {
    pub location: Location,
    pub symbols: Vec<Name>,
    pub targets: Vec<(Location, Definition)>,
    pub unchecked: Option<Unchecked>,
}
