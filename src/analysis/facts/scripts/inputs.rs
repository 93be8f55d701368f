//! The CUDA files that a script or an `include_str!` takes, and what a script brings about by itself.

use super::Scripts;
use super::directives::{Directive, Watched};
use super::paths::Pattern;
use super::steps::Step;
use super::tools::{Tool, Word};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::api::build_helpers::BUILD_HELPERS;
use std::path::PathBuf;

const INCLUDES: [&str; 2] = ["include_str", "include_bytes"];

pub struct Input {
    /// From the root.
    pub place: PathBuf,
    pub demand: Demand,
    /// The strings that its path is put together from.
    pub literals: Vec<Span>,
}

#[derive(Clone, std::marker::Copy, PartialEq, Eq)]
pub enum Demand {
    File,
    /// The `.cu` files in a folder, at any depth.
    Kernels,
    /// A folder that another build system takes.
    Folder,
}

/// What one script takes and makes.
#[derive(Default)]
pub struct Supplies {
    pub inputs: Vec<Input>,
    pub downloads: bool,
    pub runs_generator: bool,
    written: Vec<Pattern>,
    watched: Vec<Pattern>,
}

impl Supplies {
    /// Whether the script may write the input. One that watches the files of a folder does not make them all.
    pub fn makes(&self, input: &Input) -> bool {
        let place = input.place.to_string_lossy().replace('\\', "/");
        let is_inside = |path: &Pattern| path.0.strip_prefix(&place).is_some_and(|rest| rest.starts_with('/'));
        let is_vague = |path: &Pattern| path.0.starts_with('*') && path.0.ends_with('*');
        let is_watched =
            input.demand == Demand::Kernels && self.watched.iter().any(|path| is_inside(path) && path.0.contains('*'));
        !is_watched
            && self.written.iter().any(|path| {
                is_inside(path)
                    || !is_vague(path)
                        && Pattern::covering(&place).any(|whole| !whole.is_empty() && path.matches(whole))
            })
    }
}

impl Input {
    /// `path` is from the root. One with a hole stands for the folder before the hole.
    fn of(path: &Pattern, literals: &[Span]) -> Option<Input> {
        let is_kernel = path.0.ends_with(".cu");
        let (place, demand) = match path.0.split_once(['*', '?', '[', '{']) {
            _ if !is_kernel && !path.0.ends_with(".cuh") || path.0.contains([':', '=']) => return None,
            Some((start, _)) => (start.rsplit_once('/')?.0, if is_kernel { Demand::Kernels } else { Demand::Folder }),
            None => (path.0.as_str(), Demand::File),
        };
        Some(Input { place: place.into(), demand, literals: literals.into() }).filter(|it| !it.place.has_root())
    }
}

