//! Blanks at the ends of a document's lines, which give way to an edit so that the code after it keeps its offsets.
//!
//! Spans are offsets, and a function that has moved must be analysed again. Lines and columns are as without them.

use crate::model::common_ends;
use crate::rust;
use std::collections::BTreeMap;

/// How much can be typed in one place before the next function moves.
const BLANKS: usize = 256;
/// Lines that are indented further get none. Most of those are inside a function, which an edit drops whole.
const OUTER_INDENT: usize = 4;

#[derive(Default)]
pub struct Slack {
    /// The text that was last padded.
    plain: String,
    /// For each line end that was padded, its offset in the plain text and in the padded one.
    ends: BTreeMap<usize, usize>,
}

impl Slack {
    pub fn pad(&mut self, plain: String) -> String {
        let (head, tail) = common_ends(&self.plain, &plain);
        let rest = plain.len() - tail;
        let earlier = |end: usize| match end {
            _ if end < head => self.ends.get(&end),
            _ if end >= rest => self.ends.get(&(end + self.plain.len() - plain.len())),
            _ => None,
        };
        // A text that is largely new has moved in any case.
        let fresh = if rest - head > BLANKS { BLANKS } else { 0 };
        let (mut padded, mut ends, mut copied) = (String::new(), BTreeMap::new(), 0);
        for end in rust::statement_ends(&plain).filter(|&end| is_outer(&plain[..end])) {
            padded.push_str(&plain[std::mem::replace(&mut copied, end)..end]);
            let blanks = match earlier(end) {
                Some(offset) if fresh == 0 || end < head => offset.saturating_sub(padded.len()),
                _ => fresh,
            };
            padded.extend(std::iter::repeat_n(' ', blanks));
            ends.insert(end, padded.len());
        }
        padded.push_str(&plain[copied..]);
        *self = Slack { plain, ends };
        padded
    }
}

/// Of the last line of `text`.
fn is_outer(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or_default();
    line.len() - line.trim_start().len() <= OUTER_INDENT
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(statement: &str) -> String {
        format!("fn a() {{\n    {statement}\n}}\nconst S: &str = \"x;\n}}\n\";\n{}", "fn b() {}\n".repeat(40))
    }

    #[test]
    fn what_follows_an_edit_keeps_its_offset() {
        let mut slack = Slack::default();
        let first = slack.pad(text("go();")).find("const");
        for statement in ["go(1, 2); stop();", "", "é();\n    more();", "go();"] {
            assert_eq!(slack.pad(text(statement)).find("const"), first, "{statement}");
        }
    }

    #[test]
    fn only_trailing_blanks_are_added_and_none_to_a_string() {
        let mut slack = Slack::default();
        for plain in [text("go();"), text(&"go();".repeat(50)), text(&"go();".repeat(500)), text("")] {
            let padded = slack.pad(plain.clone());
            assert!(padded.lines().map(str::trim_end).eq(plain.lines().map(str::trim_end)));
            assert!(padded.contains("\"x;\n}\n\""));
        }
    }
}
