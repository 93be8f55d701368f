//! Which definition a macro's name means.

use super::Definition;
use crate::model::{FileId, FlawKind, Name, Package, SourceFile, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub struct MacroTable {
    /// Each list is in the order of spans.
    by_name: FxHashMap<Name, Vec<Arc<Definition>>>,
    by_file: FxHashMap<FileId, Vec<Arc<Definition>>>,
    /// The crates that the project uses and does not hold.
    external: FxHashSet<Name>,
    /// Of the definitions that have a namesake, those that are offered to other files.
    offered: FxHashSet<Span>,
}

impl MacroTable {
    pub fn new<'d>(definitions: impl Iterator<Item = &'d Arc<Definition>>, packages: &[Package]) -> Self {
        let used = packages.iter().flat_map(|package| package.dependencies.iter().chain(&package.build_dependencies));
        let mut external: FxHashSet<_> = used.cloned().chain(["std", "core", "alloc"].map(Name::new)).collect();
        packages.iter().for_each(|package| _ = external.remove(&package.name));
        let mut table = MacroTable { external, ..MacroTable::default() };
        for definition in definitions {
            table.by_file.entry(definition.file.id).or_default().push(definition.clone());
            table.by_name.entry(definition.name.clone()).or_default().push(definition.clone());
        }
        table.by_name.values_mut().for_each(|all| all.sort_by_key(|definition| definition.span));
        let namesakes = table.by_name.values().filter(|all| all.len() > 1).flatten();
        table.offered = namesakes.filter(|it| is_offered(it)).map(|it| it.span).collect();
        table
    }

    /// The definition in which `span` lies.
    pub fn around(&self, span: Span) -> Option<Span> {
        let all = self.by_file.get(&span.file)?;
        let next = all.get(all.partition_point(|definition| definition.span.end < span.end))?;
        Some(next.span).filter(|definition| definition.contains(span))
    }
}

/// What every piece of one file is parsed with.
pub struct Context {
    pub file: Arc<SourceFile>,
    pub macros: Arc<MacroTable>,
    /// What the file's `use` declarations make of a name: another of the project's macros, or none of them.
    imported: OnceLock<FxHashMap<Name, Option<Name>>>,
    /// The invocations that have run into a limit.
    pub(super) refusals: Mutex<Vec<FlawKind>>,
}

impl Context {
    pub fn new(file: Arc<SourceFile>, macros: Arc<MacroTable>) -> Self {
        Context { file, macros, imported: OnceLock::new(), refusals: Mutex::default() }
    }

    /// The file itself, or that of a macro.
    pub fn file_of(&self, span: Span) -> &SourceFile {
        self.macros.by_file.get(&span.file).and_then(|all| all.first()).map_or(&self.file, |first| &first.file)
    }

    /// The macro that `name` invokes at `site`: the last one above it in its file, else the nearest by folder,
    /// and of those one that is offered to other files.
    pub fn resolve(&self, name: &str, site: Span) -> Option<&Arc<Definition>> {
        let MacroTable { by_name, external, offered, .. } = &*self.macros;
        let all = by_name.get(name).map_or(&[][..], Vec::as_slice);
        if all.is_empty() && (by_name.is_empty() || is_known_by_name(name)) {
            return None;
        }
        let before = self.file_of(site).text.get(..site.start as usize).unwrap_or_default();
        let qualifier = before.strip_suffix("::").and_then(|path| path.rsplit(|letter| !is_word(letter)).next());
        if qualifier.is_some_and(|qualifier| external.contains(qualifier)) {
            return None;
        }
        if let Some(own) =
            all[..all.partition_point(|it| it.span <= site)].last().filter(|it| it.span.file == site.file)
        {
            return Some(own);
        }
        let all = match self.imported.get_or_init(|| self.read_imports()).get(name).filter(|_| qualifier.is_none()) {
            Some(original) => by_name.get(original.as_ref()?)?,
            None => all,
        };
        let nearness = |definition: &&Arc<Definition>| {
            definition.file.path.iter().zip(&self.file.path).take_while(|(theirs, ours)| theirs == ours).count()
        };
        all.iter()
            .min_by_key(|it| (Reverse(nearness(it)), !offered.contains(&it.span), it.file.path.as_os_str()))
            .filter(|_| !is_known_by_name(name))
    }

    /// From the text, since item macros are expanded before the outline is complete.
    fn read_imports(&self) -> FxHashMap<Name, Option<Name>> {
        let (MacroTable { by_name, external, .. }, text) = (&*self.macros, &self.file.text);
        let (mut imported, mut done) = (FxHashMap::default(), 0);
        for start in memchr::memmem::find_iter(text.as_bytes(), "use ") {
            let Some(before) = text.get(done..start).map(|before| before.trim_end_matches([' ', '\t'])) else {
                continue;
            };
            if !(before.is_empty() || before.ends_with(['\n', ';', '{', '}', ']', ')']) || before.ends_with("pub")) {
                continue;
            }
            done = text[start..].find(';').map_or(text.len(), |length| start + length);
            let words = text[start..done].split(|letter| !is_word(letter)).filter(|word| !word.is_empty());
            let words: Vec<_> = words.skip(1).collect();
            if words.first().is_some_and(|&root| external.contains(root)) {
                imported.extend(
                    words.iter().filter(|&&word| by_name.contains_key(word)).map(|word| (Name::new(word), None)),
                );
            } else {
                let renames = words.windows(3).filter(|run| run[1] == "as" && by_name.contains_key(run[0]));
                imported.extend(renames.map(|run| (run[2].into(), Some(run[0].into()))));
            }
        }
        imported
    }
}

/// By `#[macro_export]`, by a `use` of its name, or from the file of a parent module.
fn is_offered(Definition { file, span, name, .. }: &Definition) -> bool {
    let head = file.text[span.start as usize..].split("macro_rules").next().unwrap_or_default();
    let above = file.text[..span.start as usize].lines().rev().map(str::trim);
    let mut attributes = above.take_while(|line| line.is_empty() || line.starts_with(['#', '/'])).chain([head]);
    attributes.any(|line| line.contains("#[macro_export"))
        || file.text.contains(&format!("use {name};"))
        || ["lib.rs", "main.rs", "mod.rs"].iter().any(|parent| file.path.ends_with(parent))
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Macros that rules know by name, even in the project that defines them.
fn is_known_by_name(name: &str) -> bool {
    let family =
        ["gpu_", "cuda_tile_", "debug_", "e"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    family.starts_with("assert")
        || matches!(family, "print" | "println" | "printf" | "format" | "vec" | "panic" | "write" | "writeln")
}
