//! Rust source to lowered units.
//!
//! Every file is lexed and outlined; syn parses an item when the analysis first asks for it.

mod attributes;
mod file;
mod imports;
mod lexer;
mod lower;
mod macros;
mod mentions;
mod nesting;
mod outline;
mod relevance;
mod repair;
mod strings;
#[cfg(test)]
mod tests;
mod token;

use crate::model::{EmbeddedCuda, FileId, FileKind, Linkage, Name, Package, SourceFile, Sources, Unit};
use macros::{Definition, MacroTable};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Keeps its work between calls, so that only what an edit affects is done again.
#[derive(Default)]
pub struct Frontend {
    files: FxHashMap<FileId, Known>,
}

struct Known {
    source: Arc<SourceFile>,
    names_gpu: bool,
    macros: Option<Vec<Arc<Definition>>>,
    lowered: Option<(Arc<Unit>, Vec<EmbeddedCuda>)>,
}

#[derive(Default)]
pub struct Lowered {
    pub units: Vec<Arc<Unit>>,
    pub embedded: Vec<EmbeddedCuda>,
    /// The symbols of every `extern "C"` block.
    pub imported: FxHashSet<Name>,
}

impl Frontend {
    pub fn lower(&mut self, sources: &Sources, packages: &[Package]) -> Lowered {
        let mut changed_macros = self.refresh(sources);
        let relevance = relevance::Relevance::new(
            sources,
            packages,
            self.files.values().filter(|known| known.names_gpu).map(|known| &*known.source),
        );
        let mut wanted: Vec<_> = self.files.values_mut().filter(|known| relevance.wants(&known.source)).collect();
        wanted.sort_by(|a, b| a.source.path.as_os_str().cmp(b.source.path.as_os_str()));
        changed_macros.par_extend(wanted.par_iter_mut().filter(|known| known.macros.is_none()).flat_map_iter(
            |known| {
                known
                    .macros
                    .insert(macros::definitions(&known.source))
                    .iter()
                    .map(|definition| definition.name.clone())
                    .collect::<Vec<_>>()
            },
        ));
        forget_users(&mut wanted, changed_macros);
        let table = Arc::new(MacroTable::new(wanted.iter().flat_map(|known| known.macros.iter().flatten()), packages));
        wanted.par_iter_mut().with_max_len(1).filter(|known| known.lowered.is_none()).for_each(|known| {
            let has_gpu = known.names_gpu || relevance.is_device_crate(&known.source);
            let (unit, embedded) = file::lower(&known.source, &table, has_gpu);
            known.lowered = Some((Arc::new(unit), embedded));
        });
        let mut all = Lowered::default();
        for (unit, embedded) in wanted.iter().filter_map(|known| known.lowered.as_ref()) {
            all.imported.extend(unit.items.iter().filter_map(|item| match &item.function()?.linkage {
                Linkage::Imported(symbol) => Some(symbol.clone()),
                _ => None,
            }));
            all.units.push(unit.clone());
            all.embedded.extend_from_slice(embedded);
        }
        all
    }

    /// Drops what was known of edited and deleted files, and returns the macros that they defined.
    fn refresh(&mut self, sources: &Sources) -> FxHashSet<Name> {
        let stale =
            self.files.extract_if(|&id, known| !sources.get(id).is_some_and(|now| Arc::ptr_eq(now, &known.source)));
        let macros = stale
            .flat_map(|(_, known)| known.macros.unwrap_or_default())
            .map(|definition| definition.name.clone())
            .collect();
        let new: Vec<_> =
            sources.iter().filter(|file| file.kind == FileKind::Rust && !self.files.contains_key(&file.id)).collect();
        self.files.par_extend(new.into_par_iter().map(|source| {
            (
                source.id,
                Known {
                    source: source.clone(),
                    names_gpu: relevance::names_gpu(&source.text),
                    macros: None,
                    lowered: None,
                },
            )
        }));
        macros
    }
}

/// The line ends that follow a `;` or a `}`, outside strings and comments. It does well enough for C too.
pub fn statement_ends(text: &str) -> impl Iterator<Item = usize> {
    let ends = lexer::Lexer::new(FileId::default(), text, 0..text.len())
        .filter(|token| matches!(token.kind, token::Kind::Punct(b';') | token::Kind::Close(b'{')));
    ends.map(|token| token.span.end as usize).filter(|&end| text.as_bytes().get(end) == Some(&b'\n'))
}

/// Forgets the files that invoke one of `changed`, directly or through another macro.
fn forget_users(files: &mut [&mut Known], mut changed: FxHashSet<Name>) {
    if files.iter().all(|known| known.lowered.is_none()) {
        return;
    }
    let uses = |text: &str, names: &FxHashSet<Name>| names.iter().any(|name| text.contains(name.as_str()));
    loop {
        let definitions = files.iter().flat_map(|known| known.macros.iter().flatten());
        let more: Vec<_> = definitions
            .filter(|it| !changed.contains(&it.name) && uses(it.file.slice(it.span), &changed))
            .map(|it| it.name.clone())
            .collect();
        if more.is_empty() {
            break;
        }
        changed.extend(more);
    }
    files.par_iter_mut().filter(|known| uses(&known.source.text, &changed)).for_each(|known| known.lowered = None);
}
