//! Words for a witness: its threads, their accesses and their launch.

use super::prelude::*;
use crate::analysis::kernel::witness::{Mode, Origin, Race, Thread, Touch, Witness};

pub struct Wording<'a> {
    sources: &'a Sources,
    witness: &'a Witness,
    at: Span,
}

impl<'a> Wording<'a> {
    /// For a finding at `at`.
    pub fn new(analysis: &'a Analysis, witness: &'a Witness, at: Span) -> Self {
        Wording { sources: analysis.project.sources, witness, at }
    }

    /// "thread 3", "thread (0, 1)" or "thread 3 of block 1".
    pub fn thread(&self, thread: Thread) -> String {
        self.thread_beside(thread, thread)
    }

    /// Names the block if either thread is not in the first.
    pub fn thread_beside(&self, thread: Thread, other: Thread) -> String {
        let index = coordinates(thread.index, axes(self.witness.block, 1));
        match axes(thread.block, 0).max(axes(other.block, 0)) {
            0 => format!("thread {index}"),
            axes => format!("thread {index} of block {}", coordinates(thread.block, axes)),
        }
    }

    /// "line 12", with the file if that is another.
    pub fn line(&self, span: Span) -> String {
        match self.sources.get(span.file) {
            Some(file) if span.file == self.at.file => format!("line {}", file.line(span.start)),
            _ => self.sources.locate(span),
        }
    }

    /// "thread 1 reads `tile[0]`, which thread 0 writes at line 12"
    pub fn meeting(&self, Race { earlier, later, element, .. }: &Race) -> String {
        let (later, earlier) = if later.span == self.at { (later, earlier) } else { (earlier, later) };
        let element = element.clone().unwrap_or_else(|| self.sources.excerpt(later.span));
        let (first, second) =
            (self.thread_beside(earlier.thread, later.thread), self.thread_beside(later.thread, earlier.thread));
        if earlier.span == later.span && earlier.mode == later.mode {
            return format!("{first} and {second} both {} `{element}`", verb(later).trim_end_matches('s'));
        }
        format!("{second} {} `{element}`, which {first} {} at {}", verb(later), verb(earlier), self.line(earlier.span))
    }

    /// The violation, given what the threads do.
    pub fn violation(&self, what: &str, fix: String) -> Violation {
        let Witness { kernel, block, origin, .. } = self.witness;
        let sizes: Vec<_> = block[..axes(*block, 1).max(1)].iter().map(u32::to_string).collect();
        let size = format!("blocks of {}", sizes.join(" x "));
        let launch = match origin {
            Origin::Unknown => format!("taking {size}"),
            Origin::Settings => format!("{size}, from `[[kernel]]`"),
            Origin::Bounds(_) => format!("{size}, from `__launch_bounds__`"),
            Origin::Site(site) => format!("{size}, launched at {}", self.line(*site)),
            Origin::Example(site, counts) => {
                let counts: Vec<_> = counts.iter().map(|(name, value)| format!("`{name}` = {value}")).collect();
                format!("{size}, launched at {} with {}", self.line(*site), counts.join(" and "))
            }
        };
        let violation =
            Violation::new(self.at, format!("In `{kernel}`, {what} ({launch})."), fix).symbol(kernel.clone());
        match origin.span() {
            Some(site) => violation.related(site, format!("this gives {size}")),
            None => violation,
        }
    }

    /// The same, with the other access of a race.
    pub fn race(&self, race: &Race, what: &str, fix: String) -> Violation {
        let (violation, Race { earlier, later, .. }) = (self.violation(what, fix), race);
        let (own, earlier) = if later.span == self.at { (later, earlier) } else { (earlier, later) };
        match earlier.span == self.at {
            true => violation,
            false => violation.related(
                earlier.span,
                format!("{} {} it here", self.thread_beside(earlier.thread, own.thread), verb(earlier)),
            ),
        }
    }
}

pub fn verb(touch: &Touch) -> &'static str {
    match touch.mode {
        Mode::Read => "reads",
        Mode::Write => "writes",
        Mode::Update | Mode::Count => "updates",
        Mode::Atomic => "atomically updates",
    }
}

/// How many axes it takes to say `values`, if the rest are `usual`.
fn axes(values: [u32; 3], usual: u32) -> usize {
    values.iter().rposition(|&value| value != usual).map_or(0, |last| last + 1)
}

fn coordinates([x, y, z]: [u32; 3], axes: usize) -> String {
    match axes {
        0 | 1 => x.to_string(),
        2 => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}
