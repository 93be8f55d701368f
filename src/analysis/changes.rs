//! Which inputs of the analysis differ between two states of one project.
//!
//! An edit is *confined* if it changes only functions, Rust's structs and comments, and leaves the outline of its unit
//! as it is. It then changes the items that it touches or moves. Any other edit changes all of its unit.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memo::Input;
use super::resolve::naming;
use crate::model::*;

/// The two projects have the same files and units.
pub fn between<'p>(before: &'p Project, after: &'p Project) -> Vec<Input<'p>> {
    let rebuilt: Vec<_> = after.unit_ids().filter_map(|id| Rebuilt::of(id, before, after)).collect();
    let edited = rebuilt.iter().filter(|it| it.new.unit.embedded.is_none() && it.old.file.text != it.new.file.text);
    let edits: FxHashMap<_, _> = edited.map(|it| (it.new.file.id, it.confined_edit())).collect();
    // Macros and strings are then where they were, so a unit that uses them is as it was.
    let is_in_place = edits.values().all(|edit| edit.as_ref().is_some_and(|edit| !edit.moves_rest));
    let is_edited = |span: Span| {
        let edit = edits.get(&span.file).and_then(Option::as_ref);
        edit.is_some_and(|edit| overlap(span, &edit.lines))
    };
    let mut changed = Vec::new();
    for it in &rebuilt {
        let (id, unit) = (it.id, it.old.unit);
        let own = edits.get(&unit.file).filter(|_| unit.embedded.is_none());
        let is_confined = match own {
            Some(edit) => edit.is_some(),
            None => is_in_place && !edits.is_empty() && !unit.embedded.is_some_and(is_edited) && it.keeps_outline(),
        };
        changed.push(Input::Text(id));
        changed.extend(it.words());
        if !is_confined {
            changed.extend(it.everything());
            continue;
        }
        let moves_macros = own.and_then(Option::as_ref).is_some_and(|edit| edit.moves_macros);
        for (item, (old, new)) in before.items_of(id).map(|(item, _)| item).zip(it.items()) {
            let is_elsewhere = old.span.file != unit.file;
            if old.span != new.span || is_edited(old.span) || moves_macros || is_elsewhere && !is_in_place {
                changed.push(Input::Item(item));
                changed.extend((header(old, before) != header(new, after)).then_some(Input::Signature(item)));
                changed.extend((&mentions(old) ^ &mentions(new)).into_iter().map(Input::Mention));
            }
        }
    }
    changed
}

/// A unit that a front end has made again.
struct Rebuilt<'p> {
    id: UnitId,
    old: Version<'p>,
    new: Version<'p>,
}

#[derive(Clone, Copy)]
struct Version<'p> {
    unit: &'p Unit,
    file: &'p Arc<SourceFile>,
}

struct Edit {
    /// In the old text.
    lines: Range<u32>,
    moves_rest: bool,
    /// Rust's, which an earlier item may use.
    moves_macros: bool,
}