impl Scripts<'_> {
    pub(super) fn supplies(
        &self,
        package: &Package,
        steps: &[Step],
        tools: &[Tool],
        directives: &[Directive],
    ) -> Supplies {
        let inside = |word: &Word| word.text.inside(&package.dir);
        let mut found = Supplies::default();
        for tool in tools {
            let is_whole =
                tool.kind.helper().is_some_and(|helper| !helper.runs_nvcc && helper.files.iter().next().is_none());
            let sources = tool.sources_and_flags().0;
            let inputs = sources.iter().filter_map(|word| Input::of(&inside(word), &word.literals));
            found.inputs.extend(inputs.map(|it| if is_whole { Input { demand: Demand::Folder, ..it } } else { it }));
            let programs = || tool.given(&["new"]).filter(|_| tool.kind.is_command()).map(|word| word.text.0.as_str());
            let fetches =
                || tool.given(&["arg", "args"]).any(|word| matches!(&*word.text.0, "clone" | "fetch" | "submodule"));
            found.downloads |= programs().any(|it| BUILD_HELPERS.downloaders.has(it) || it == "git" && fetches());
            found.runs_generator |= programs().any(|it| BUILD_HELPERS.generators.has(it));
        }
        found.downloads |=
            package.build_dependencies.iter().any(|it| BUILD_HELPERS.downloading_crates.has(it.as_str()));
        let mut seekers = FxHashMap::default();
        for step in steps {
            let Some((access, path)) = step.call().and_then(access_of) else { continue };
            for word in self.words(&Name::default(), path, step) {
                match access {
                    Access::Write => found.written.push(inside(&word)),
                    Access::Glob => found.inputs.extend(Input::of(&inside(&word), &word.literals)),
                    Access::List
                        if *seekers.entry(step.event.home).or_insert_with_key(|&home| seeks_kernels(steps, home)) =>
                    {
                        found.inputs.extend(Input::of(&Pattern(inside(&word).0 + "/*.cu"), &word.literals))
                    }
                    Access::List => {}
                }
            }
        }
        let watched = directives.iter().filter_map(|directive| directive.watches(Watched::Path));
        found.watched = watched.map(|path| path.inside(&package.dir)).collect();
        found
    }

    /// The CUDA files that a Rust file includes as text.
    pub fn included_by(&self, unit: UnitId) -> Vec<Input> {
        let Some(file) = self.project.file(unit).filter(|file| file.names("include_") && file.names(".cu")) else {
            return Vec::new();
        };
        let may_include = |item: &Item| {
            item.function().is_none_or(|function| INCLUDES.iter().any(|name| function.mentions(Mention::call(name))))
        };
        let package = self.resolver.index.crates.package(unit).map(|package| package.dir.clone()).unwrap_or_default();
        let mut found = Vec::new();
        for body in self
            .project
            .items_of(unit)
            .filter(|(_, item)| may_include(item))
            .filter_map(|(id, _)| self.project.body(id))
        {
            body.value.walk(&mut |expr| {
                if let ExprKind::Macro { name, args } = &expr.kind
                    && let ([path], true) = (&args[..], INCLUDES.contains(&name.as_str()))
                {
                    let mut literals = Vec::new();
                    let text = spelled(path, &mut literals);
                    let path = match text.strip_prefix(PACKAGE) {
                        Some(rest) => Pattern(format!(".{rest}")).inside(&package),
                        None => Pattern(text).inside(&file.path.with_file_name("")),
                    };
                    found.extend(Input::of(&path, &literals));
                }
            });
        }
        found
    }
}

/// Stands for `env!("CARGO_MANIFEST_DIR")`.
const PACKAGE: &str = "\0";

/// The operand of an `include_str!`, which can only be made of literals and macros.
fn spelled(path: &Expr, literals: &mut Vec<Span>) -> String {
    match &path.kind {
        ExprKind::Literal(Literal::Text(text)) => {
            literals.push(path.span);
            text.to_string()
        }
        ExprKind::Format(parts) => parts.iter().map(|part| spelled(part, literals)).collect(),
        ExprKind::Expansion(inner) => spelled(inner, literals),
        ExprKind::Macro { name, args } if name == "env" && args.iter().any(names_package_folder) => PACKAGE.into(),
        _ => "*".into(),
    }
}

fn names_package_folder(variable: &Expr) -> bool {
    matches!(&variable.kind, ExprKind::Literal(Literal::Text(name)) if name == "CARGO_MANIFEST_DIR")
}

#[derive(Clone, std::marker::Copy)]
enum Access {
    Write,
    List,
    Glob,
}

/// What a call of the standard library or of a crate for files does, and with which path.
fn access_of(call: &Call) -> Option<(Access, &Value)> {
    let owner = if let Target::Library(path) = &call.target { path.iter().nth_back(1).map(Name::as_str) } else { None };
    Some(match (owner, call.library_name()?, &call.args[..]) {
        (_, "read_dir", [folder]) | (Some("WalkDir"), "new", [folder]) => (Access::List, folder),
        (Some(_), "glob", [pattern]) => (Access::Glob, pattern),
        (Some(_), "write", [path, _])
        | (Some(_), "copy" | "rename", [_, path])
        | (Some(_), "create" | "create_new", [path])
        | (None, "open" | "unpack" | "extract", [_, path]) => (Access::Write, path),
        _ => return None,
    })
}

/// Whether a function that lists a folder knows CUDA's extension, and so may be after more than images or shaders.
fn seeks_kernels(steps: &[Step], function: ItemId) -> bool {
    let labels = ["cu", ".cu"].map(|extension| Key::of(Name::new(extension)));
    let is_extension = |part: &Value| part.label().is_some_and(|label| labels.contains(&label));
    steps.iter().filter(|step| step.event.home == function).any(|step| match &step.event.kind {
        EventKind::Call(call) => call.args.iter().chain([&call.result]).any(|value| value.involves(is_extension)),
        EventKind::Branch(branch) => {
            let tests = branch.arms.iter().flat_map(|arm| arm.guard.iter());
            branch.condition.involves(is_extension) || tests.flat_map(|test| &test.labels).any(|it| labels.contains(it))
        }
        _ => false,
    })
}
