//! The project as the analysis reads it. Each read is recorded, so that an edit can drop what depended on it.

use crate::analysis::memo::{Input, read};
use crate::model::*;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub struct Program<'p> {
    project: &'p Project,
    /// For quoting and for paths. Whoever has a span has read the unit that it came from.
    pub sources: &'p Sources,
    pub options: &'p OptionsByFile,
}

impl<'p> Program<'p> {
    pub fn new(project: &'p Project) -> Self {
        Program { project, sources: &project.sources, options: &project.options }
    }

    pub fn item(self, id: ItemId) -> &'p Item {
        read(Input::Item(id));
        self.project.item(id)
    }

    /// The item, for a reader that keeps no position and looks at no function's signature or body.
    pub fn declaration(self, id: ItemId) -> &'p Item {
        read(Input::Interface(id.unit));
        let item = self.project.item(id);
        if matches!(item.kind, ItemKind::Record(_)) {
            read(Input::Signature(id));
        }
        item
    }

    /// The same, for one that looks at a signature too.
    pub fn header(self, id: ItemId) -> &'p Item {
        read(Input::Signature(id));
        self.declaration(id)
    }

    pub fn signature(self, function: ItemId) -> Option<&'p Signature> {
        Some(self.header(function).function()?.signature.get())
    }

    pub fn constant(self, id: ItemId) -> Option<&'p Constant> {
        if let ItemKind::Constant(constant) = &self.item(id).kind { Some(constant.get()) } else { None }
    }

    /// The body of a function or the value of a constant, which this parses.
    pub fn body(self, id: ItemId) -> Option<&'p Body> {
        match &self.item(id).kind {
            ItemKind::Function(function) => function.body.as_ref().map(Deferred::get),
            ItemKind::Constant(constant) => constant.get().value.as_ref(),
            _ => None,
        }
    }

    /// For what the unit declares and includes; [`Self::whole_unit`] is for positions.
    pub fn unit(self, id: UnitId) -> &'p Unit {
        read(Input::Interface(id));
        self.project.unit(id)
    }

    pub fn whole_unit(self, id: UnitId) -> &'p Unit {
        read(Input::Text(id));
        self.project.unit(id)
    }

    /// No edit changes a unit's language or its file.
    pub fn language(self, id: UnitId) -> Language {
        self.project.unit(id).language
    }

    /// An edit that changes this changes the unit's outline.
    pub fn is_evidence(self, id: UnitId) -> bool {
        self.project.unit(id).is_evidence
    }

    pub fn file(self, id: UnitId) -> Option<&'p SourceFile> {
        self.sources.get(self.project.unit(id).file).map(|file| &**file)
    }

    /// All but those that are evidence.
    pub fn unit_ids(self) -> impl Iterator<Item = UnitId> + use<> {
        self.project.unit_ids().take(self.project.units.partition_point(|unit| !unit.is_evidence))
    }

    pub fn units_in(self, language: Language) -> impl Iterator<Item = UnitId> + use<'p> {
        self.unit_ids().filter(move |&unit| self.language(unit) == language)
    }

    pub fn items_of(self, unit: UnitId) -> impl Iterator<Item = (ItemId, &'p Item)> {
        read(Input::Text(unit));
        self.project.items_of(unit)
    }

    /// For their names and kinds. What is inside a struct must be read through [`Self::declaration`].
    pub fn declarations_of(self, unit: UnitId) -> impl Iterator<Item = (ItemId, &'p Item)> {
        read(Input::Interface(unit));
        self.project.items_of(unit)
    }

    /// The same for every unit.
    pub fn declarations(self) -> impl Iterator<Item = (ItemId, &'p Item)> {
        read(Input::AnyInterface);
        self.unit_ids().flat_map(move |unit| self.project.items_of(unit))
    }

    /// Whether the unit's code, comments aside, has `word`: whole if it is capitalised, else as part of a name too.
    pub fn names(self, unit: UnitId, word: &str) -> bool {
        read(Input::Word(Word::of(word)));
        self.file(unit).is_some_and(|file| file.names(word))
    }

    /// Whether the unit's code has the whole word.
    pub fn has_word(self, unit: UnitId, word: &str) -> bool {
        if Words::is_indexed(word) {
            return self.names(unit, word);
        }
        read(Input::Word(Word::of(word)));
        self.file(unit).is_some_and(|file| !file.uses_of(word).is_empty())
    }

    /// Whether the unit is CUDA, or its code names a GPU library or one of its types.
    pub fn names_gpu(self, unit: UnitId) -> bool {
        read(Input::NamesGpu(unit));
        self.language(unit) == Language::Cuda || self.file(unit).is_some_and(|file| file.words().name_gpu)
    }

    /// Whether a line of the unit, or of a file that it includes, has both `extern` and `__shared__`.
    pub fn declares_dynamic_shared(self, id: UnitId) -> bool {
        read(Input::DynamicShared);
        let unit = self.unit(id);
        let mut files = std::iter::once(&unit.file).chain(&unit.includes).filter_map(|&file| self.sources.get(file));
        files.any(|file| file.words().declare_dynamic_shared)
    }

    /// The C and C++ sources that are not audited and have one of the whole `words`. No edit of such a file is recorded,
    /// so nothing that is remembered may rest on them.
    pub fn unread_sources_with(self, words: &[&str]) -> Vec<&'p SourceFile> {
        let read: FxHashSet<_> = self.unit_ids().map(|unit| self.project.unit(unit).file).collect();
        let plain = self.sources.iter().filter(|file| matches!(file.kind, FileKind::Cpp | FileKind::C));
        let unread = plain.filter(|file| !read.contains(&file.id)).map(|file| &**file);
        unread.filter(|file| words.iter().any(|word| !file.uses_of(word).is_empty())).collect()
    }

    /// The functions of the unit that have the whole word in their code.
    pub fn functions_naming(self, unit: UnitId, word: &str) -> Vec<ItemId> {
        read(Input::Word(Word::of(word)));
        let uses = self.file(unit).map(|file| file.uses_of(word)).filter(|uses| !uses.is_empty());
        uses.iter().flat_map(|uses| naming(self.unit(unit), uses)).map(|index| ItemId { unit, index }).collect()
    }
}

/// The positions of the functions that have one of the `uses`, which are offsets in order.
pub fn naming(unit: &Unit, uses: &[u32]) -> impl Iterator<Item = u32> {
    let has_use = |span: Span| uses.get(uses.partition_point(|&at| at < span.start)).is_some_and(|&at| at < span.end);
    let items = (0..).zip(&unit.items).take_while(|_| !uses.is_empty());
    items.filter(move |(_, item)| item.function().is_some() && has_use(item.span)).map(|(index, _)| index)
}
