//! The strings that a value may be.

use crate::analysis::Analysis;
use crate::analysis::value::{Guard, Kind, Value};
use crate::model::{Span, fits_pieces};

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

    fn hole(guard: Guard) -> Text {
        Text { letters: Self::HOLE.into(), guard, ..Text::default() }
    }

    fn followed_by(&self, next: &Text) -> Option<Text> {
        const LONGEST: usize = 1 << 12;
        let guard = self.guard.and(&next.guard)?;
        if self.letters.len() + next.letters.len() > LONGEST || self.literals.len() > 64 {
            return Some(Text::hole(guard));
        }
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

impl Analysis<'_> {
    /// A closing NUL is left out.
    pub fn texts(&self, value: &Value) -> Vec<Text> {
        self.texts_within(value, &mut 256)
    }

    /// `joins` is how many more may be looked into.
    fn texts_within(&self, value: &Value, joins: &mut u32) -> Vec<Text> {
        let mut all = Vec::new();
        for (outer, alternative) in value.alternatives() {
            // How a number or a struct is spelled is not worth a search.
            let is_text = !alternative.ty.is_number() && alternative.ty.name().is_none();
            let sources =
                if is_text { self.sources(&alternative) } else { vec![(Guard::default(), alternative.clone())] };
            // Text that is made from itself would repeat a long search for each join.
            *joins = joins.saturating_sub((sources.len() / 32) as u32);
            for (guard, source) in sources {
                let Some(guard) = outer.and(&guard) else { continue };
                let known = |letters: String, literals| {
                    vec![Text { letters, guard: guard.clone(), literals, given: Vec::new() }]
                };
                let mut texts = match source.kind() {
                    Kind::Text(letters, literal) => known(letters.trim_end_matches('\0').into(), vec![*literal]),
                    Kind::Int(number) => known(number.to_string(), Vec::new()),
                    Kind::Join(parts) if *joins > 0 => {
                        *joins -= 1;
                        parts.iter().fold(known(String::new(), Vec::new()), |so_far, part| {
                            product(&so_far, self.texts_within(part, joins))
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
        }
        all
    }
}

fn product(starts: &[Text], mut ends: Vec<Text>) -> Vec<Text> {
    const MOST_TEXTS: usize = 4096;
    if ends.is_empty() || starts.len() * ends.len() > MOST_TEXTS {
        ends = vec![Text::hole(Guard::default())];
    }
    starts.iter().flat_map(|start| ends.iter().filter_map(|end| start.followed_by(end))).collect()
}
