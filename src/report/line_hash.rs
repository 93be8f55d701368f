//! The hash by which GitHub's code scanning knows an alert from one commit to the next.
//!
//! It is the one that GitHub's upload action adds where a report has none, so alerts keep their history either way.

use rustc_hash::FxHashMap;

/// How many characters count, from the start of the line and through the lines below it.
const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = 0xffff;

/// One for each line of `text`. Equal hashes are numbered.
pub fn of_lines(text: &str) -> Vec<String> {
    let mut units: Vec<_> =
        text.encode_utf16().filter(|&unit| unit != u16::from(b' ') && unit != u16::from(b'\t')).collect();
    let ends = units.iter().enumerate().filter(|(_, unit)| **unit == u16::from(b'\n'));
    let starts: Vec<_> = std::iter::once(0).chain(ends.map(|(at, _)| at + 1)).collect();
    units.push(END_OF_FILE);
    units.resize(units.len() + WINDOW, 0);
    let mut counts = FxHashMap::<u64, u32>::default();
    let numbered = |start: usize| {
        let window = units[start..start + WINDOW].iter();
        let hash = window.fold(0u64, |hash, &unit| hash.wrapping_mul(BASE).wrapping_add(unit.into()));
        format!("{hash:x}:{}", counts.entry(hash).and_modify(|count| *count += 1).or_insert(1))
    };
    starts.into_iter().map(numbered).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_end_of_the_file_counts_and_equal_lines_are_numbered() {
        assert_eq!(super::of_lines(" \t"), [format!("{:x}:1", 37u64.wrapping_pow(99).wrapping_mul(65535))]);
        let hashes = super::of_lines(&"a\n".repeat(60));
        assert_eq!(hashes[0].replace(":1", ":2"), hashes[1]);
    }
}
