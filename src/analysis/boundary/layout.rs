//! Where two layouts of one struct part, compared as scalars at offsets.

use super::compare::{compare, element, is_untyped};
use crate::analysis::limits::Limit;
use crate::model::{Abi, LaidField, Layout};
use std::sync::Arc;

/// Of a larger struct, only this many runs and the size are compared.
const MOST_RUNS: usize = Limit::Scalars.most();

/// The first difference, in the innermost struct that has one.
pub struct Difference {
    pub rust: Arc<Layout>,
    pub c: Arc<Layout>,
    /// The fields, by position, that first disagree. A side has none if it has ended by then.
    pub rust_field: Option<usize>,
    pub c_field: Option<usize>,
    /// Whether some field lies at another offset.
    pub shifts: bool,
}

/// Scalars of one type, one after another.
#[derive(Clone, Copy)]
struct Run<'a> {
    abi: &'a Abi,
    offset: u64,
    count: u64,
    /// The outermost field that holds it.
    field: usize,
    /// Padding, or the bytes of a struct that hides its fields: it stands for anything.
    is_filler: bool,
    /// The size of the toolkit's vector that it starts.
    vector: Option<u64>,
}

pub fn difference(rust: &Arc<Layout>, c: &Arc<Layout>) -> Option<Difference> {
    let (ours, theirs) = (runs(rust), runs(c));
    let Some((rust_field, c_field)) = first_mismatch(&ours, &theirs).or((rust.size != c.size).then_some((None, None)))
    else {
        return swapped(rust, c);
    };
    // The cause may lie in a field that comes earlier and is itself too long or too short.
    let so_far = &rust.fields[..rust_field.map_or(rust.fields.len(), |index| index + 1)];
    for (index, field) in so_far.iter().enumerate() {
        let Some(other) = c.fields.iter().position(|other| other.offset == field.offset) else { continue };
        let (abi, other_abi) = (&field.abi, &c.fields[other].abi);
        let is_followed = index + 1 < rust.fields.len() && other + 1 < c.fields.len();
        if let (Abi::Record(inner), Abi::Record(other)) = (element(abi), element(other_abi))
            && let Some(found) = difference(inner, other)
        {
            let moves_others =
                inner.size != other.size && matches!(abi, Abi::Array(..)) || shifts(rust, c, &ours, &theirs);
            return Some(Difference { shifts: found.shifts || moves_others, ..found });
        }
        if matches!((abi, other_abi), (Abi::Array(..), Abi::Array(..)))
            && abi.size() != other_abi.size()
            && plain(&field.name) == plain(&c.fields[other].name)
        {
            let (rust, c) = (rust.clone(), c.clone());
            return Some(Difference { rust, c, rust_field: Some(index), c_field: Some(other), shifts: is_followed });
        }
    }
    let is_inserted = rust_field.is_some() && c_field.is_some() && scalars(&ours) != scalars(&theirs);
    let shifts = is_inserted && rust.size != c.size || shifts(rust, c, &ours, &theirs);
    Some(Difference { rust: rust.clone(), c: c.clone(), rust_field, c_field, shifts })
}

/// In structs that are laid out alike, the first of two fields that have each other's names.
fn swapped(rust: &Arc<Layout>, c: &Arc<Layout>) -> Option<Difference> {
    let names = |layout: &Layout| {
        layout
            .fields
            .iter()
            .map(|field| (field.offset, plain(&field.name)))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let (ours, theirs) = (names(rust), names(c));
    let misplaced: Vec<_> =
        ours.iter().filter_map(|(offset, own)| Some((own, theirs.get(offset).filter(|its| *its != own)?))).collect();
    rust.fields.iter().enumerate().find_map(|(index, field)| {
        let other = c.fields.binary_search_by_key(&field.offset, |other| other.offset).ok()?;
        match (element(&field.abi), element(&c.fields[other].abi)) {
            _ if c.span.is_some()
                && !is_padding(field)
                && !is_padding(&c.fields[other])
                && misplaced.contains(&(&theirs[&field.offset], &ours[&field.offset])) =>
            {
                Some(Difference {
                    rust: rust.clone(),
                    c: c.clone(),
                    rust_field: Some(index),
                    c_field: Some(other),
                    shifts: true,
                })
            }
            (Abi::Record(ours), Abi::Record(theirs)) => swapped(ours, theirs),
            _ => None,
        }
    })
}

/// The pointers that lie at one offset on both sides, as what each points to.
pub fn pointees<'a>(rust: &'a Layout, c: &'a Layout) -> Vec<(&'a Abi, &'a Abi)> {
    let theirs = runs(c);
    let pair = |run: Run<'a>| {
        let other = theirs.get(theirs.binary_search_by_key(&run.offset, |other| other.offset).ok()?)?;
        matches!((run.abi, other.abi), (Abi::Pointer(_), Abi::Pointer(_))).then_some((run.abi, other.abi))
    };
    runs(rust).into_iter().filter_map(pair).collect()
}

