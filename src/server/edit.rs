//! The one stretch in which two versions of a file differ.

use crate::model::{Comment, FileKind, Location, Project, Role, SourceFile, Span};
use std::sync::Arc;

pub struct Edit {
    old: Arc<SourceFile>,
    new: Arc<SourceFile>,
    /// The bytes that are the same at the start, and at the end.
    head: usize,
    tail: usize,
}

impl Edit {
    pub fn between(old: Arc<SourceFile>, new: Arc<SourceFile>) -> Edit {
        let is_same = |(before, after): &(&u8, &u8)| before == after;
        let (before, after) = (old.text.as_bytes(), new.text.as_bytes());
        let head = before.iter().zip(after).take_while(is_same).count();
        let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(is_same).count();
        Edit { old, new, head, tail }
    }

    /// Moves a place in the old text to where its code is now.
    pub fn carry(&self, place: &mut Location) {
        if !Arc::ptr_eq(&place.file, &self.old) {
            return;
        }
        let (old_end, new_end) = (self.old.text.len() - self.tail, self.new.text.len() - self.tail);
        let moved = |offset: usize| offset.checked_sub(old_end).map_or(offset.min(new_end), |past| new_end + past);
        let start = self.new.text.floor_char_boundary(moved(place.span.start as usize));
        // Text that is typed just after a place is no part of it.
        let end =
            Some(place.span.end as usize).filter(|&end| end <= self.head).unwrap_or(moved(place.span.end as usize));
        place.span = Span::new(self.new.id, start..self.new.text.ceil_char_boundary(end).max(start));
        (place.start, place.end) = (self.new.position(place.span.start), self.new.position(place.span.end));
        place.file = self.new.clone();
    }

    /// The Rust code that it is confined to: one host function, or none if it is among comments.
    pub fn confines(&self, project: &Project) -> Option<Span> {
        if self.new.kind != FileKind::Rust {
            return None;
        }
        let edited = Span::new(self.new.id, self.head..self.new.text.len() - self.tail);
        if [&self.old, &self.new].iter().all(|file| self.lines_of(file).all(says_nothing)) {
            return Some(Span { end: edited.start, ..edited });
        }
        let items = project.units.iter().filter(|unit| unit.file == self.new.id).flat_map(|unit| &unit.items);
        let functions = items.filter(|item| item.function().is_some_and(|function| function.role == Role::Host));
        functions.map(|item| item.span).filter(|span| span.contains(edited)).max_by_key(|span| span.len())
    }

    /// The whole lines of either version that it touches.
    fn lines_of<'f>(&self, file: &'f SourceFile) -> impl Iterator<Item = &'f str> {
        let (bytes, end) = (file.text.as_bytes(), file.text.len() - self.tail);
        let start = memchr::memrchr(b'\n', &bytes[..self.head]).map_or(0, |at| at + 1);
        let are_whole = [&self.old, &self.new]
            .iter()
            .all(|file| file.text.as_bytes()[..file.text.len() - self.tail].last().is_none_or(|&last| last == b'\n'));
        let end = if are_whole { end } else { memchr::memchr(b'\n', &bytes[end..]).map_or(bytes.len(), |at| end + at) };
        file.text[start..end].lines()
    }
}

fn says_nothing(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with("//") && !Comment::is_addressed(line)
}
