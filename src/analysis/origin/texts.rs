//! The strings that a value may be.

use super::Origin;
use crate::analysis::limits::Limit;
use crate::analysis::memo::with_stack;
use crate::analysis::term::{Guard, Kind, Value};
use crate::model::{Span, fits_pieces};
use rustc_hash::FxHashSet;

/// One string, with a hole for each part that is unknown.
#[derive(Clone, Debug, Default)]
pub struct Text {
    letters: String,
    pub guard: Guard,
    /// The literals that it is made of.
    pub literals: Vec<Span>,
    /// Those of them that are not written in the function that asked, but reach it from a caller or a field.
    pub given: Vec<Span>,
}

impl Text {
    const HOLE: char = '\u{1}';

    /// The string, if all of it is known.
    pub fn whole(&self) -> Option<&str> {
        (!self.letters.contains(Self::HOLE)).then_some(&self.letters)
    }

    /// The known pieces. There is a hole between each two, and the first and the last may be empty.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.letters.split(Self::HOLE)
    }

    /// Whether the holes can be filled to give `name`.
    pub fn matches(&self, name: &str) -> bool {
        fits_pieces(name, self.pieces())
    }

    /// The parts before and after the first `separator`, less the line's end.
    pub fn split_once(&self, separator: &str) -> Option<(Text, Text)> {
        let part = |letters: &str| Text { letters: letters.into(), ..Text::default() };
        self.letters.split_once(separator).map(|(before, after)| (part(before), part(after.trim_end())))
    }

    fn hole(guard: Guard) -> Text {
        Text { letters: Self::HOLE.into(), guard, ..Text::default() }
    }

    fn followed_by(&self, next: &Text) -> Option<Text> {
        let guard = self.guard.and(&next.guard)?;

        let (literals, given) =
            ([&self.literals[..], &next.literals].concat(), [&self.given[..], &next.given].concat());
        Some(Text { letters: [&*self.letters, &next.letters].concat(), guard, literals, given })
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.letters.replace(Self::HOLE, "{}"))
    }
}

/// A value that was traced back, and where the strings that it may be are put together.
#[derive(Clone)]
struct Traced {
    from: Span,
    joins: FxHashSet<Span>,
}

impl Traced {
    /// Whether a search inside this one has met a string that is built from its own kind, as a printer's is.
    /// That has no end of spellings. One helper that is called on its own result is no such thing.
    fn comes_round(&self, inner: &Traced, join: &Value) -> bool {
        let site = join.made_at();
        inner.joins.contains(&site) && self.joins.contains(&site) && (self.from == inner.from || self.joins.len() > 1)
    }
}

impl Origin<'_> {
    /// A closing NUL is left out.
    pub fn texts(&self, value: &Value) -> Vec<Text> {
        self.texts_within(value, &mut 0, &mut Vec::new())
    }

    /// `steps` counts the sources and spellings so far, and `open` holds the searches that have led here.
    fn texts_within(&self, value: &Value, steps: &mut usize, open: &mut Vec<Traced>) -> Vec<Text> {
        let mut all = Vec::new();
        for (outer, alternative) in value.alternatives() {
            // How a number or a struct is spelled is not worth a search.
            let is_text = !alternative.ty.is_number() && alternative.ty.name().is_none();
            let sources =
                if is_text { self.sources(&alternative) } else { vec![(Guard::default(), alternative.clone())] };
            *steps += sources.len();
            let traced = sources.iter().map(|(_, source)| source).filter(|source| !source.is(&alternative));
            let joins = traced.filter(|source| matches!(source.kind(), Kind::Join(_))).map(Value::made_at).collect();
            let (this, outside) = (Traced { from: alternative.span, joins }, open.len());
            open.extend((!this.joins.is_empty()).then(|| this.clone()));
            for (guard, source) in sources {
                let Some(guard) = outer.and(&guard) else { continue };
                let known = |letters: String, literals| {
                    vec![Text { letters, guard: guard.clone(), literals, given: Vec::new() }]
                };
                let mut texts = match source.kind() {
                    Kind::Text(letters, literal) => known(letters.trim_end_matches('\0').into(), vec![*literal]),
                    Kind::Int(number) => known(number.to_string(), Vec::new()),
                    Kind::Join(parts)
                        if self.resolver.gaps.allow(Limit::Sources, *steps, value.span)
                            && !open[..outside].iter().any(|search| search.comes_round(&this, &source)) =>
                    {
                        parts.iter().fold(known(String::new(), Vec::new()), |so_far, part| {
                            let ends = with_stack(|| self.texts_within(part, steps, open));
                            self.product(&so_far, ends, steps, source.span)
                        })
                    }
                    _ => vec![Text::hole(guard)],
                };
                if matches!(alternative.kind(), Kind::Param { .. } | Kind::Field { .. })
                    && matches!(source.kind(), Kind::Text(..))
                {
                    texts.iter_mut().for_each(|text| text.given.clone_from(&text.literals));
                }
                all.append(&mut texts);
            }
            open.truncate(outside);
        }
        all
    }

    fn product(&self, starts: &[Text], mut ends: Vec<Text>, steps: &mut usize, span: Span) -> Vec<Text> {
        let longest =
            |all: &[Text]| all.iter().map(|text| text.letters.len().max(text.literals.len())).max().unwrap_or(0);
        let size = (starts.len() * ends.len()).max(longest(starts) + longest(&ends));
        *steps += starts.len() * ends.len();
        let allow = |limit, amount| self.resolver.gaps.allow(limit, amount, span);
        if ends.is_empty() || !allow(Limit::Texts, size) || !allow(Limit::Sources, *steps) {
            ends = vec![Text::hole(Guard::default())];
        }
        starts.iter().flat_map(|start| ends.iter().filter_map(|end| start.followed_by(end))).collect()
    }
}
