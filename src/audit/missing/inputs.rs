//! The CUDA files and folders that Rust code takes, and what a build script brings about by itself.

use super::spelling::{HOLE, PACKAGE, Placed, Speller, Spelling};
use crate::model::{Body, Expr, ExprKind, Item, ItemKind, Mention, Package, Span, Unit, fits_pieces, tidy};
use crate::source::paths;
use std::path::{Path, PathBuf};

const INCLUDES: [&str; 2] = ["include_str", "include_bytes"];
/// The calls of `Command`, cc, bindgen_cuda, cudaforge and glob that take files or patterns.
const TAKE_FILES: [&str; 9] =
    ["arg", "args", "file", "files", "kernel_paths", "kernel_paths_glob", "source_files", "source_glob", "glob"];
const DOWNLOADERS: [&str; 2] = ["curl", "wget"];
const DOWNLOADING_CRATES: [&str; 5] = ["curl", "git2", "gix", "reqwest", "ureq"];
/// The programs that run code which may write any file.
const GENERATORS: [&str; 7] = ["bash", "make", "perl", "python", "python3", "sh", "uv"];

/// A CUDA file, or a folder of them.
pub struct Input {
    /// From the root. There are several if a command may run in another folder.
    pub places: Vec<PathBuf>,
    pub is_folder: bool,
    pub literals: Vec<Span>,
}

/// What one build script does.
#[derive(Default)]
pub struct Build {
    pub inputs: Vec<Input>,
    pub downloads: bool,
    pub runs_generator: bool,
    /// From the root, with holes.
    written: Vec<PathBuf>,
}

/// What a call does with a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Compile,
    CompileFolder,
    List,
    Write,
    Enter,
    Run,
}

impl Build {
    /// `units` are the script and its modules.
    pub fn of<'p>(package: &Package, units: impl Iterator<Item = &'p Unit>) -> Build {
        let bodies = bodies(units.flat_map(|unit| &unit.items));
        let (mut speller, mut uses) = (Speller::new(&bodies), Vec::new());
        for (at, (_, body)) in bodies.iter().enumerate() {
            body.value.walk(&mut |expr| {
                if let Some((how, path)) = use_of(expr, package)
                    && (how != Use::List || seeks_kernels(&mut speller, at, body))
                {
                    uses.extend(speller.spell(Placed(at, path)).into_iter().map(|path| (how, path)));
                }
            });
        }
        let used = |wanted: Use| uses.iter().filter(move |(how, _)| *how == wanted).map(|(_, path)| path);
        let says = |how: Use, words: &[&str]| used(how).any(|word| words.contains(&&*word.text));
        let here = [package.dir.clone()];
        let entered = used(Use::Enter).map(|folder| place(&folder.text, &package.dir, package));
        let starts: Vec<_> = here.iter().cloned().chain(entered).collect();
        let files = used(Use::Compile).filter_map(|path| Input::files(path, &starts, package));
        let folders = used(Use::CompileFolder).chain(used(Use::List));
        Build {
            inputs: files.chain(folders.filter_map(|path| Input::new(path, &path.text, &here, package))).collect(),
            downloads: says(Use::Run, &DOWNLOADERS)
                || says(Use::Run, &["git"]) && says(Use::Compile, &["clone", "fetch", "submodule"])
                || package.build_dependencies.iter().any(|name| DOWNLOADING_CRATES.contains(&name.as_str())),
            runs_generator: says(Use::Run, &GENERATORS),
            written: used(Use::Write).map(|path| place(&path.text, &package.dir, package)).collect(),
        }
    }

    /// Whether the script may write this file, or into this folder.
    pub fn writes(&self, place: &Path) -> bool {
        self.written.iter().any(|written| {
            let pattern = written.to_string_lossy();
            let is_vague = pattern.starts_with(HOLE) && pattern.ends_with(HOLE);
            written.starts_with(place)
                || place.starts_with(written)
                || !is_vague && fits_pieces(&place.to_string_lossy(), pattern.split(HOLE))
        })
    }
}