impl<'p> Rebuilt<'p> {
    fn of(id: UnitId, before: &'p Project, after: &'p Project) -> Option<Self> {
        let version = |project: &'p Project| {
            let unit = project.unit(id);
            Some(Version { unit, file: project.sources.get(unit.file)? })
        };
        let (old, new) = (version(before)?, version(after)?);
        (!std::ptr::eq(old.unit, new.unit) || !Arc::ptr_eq(old.file, new.file)).then_some(Rebuilt { id, old, new })
    }

    fn items(&self) -> impl Iterator<Item = (&'p Item, &'p Item)> + use<'p> {
        self.old.unit.items.iter().zip(&self.new.unit.items)
    }

    fn confined_edit(&self) -> Option<Edit> {
        let (old, new) = (self.old, self.new);
        let (before, after) = differing_lines(&old.file.text, &new.file.text);
        let is_confined = |(was, is): (&Item, &Item)| {
            let is_touched = was.span.file == old.file.id && (overlap(was.span, &before) || overlap(is.span, &after));
            !is_touched
                || old.file.slice(was.span) == new.file.slice(is.span) && !old.has_macros(was)
                || old.stands_alone(was) && new.stands_alone(is)
        };
        let directives = old.directives(&before);
        let ends_in_comment = |version: Version, lines: &Range<u32>| version.file.words().is_in_comment(lines.end);
        let moves_rest = before.end != after.end;
        let moves_macros = moves_rest && old.file.text[before.end as usize..].contains("macro_rules");
        (self.keeps_outline()
            && old.has_only_items(&before)
            && new.has_only_items(&after)
            && ends_in_comment(old, &before) == ends_in_comment(new, &after)
            && directives == new.directives(&after)
            && !directives.iter().any(|line| ["define", "undef", "include"].iter().any(|word| line.contains(word)))
            && self.items().all(is_confined))
        .then_some(Edit { lines: before, moves_rest, moves_macros })
    }

    /// Whether all that is known of its items without parsing them is the same, positions aside.
    fn keeps_outline(&self) -> bool {
        let outline = |item: &'p Item| {
            let function = item.function().map(|it| (it.role, &it.linkage, it.marks, it.body.is_some()));
            let owner = item.owner.as_ref().map(|owner| (&owner.name, &owner.of_trait));
            let kind = std::mem::discriminant(&item.kind);
            (&item.name, &item.module, item.span.file, item.is_conditional, owner, kind, function)
        };
        let (old, new) = (self.old.unit, self.new.unit);
        old.items.iter().map(outline).eq(new.items.iter().map(outline))
            && old.embedded == new.embedded
            && old.is_evidence == new.is_evidence
            && old.includes == new.includes
            && old.imports.get() == new.imports.get()
    }

    /// The questions about the file's words that now have another answer.
    fn words(&self) -> Vec<Input<'p>> {
        let (old, new) = (self.old, self.new);
        if Arc::ptr_eq(old.file, new.file) {
            return Vec::new();
        }
        let users = |version: Version, word: &str| {
            let uses = version.file.uses_of(word);
            (uses.is_empty(), Vec::from_iter(naming(version.unit, &uses)))
        };
        let located = old.file.words().located().into_iter().filter(|word| users(old, word) != users(new, word));
        let words = old.file.words().changed_in(new.file).into_iter().chain(located.map(|word| Word::of(&*word)));
        let mut changed: Vec<_> = words.map(Input::Word).collect();
        let (old, new) = (old.file.words(), new.file.words());
        if old.name_gpu != new.name_gpu {
            changed.extend(self.renamings().chain([Input::NamesGpu(self.id)]));
        }
        changed.extend((old.declare_dynamic_shared != new.declare_dynamic_shared).then_some(Input::DynamicShared));
        changed
    }

    fn renamings(&self) -> impl Iterator<Item = Input<'p>> + use<'p> {
        let imports = [self.old.unit, self.new.unit].into_iter().flat_map(|unit| unit.imports.get());
        imports.filter_map(Import::renaming).flatten().map(|name| Input::Name(name))
    }

    fn everything(&self) -> Vec<Input<'p>> {
        let mut changed = Vec::from_iter(self.renamings().chain([Input::Interface(self.id), Input::AnyInterface]));
        changed.extend((0..self.old.unit.items.len() as u32).map(|index| Input::Item(ItemId { unit: self.id, index })));
        for item in self.old.unit.items.iter().chain(&self.new.unit.items) {
            changed.extend(mentions(item).into_iter().map(Input::Mention).chain([Input::Name(&item.name)]));
        }
        changed
    }
}

impl Version<'_> {
    /// Whether nothing but comments and semicolons lies between the items of these lines.
    fn has_only_items(self, lines: &Range<u32>) -> bool {
        let spans = self.unit.items.iter().map(|item| item.span);
        let items: Extents<()> = spans
            .filter(|span| span.file == self.file.id && overlap(*span, lines))
            .map(|it| (it.start..it.end, ()))
            .collect();
        self.code(lines)
            .all(|(at, byte)| byte.is_ascii_whitespace() || byte == b';' || items.around(at).next().is_some())
    }

    /// Whether it is a function or a Rust struct, and defines nothing but items of its own.
    fn stands_alone(self, item: &Item) -> bool {
        let is_member = |inner: &Item| inner.owner.is_some() && item.span.contains(inner.span);
        let has_own_body = || braces(item, self.file).is_some();
        let is_struct = matches!(item.kind, ItemKind::Record(_)) && self.unit.language == Language::Rust;
        (item.function().is_some() || is_struct)
            && !self.has_macros(item)
            && self.unit.items.iter().all(|inner| !is_member(inner) || std::ptr::eq(inner, item) && has_own_body())
    }

    fn has_macros(self, item: &Item) -> bool {
        self.file.slice(item.span).contains("macro_rules")
    }

    /// Each line of the preprocessor's, but for pragmas.
    fn directives(self, lines: &Range<u32>) -> Vec<String> {
        let code = self.code(lines).map(|(_, byte)| char::from(byte)).filter(|_| self.unit.language == Language::Cuda);
        let is_directive = |line: &&str| line.starts_with('#') && !line.starts_with("#pragma unroll");
        code.collect::<String>().lines().map(str::trim).filter(is_directive).map(str::to_owned).collect()
    }

    /// The bytes that are in no comment, with their offsets.
    fn code(self, lines: &Range<u32>) -> impl Iterator<Item = (u32, u8)> {
        let bytes = lines.clone().zip(self.file.text.bytes().skip(lines.start as usize));
        bytes.filter(move |&(at, _)| !self.file.words().is_in_comment(at))
    }
}