/// A name without case or underscores, which the two languages spell differently.
pub fn plain(name: &str) -> String {
    name.chars().filter(|&letter| letter != '_').flat_map(char::to_lowercase).collect()
}

pub fn is_padding(field: &LaidField) -> bool {
    crate::analysis::resolve::vocabulary::is_padding(&field.name)
}

fn first_mismatch(ours: &[Run], theirs: &[Run]) -> Option<(Option<usize>, Option<usize>)> {
    let is_cut_short = ours.len().max(theirs.len()) >= MOST_RUNS;
    let (mut ours, mut theirs) = (Cursor::new(ours), Cursor::new(theirs));
    loop {
        let end = match (ours.head, theirs.head) {
            (None, None) => return None,
            (None, _) | (_, None) if is_cut_short => return None,
            (Some(our), Some(their)) if our.offset == their.offset && our.agrees_with(their) => {
                our.end().min(their.end())
            }
            (Some(our), Some(their)) if our.offset == their.offset && our.packs(their) => our.offset + our.width(),
            (Some(our), Some(their)) if our.offset == their.offset && our.has_limbs_of(their) => our.end(),
            (Some(filler), other) | (other, Some(filler)) if filler.covers(other) => filler.end(),
            (our, their) => return Some((our.map(|run| run.field), their.map(|run| run.field))),
        };
        ours.skip_to(end);
        theirs.skip_to(end);
    }
}

/// Whether a field of one name, or the scalar of one rank, has two offsets.
fn shifts(rust: &Layout, c: &Layout, ours: &[Run], theirs: &[Run]) -> bool {
    let namesakes: rustc_hash::FxHashMap<_, _> =
        c.fields.iter().map(|field| (plain(&field.name), field.offset)).collect();
    let has_moved = |field: &LaidField| {
        !is_padding(field) && namesakes.get(&plain(&field.name)).is_some_and(|&at| at != field.offset)
    };
    rust.fields.iter().any(has_moved) || offsets(ours).zip(offsets(theirs)).any(|(ours, theirs)| ours != theirs)
}

fn offsets(runs: &[Run]) -> impl Iterator<Item = u64> {
    let data = runs.iter().filter(|run| !run.is_filler);
    data.flat_map(|run| (0..run.count).map(|index| run.offset + index * run.width())).take(MOST_RUNS)
}

fn scalars(runs: &[Run]) -> u64 {
    runs.iter().filter(|run| !run.is_filler).map(|run| run.count).sum()
}

pub fn run_count(layout: &Layout) -> usize {
    runs(layout).len()
}

fn runs(layout: &Layout) -> Vec<Run<'_>> {
    let mut found = Vec::new();
    for (field, laid) in layout.fields.iter().enumerate() {
        let is_filler = is_filler(layout, laid);
        flatten(Run { abi: &laid.abi, offset: laid.offset, count: 1, field, is_filler, vector: None }, &mut found);
    }
    found
}

fn is_filler(layout: &Layout, field: &LaidField) -> bool {
    is_padding(field) || layout.fields.len() == 1 && matches!(&field.abi, Abi::Array(byte, _) if is_untyped(byte))
}

fn flatten<'a>(run: Run<'a>, found: &mut Vec<Run<'a>>) {
    match run.abi {
        _ if found.len() >= MOST_RUNS || run.count == 0 => {}
        Abi::Array(abi, length) => flatten(Run { abi, count: run.count.saturating_mul(*length), ..run }, found),
        Abi::Record(layout) => {
            for start in (0..run.count.min(MOST_RUNS as u64)).map(|index| run.offset + index * layout.size) {
                if found.len() >= MOST_RUNS || layout.fields.is_empty() {
                    break;
                }
                for field in &layout.fields {
                    let is_filler = run.is_filler || is_filler(layout, field);
                    let vector = (layout.span.is_none() && field.offset == 0).then_some(layout.size);
                    let offset = start + field.offset;
                    flatten(Run { abi: &field.abi, offset, count: 1, is_filler, vector, ..run }, found);
                }
            }
        }
        _ => found.push(run),
    }
}