impl Input {
    /// What `unit`, which lies in `folder`, includes as text.
    pub fn included_by(unit: &Unit, folder: &Path, package: &Package) -> Vec<Input> {
        let may_include = |item: &&Item| {
            item.function().is_none_or(|function| INCLUDES.iter().any(|name| function.mentions(Mention::call(name))))
        };
        let bodies = bodies(unit.items.iter().filter(may_include));
        let (mut speller, mut paths) = (Speller::new(&bodies), Vec::new());
        for (at, (_, body)) in bodies.iter().enumerate() {
            body.value.walk(&mut |expr| {
                if let ExprKind::Macro { name, args } = &expr.kind
                    && let ([path], true) = (&args[..], INCLUDES.contains(&name.as_str()))
                {
                    paths.extend(speller.spell(Placed(at, path)));
                }
            });
        }
        paths.iter().filter_map(|path| Input::files(path, &[folder.to_owned()], package)).collect()
    }

    /// A path with a hole stands for the folder before the hole.
    fn files(path: &Spelling, starts: &[PathBuf], package: &Package) -> Option<Input> {
        let is_flag = path.text.starts_with('-') || path.text.contains('=');
        match path.text.split_once([HOLE, '?', '[', '{']) {
            _ if is_flag || !is_cuda(&path.text) => None,
            Some((start, _)) => Input::new(path, start.rsplit_once('/')?.0, starts, package),
            None => Some(Input { is_folder: false, ..Input::new(path, &path.text, starts, package)? }),
        }
    }

    /// `None` for a place that is unknown, or that differs from machine to machine.
    fn new(path: &Spelling, text: &str, starts: &[PathBuf], package: &Package) -> Option<Input> {
        let places: Vec<_> = starts.iter().map(|start| place(text, start, package)).collect();
        let is_known = |place: &PathBuf| !place.has_root() && !place.to_string_lossy().contains([HOLE, PACKAGE, ':']);
        places.iter().all(is_known).then(|| Input { places, is_folder: true, literals: path.literals.clone() })
    }
}

fn use_of<'p>(expr: &'p Expr, package: &Package) -> Option<(Use, &'p Expr)> {
    let (owner, name, args) = match &expr.kind {
        ExprKind::Method(call) if call.name == "read_dir" => return Some((Use::List, &call.receiver)),
        ExprKind::Method(call) => ("", call.name.as_str(), &call.args[..]),
        _ => expr.as_call().map(|(path, args)| (path.qualifier().map_or("", |it| it.as_str()), path.name(), args))?,
    };
    let has_cmake = || package.build_dependencies.iter().any(|name| name == "cmake");
    Some(match (owner, name, args) {
        (_, _, [path]) if TAKE_FILES.contains(&name) => (Use::Compile, path),
        (_, "source_dir", [folder]) | ("cmake", "build", [folder]) => (Use::CompileFolder, folder),
        ("Config", "new", [folder]) if has_cmake() => (Use::CompileFolder, folder),
        (_, "read_dir", [folder]) | ("WalkDir", "new", [folder]) => (Use::List, folder),
        (_, "write", [path, _]) | (_, "copy" | "rename", [_, path]) => (Use::Write, path),
        (_, "create" | "create_new" | "unpack" | "extract", [path]) | ("", "open", [path]) => (Use::Write, path),
        (_, "current_dir", [folder]) => (Use::Enter, folder),
        ("Command", "new", [program]) => (Use::Run, program),
        _ => return None,
    })
}

/// Whether a function that lists a folder knows CUDA's extension, and so may be after more than images or shaders.
fn seeks_kernels<'p>(speller: &mut Speller<'p>, at: usize, body: &'p Body) -> bool {
    let mut seeks = false;
    body.value.walk(&mut |expr| {
        if let ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::Path(_) = expr.kind {
            seeks |= speller.spell(Placed(at, expr)).iter().any(|word| matches!(&*word.text, "cu" | ".cu"));
        }
    });
    seeks
}

fn bodies<'p>(items: impl Iterator<Item = &'p Item>) -> Vec<(&'p str, &'p Body)> {
    let body = |item: &'p Item| match &item.kind {
        ItemKind::Function(function) => Some(function.body.as_ref()?.get()),
        ItemKind::Constant(constant) => constant.get().value.as_ref(),
        _ => None,
    };
    items.filter_map(|item| Some((item.name.as_str(), body(item)?))).collect()
}

/// From the root, unless it starts with a hole.
fn place(text: &str, start: &Path, package: &Package) -> PathBuf {
    match text.strip_prefix(PACKAGE) {
        Some(rest) => tidy(&package.dir.join(rest.trim_start_matches('/'))),
        None if text.starts_with(HOLE) => text.into(),
        None => tidy(&start.join(text)),
    }
}

fn is_cuda(path: &str) -> bool {
    paths::kind(Path::new(path)).is_some_and(|kind| kind.is_cuda())
}
