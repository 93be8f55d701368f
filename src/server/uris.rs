//! Between the client's URIs and resolved paths.

use crate::model::Location;
use crate::report::text::uri_path;
use crate::source::{paths, root};
use lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Remembers how the client spells each place, which may be through a link, so as to answer in kind.
#[derive(Default)]
pub struct Uris {
    /// By resolved path: files, and the folders above them.
    spellings: BTreeMap<PathBuf, String>,
    /// What has been made of those, since most paths are asked for many times.
    made: RefCell<FxHashMap<OsString, Option<Uri>>>,
    /// The documents whose text starts with a byte-order mark, which the client counts and a source file lacks.
    pub marked: BTreeSet<PathBuf>,
}

impl Uris {
    /// The resolved path of a `file:` URI.
    pub fn learn(&mut self, uri: &str) -> Option<PathBuf> {
        let resolved = resolve(uri)?;
        self.made.get_mut().clear();
        let uri = well_formed(uri);
        let mut spelling = uri.trim_end_matches('/');
        self.spellings.insert(resolved.clone(), spelling.to_owned());
        for folder in resolved.ancestors().skip(1) {
            spelling = spelling.rsplit_once('/').map_or(spelling, |(above, _)| above);
            if resolve(spelling).as_deref() != Some(folder) {
                break;
            }
            self.spellings.insert(folder.to_owned(), spelling.to_owned());
        }
        Some(resolved)
    }

    pub fn of(&self, path: &Path) -> Option<Uri> {
        self.made.borrow_mut().entry(path.into()).or_insert_with(|| self.spell(path)).clone()
    }

    fn spell(&self, path: &Path) -> Option<Uri> {
        let known = path.ancestors().find_map(|place| Some((place, self.spellings.get(place)?)));
        let uri = match known {
            Some((place, spelling)) if place == path => spelling.clone(),
            Some((place, spelling)) => format!("{spelling}/{}", uri_path(&paths::shown(path, place))),
            None => {
                let slashed = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
                format!("file:///{}", uri_path(slashed.trim_start_matches('/')))
            }
        };
        uri.parse().ok()
    }

    pub fn location(&self, location: &Location) -> Option<lsp_types::Location> {
        Some(lsp_types::Location::new(self.of(&location.absolute())?, self.range(location)))
    }

    pub fn range(&self, location: &Location) -> Range {
        let Range { start, end } = super::positions::range(&location.file, location.span);
        if start.line > 0 {
            return Range { start, end };
        }
        let with_mark = |at: Position| Position { character: at.character + self.mark(&location.absolute(), at), ..at };
        Range::new(with_mark(start), with_mark(end))
    }

    pub fn without_mark(&self, path: &Path, at: Position) -> Position {
        Position { character: at.character.saturating_sub(self.mark(path, at)), ..at }
    }

    fn mark(&self, path: &Path, at: Position) -> u32 {
        u32::from(at.line == 0 && self.marked.contains(path))
    }
}

/// Some clients leave spaces, accents and brackets as they are.
pub fn well_formed(uri: &str) -> String {
    const NEVER_BARE: &AsciiSet = &CONTROLS.add(b' ').add(b'[').add(b']').add(b'{').add(b'}').add(b'^').add(b'|');
    utf8_percent_encode(uri, NEVER_BARE).to_string()
}

pub fn resolve(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file:")?;
    let rest = ["//localhost", "//"].iter().find_map(|host| rest.strip_prefix(host)).unwrap_or(rest);
    let path = percent_decode_str(rest).decode_utf8().ok()?;
    let path = match path.as_bytes() {
        [b'/', _drive, b':', ..] if cfg!(windows) => path[1..].to_owned(),
        [b'/', ..] => path.into_owned(),
        _ => format!("//{path}"),
    };
    root::resolve_within(Path::new(&path)).ok()
}