/// The one run of whole lines in each text in which they differ.
fn differing_lines(old: &str, new: &str) -> (Range<u32>, Range<u32>) {
    let (head, tail) = common_ends(old, new);
    let start = old.as_bytes()[..head].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    let tail = tail - old.as_bytes()[old.len() - tail..].iter().position(|&byte| byte == b'\n').unwrap_or(tail);
    (start as u32..(old.len() - tail) as u32, start as u32..(new.len() - tail) as u32)
}

fn overlap(span: Span, lines: &Range<u32>) -> bool {
    span.start < lines.end && lines.start < span.end
}

/// Those of a function's body, unless a macro has made it.
fn braces(item: &Item, file: &SourceFile) -> Option<Span> {
    let function = item.function().filter(|function| function.body.is_some())?;
    if file.kind == FileKind::Rust {
        return function.braces;
    }
    let (header, body) = file.slice(Span { start: item.name_span.end, ..item.span }).split_once('{')?;
    (item.span.contains(item.name_span) && header.trim_end().ends_with(')') && body.ends_with('}'))
        .then(|| Span { start: item.name_span.end + header.len() as u32, ..item.span })
}

/// The text that the item's signature is made from.
fn header<'p>(item: &Item, project: &'p Project) -> Option<&'p str> {
    let file = project.sources.get(item.span.file)?;
    Some(file.slice(Span { end: braces(item, file).map_or(item.span.end, |body| body.start), ..item.span }))
}

fn mentions(item: &Item) -> FxHashSet<Mention> {
    item.function().into_iter().flat_map(|function| &function.mentions).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CUDA: &str =
        "#define N 4\n__global__ void a(int n) { one(n); }  \n// A remark.\n__global__ void b() { two(); }\n";
    const RUST: &str = "use cudarc::X;\nfn a(n: i32) { one(n); }  \n// A remark.\nfn b() { two(); }\nstruct S(u8);\n";

    fn project(text: &str, kind: FileKind) -> Project {
        let (mut sources, options) = (Sources::default(), OptionsByFile::default());
        sources.insert(Arc::new(SourceFile::new(FileId(0), "a".into(), kind, text.into())));
        let mut units = crate::cuda::Frontend::default().units(
            &sources,
            &options,
            &[],
            &Default::default(),
            crate::cuda::Callers::LeftOut,
        );
        units.extend(crate::rust::Frontend::default().lower(&sources, &[]).units);
        Project { sources, units, packages: Vec::new(), options }
    }

    /// The items that replacing `old` changes, with `()` for a signature, or `all`.
    fn changed(kind: FileKind, old: &str, new: &str) -> String {
        let text = if kind == FileKind::Rust { RUST } else { CUDA };
        let (before, after) = (project(text, kind), project(&text.replace(old, new), kind));
        let inputs = between(&before, &after);
        let name = |input: &Input| match *input {
            Input::Item(id) => before.item(id).name.as_str(),
            Input::Signature(_) => "()",
            _ => "",
        };
        let is_whole = inputs.iter().any(|input| matches!(input, Input::Interface(_)));
        if is_whole { "all".into() } else { inputs.iter().map(name).collect() }
    }

    #[test]
    fn a_confined_edit_changes_what_it_touches_or_moves() {
        for (kind, moved) in [(FileKind::Cuda, "b"), (FileKind::Rust, "bS")] {
            assert_eq!(changed(kind, "(n); }  ", "(n+1); }"), "a");
            assert_eq!(changed(kind, "(n)", "(n+1)"), format!("a{moved}"));
            assert_eq!(changed(kind, "A remark", "B remark"), "");
            assert_eq!(changed(kind, "A remark", "Another"), moved);
        }
        assert_eq!(changed(FileKind::Cuda, "int n", "u32 n"), "a()");
        assert_eq!(changed(FileKind::Rust, "i32", "f64"), "a()");
        assert_eq!(changed(FileKind::Rust, "u8", "i8"), "S()");
    }

    #[test]
    fn any_other_edit_changes_the_whole_unit() {
        for (old, new) in [("N 4", "N 5"), ("void b", "void c"), ("one(n);", "\n#define two six\n"), ("// A", "/* A")] {
            assert_eq!(changed(FileKind::Cuda, old, new), "all", "{new}");
        }
        for (old, new) in
            [("struct S", "#[repr(C)] struct T"), ("::X", "::Y"), ("one(n);", "macro_rules! m { () => {} }")]
        {
            assert_eq!(changed(FileKind::Rust, old, new), "all", "{new}");
        }
    }
}