impl Run<'_> {
    fn width(self) -> u64 {
        self.abi.size().unwrap_or(1)
    }

    fn end(self) -> u64 {
        self.offset + self.count * self.width()
    }

    fn agrees_with(self, other: Run) -> bool {
        let holds_address = |pointer: &Abi, word: &Abi| match (pointer, word) {
            (Abi::Pointer(_), Abi::Scalar(word)) => !word.is_float(),
            _ => false,
        };
        self.width() == other.width() && (compare(self.abi, other.abi).is_none() || holds_address(self.abi, other.abi))
    }

    /// Whether this is an integer that holds a whole vector, as `u32` does a `half2`.
    fn packs(self, other: Run) -> bool {
        matches!(self.abi, Abi::Scalar(word) if !word.is_float()) && other.vector == Some(self.width())
    }

    /// Whether both are one long integer, in arrays of words of different widths.
    fn has_limbs_of(self, other: Run) -> bool {
        let is_limbs = |run: Run| run.count > 1 && matches!(run.abi, Abi::Scalar(word) if !word.is_float());
        is_limbs(self) && is_limbs(other) && self.end() == other.end()
    }

    /// Whether this is a filler that hides no shift: what starts inside it on the other side also ends there.
    fn covers(self, other: Option<Run>) -> bool {
        let fits = |other: Run| other.offset >= self.end() || other.offset >= self.offset && other.end() <= self.end();
        self.is_filler && other.is_none_or(|other| other.is_filler && self.end() <= other.end() || fits(other))
    }
}

/// What is left of a struct's runs.
struct Cursor<'a> {
    head: Option<Run<'a>>,
    rest: std::slice::Iter<'a, Run<'a>>,
}

impl<'a> Cursor<'a> {
    fn new(runs: &'a [Run<'a>]) -> Self {
        let mut rest = runs.iter();
        Cursor { head: rest.next().copied(), rest }
    }

    /// Drops the scalars that end at or before `offset`.
    fn skip_to(&mut self, offset: u64) {
        while self.head.is_some_and(|run| run.end() <= offset) {
            self.head = self.rest.next().copied();
        }
        if let Some(run) = &mut self.head {
            let passed = offset.saturating_sub(run.offset) / run.width();
            (run.offset, run.count) = (run.offset + passed * run.width(), run.count - passed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Alignment;
    use crate::model::Scalar::{self, *};

    fn layout(fields: &[(&str, Abi)]) -> Arc<Layout> {
        let field =
            |(name, abi): &(&str, Abi)| LaidField { name: (*name).into(), span: None, abi: abi.clone(), offset: 0 };
        let fields = fields.iter().map(|each| (field(each), None)).collect();
        Arc::new(Layout::of("Record".into(), Some(Default::default()), fields, Alignment::default()).unwrap())
    }

    fn flat(fields: &[(&str, Scalar)]) -> Arc<Layout> {
        layout(&fields.iter().map(|&(name, scalar)| (name, Abi::Scalar(scalar))).collect::<Vec<_>>())
    }

    fn verdict(rust: &Arc<Layout>, c: &Arc<Layout>) -> Option<(Option<usize>, bool)> {
        difference(rust, c).map(|found| (found.rust_field, found.shifts))
    }

    #[test]
    fn fields_shift_only_when_an_offset_moves() {
        let c = flat(&[("a", F32), ("b", F32), ("n", I32)]);
        assert_eq!(verdict(&flat(&[("x", F32), ("y", F32), ("count", U32)]), &c), None);
        assert_eq!(verdict(&flat(&[("a", F32), ("b", I32), ("n", I32)]), &c), Some((Some(1), false)));
        assert_eq!(verdict(&flat(&[("a", F32), ("b", F32)]), &c), Some((None, false)));
        assert_eq!(verdict(&flat(&[("a", F64), ("b", F32), ("n", I32)]), &c), Some((Some(0), true)));
        assert_eq!(verdict(&flat(&[("x", F32), ("count", I32)]), &c), Some((Some(1), true)));
        assert_eq!(verdict(&flat(&[("b", F32), ("a", F32), ("n", I32)]), &c), Some((Some(0), true)));
    }

    #[test]
    fn padding_stands_for_anything_but_hides_no_shift() {
        let c = flat(&[("kind", U8), ("id", U32)]);
        assert_eq!(verdict(&flat(&[("kind", U8), ("_pad", U16), ("id", U32)]), &c), None);
        assert_eq!(verdict(&flat(&[("kind", U8), ("_reserved", F32)]), &c), None);
        assert_eq!(verdict(&flat(&[("kind", U8), ("_pad", U32), ("id", U32)]), &c), Some((Some(2), true)));
    }

    #[test]
    fn a_huge_array_of_structs_is_compared_in_bounded_time() {
        let table =
            |length| layout(&[("rows", Abi::Array(Abi::Record(flat(&[("a", U8), ("b", F32)])).into(), length))]);
        assert_eq!(verdict(&table(1 << 40), &table(1 << 40)), None);
        assert_eq!(verdict(&table(1 << 40), &table(1 << 41)), Some((Some(0), false)));
    }
}
