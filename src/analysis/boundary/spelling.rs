//! How close two kernels' names are.

/// Enough of a name to tell at a glance that another is no misspelling of it.
#[derive(Clone, Copy, Default)]
pub struct Sketch {
    /// A bit for each letter that occurs.
    letters: u32,
    /// A hash of the digits, in order.
    digits: u32,
}

impl Sketch {
    pub fn of(name: &str) -> Sketch {
        name.bytes().fold(Sketch::default(), |sketch, byte| match byte {
            b'0'..=b'9' => Sketch { digits: sketch.digits.wrapping_mul(61).wrapping_add(byte.into()), ..sketch },
            b'_' => sketch,
            _ => Sketch { letters: sketch.letters | 1 << (byte % 32), ..sketch },
        })
    }

    /// False when the digits differ, or when it takes more than two edits to get the same letters.
    pub fn resembles(self, other: Sketch) -> bool {
        self.digits == other.digits && (self.letters ^ other.letters).count_ones() <= 4
    }
}

/// Among variants, `sum_i32` is no typo for `sum_u32`: only a slip in spelling counts.
pub fn is_variant_typo(wanted: &str, export: &str) -> bool {
    let letters = |name| str::bytes(name).filter(|&letter| letter != b'_').map(|letter| letter.to_ascii_lowercase());

    let most = (wanted.len() / 8).clamp(1, 2);
    letters(wanted).eq(letters(export))
        || export.strip_prefix(wanted).is_some_and(|rest| rest.starts_with('_'))
        || wanted.len().abs_diff(export.len()) <= most
            && type_words(wanted).eq(type_words(export))
            && edits_between(wanted, export, most).is_some()
}

/// How many edits apart two names are, if that is at most `most`.
pub fn edits_between(a: &str, b: &str, most: usize) -> Option<usize> {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    (a.len().abs_diff(b.len()) <= most).then_some(())?;
    let head = a.iter().zip(b).take_while(|(ours, theirs)| ours == theirs).count();
    let tail = a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(ours, theirs)| ours == theirs).count();
    let (a, b) = (&a[head..a.len() - tail], &b[head..b.len() - tail]);
    (most > 1 || a.len().max(b.len()) <= 2).then_some(())?;
    // Counting letters rules most pairs out at a fraction of the cost.
    let mut surplus = [0i16; 32];
    a.iter().take(1024).for_each(|letter| surplus[usize::from(letter % 32)] += 1);
    b.iter().take(1024).for_each(|letter| surplus[usize::from(letter % 32)] -= 1);
    let unmatched: usize = surplus.iter().map(|count| usize::from(count.unsigned_abs())).sum();
    (unmatched <= 2 * most && a.len() <= 1024)
        .then(|| strsim::generic_damerau_levenshtein(a, b))
        .filter(|&edits| edits <= most)
}

/// The `f32` of `sum_f32`.
pub fn type_words(name: &str) -> impl Iterator<Item = &str> {
    name.split('_').filter(|word| word.contains(|letter: char| letter.is_ascii_digit()))
}

/// The function's own name in an Itanium-mangled one: the `fill` of `_Z4fillPfi` and of `_ZN3ops4fillIfEEvPT_`.
pub fn demangled(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (is_nested, mut rest, mut name) = (rest.starts_with('N'), rest.trim_start_matches(['N', 'L']), None);
    while let digits @ 1.. = rest.bytes().take_while(u8::is_ascii_digit).count()
        && (is_nested || name.is_none())
    {
        let (own, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        (name, rest) = (Some(own), after);
    }
    name
}
