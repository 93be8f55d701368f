//! What the editor offers for a finding: its edits, and a comment that silences it.

use super::diagnostics::of_finding;
use super::uris::Uris;
use crate::audit::can_be_suppressed;
use crate::model::{Finding, Location, Span};
use serde_json::{Value, json};

pub struct Actions<'a> {
    pub uris: &'a Uris,
    /// Whether the client can leave the cursor inside an edit.
    pub takes_snippets: bool,
    /// The text of an open document, whose line ends may not be those on disk.
    pub document: &'a dyn Fn(&Location) -> Option<&'a str>,
}

impl Actions<'_> {
    pub fn of(&self, finding: &Finding) -> impl Iterator<Item = Value> + use<> {
        [self.quick_fix(finding), self.suppression(finding)].into_iter().flatten()
    }

    fn quick_fix(&self, finding: &Finding) -> Option<Value> {
        let title = finding.fix.trim_end_matches('.');
        let mut action = self.action(finding, title, self.changes(&finding.edits)?);
        action["isPreferred"] = true.into();
        Some(action)
    }

    /// Until its reason is typed the comment silences nothing, and is a finding itself.
    fn suppression(&self, finding: &Finding) -> Option<Value> {
        let Location { file, span, .. } = Some(&finding.location).filter(|_| can_be_suppressed(finding.rule))?;
        // A comment cannot stand between lines that a backslash joins.
        let above = |&start: &u32| file.text[..start as usize].ends_with("\\\n").then(|| file.start_of_line(start - 1));
        let start = std::iter::successors(Some(file.start_of_line(span.start)), above).last()?;
        let line = &file.text[start as usize..];
        let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        let comment = format!("// foxaudit: allow({}): ", finding.rule.name);
        let at = Location { span: Span { start, end: start, ..*span }, ..finding.location.clone() };
        let edit = if self.takes_snippets {
            let snippet = json!({ "kind": "snippet", "value": format!("{indent}{comment}$0\n") });
            let document = json!({ "uri": self.uris.of(&at.absolute())?, "version": null });
            let edits = json!([{ "range": self.uris.range(&at), "snippet": snippet }]);
            json!({ "documentChanges": [{ "textDocument": document, "edits": edits }] })
        } else {
            self.changes(&[(at, format!("{indent}{comment}\n"))])?
        };
        Some(self.action(finding, &format!("Allow {} here, and type the reason", finding.rule.name), edit))
    }

    fn action(&self, finding: &Finding, title: &str, edit: Value) -> Value {
        json!({ "title": title, "kind": "quickfix", "diagnostics": [of_finding(finding, self.uris)], "edit": edit })
    }

    fn changes(&self, edits: &[(Location, String)]) -> Option<Value> {
        let text_edit = |(at, text): &(Location, String)| {
            let line_end = (self.document)(at).map(|document| if document.contains("\r\n") { "\r\n" } else { "\n" });
            let text = line_end.map_or(text.clone(), |end| text.replace("\r\n", "\n").replace('\n', end));
            json!({ "range": self.uris.range(at), "newText": text })
        };
        let of_file = |edits: &[(Location, String)]| {
            Some((self.uris.of(&edits[0].0.absolute())?.to_string(), edits.iter().map(text_edit).collect()))
        };
        let changes: serde_json::Map<_, _> =
            edits.chunk_by(|(a, _), (b, _)| a.path == b.path).map(of_file).collect::<Option<_>>()?;
        (!changes.is_empty()).then(|| json!({ "changes": changes }))
    }
}
