//! Finds the stretches of a file that lie around an offset, without looking at the others.

use std::cmp::Reverse;
use std::ops::Range;

/// Each stretch has a value.
pub struct Extents<T>(Vec<Extent<T>>);

struct Extent<T> {
    range: Range<u32>,
    /// The nearest earlier one that ends later. None in between holds what lies past this one's end.
    outer: Option<usize>,
    value: T,
}

impl<T: Copy> Extents<T> {
    /// The innermost comes first.
    pub fn around(&self, offset: u32) -> impl Iterator<Item = T> {
        let last = self.0.partition_point(|extent| extent.range.start <= offset).checked_sub(1);
        let holds = move |index: &usize| self.0[*index].range.contains(&offset);
        let next = move |index: &usize| if holds(index) { index.checked_sub(1) } else { self.0[*index].outer };
        std::iter::successors(last, next).filter(holds).map(|index| self.0[index].value)
    }
}

impl<T> FromIterator<(Range<u32>, T)> for Extents<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u32>, T)>>(stretches: I) -> Self {
        let mut all: Vec<_> =
            stretches.into_iter().map(|(range, value)| Extent { range, outer: None, value }).collect();
        all.sort_by_key(|extent| (extent.range.start, Reverse(extent.range.end)));
        for index in 0..all.len() {
            let mut earlier = std::iter::successors(index.checked_sub(1), |&earlier| all[earlier].outer);
            all[index].outer = earlier.find(|&earlier| all[earlier].range.end > all[index].range.end);
        }
        Extents(all)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_finds_what_a_scan_finds() {
        let ranges = [0..20, 1..4, 2..3, 2..9, 5..5, 6..8, 6..8, 7..12, 13..14, 22..23];
        let extents: super::Extents<_> = ranges.iter().cloned().zip(0..).collect();
        for offset in 0..25 {
            let mut found: Vec<usize> = extents.around(offset).collect();
            found.sort();
            assert_eq!(found, (0..ranges.len()).filter(|&index| ranges[index].contains(&offset)).collect::<Vec<_>>());
        }
    }
}
