//! Source excerpts, drawn by miette.

use super::text::{Palette, from_cwd, inert, is_active, severity_name};
use crate::model::{Finding, Location, Report, Severity, counted};
use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, SourceCode,
    SourceSpan, SpanContents,
};
use std::fmt::Display;

/// A longer span is marked on its first line only.
const MOST_LINES: u32 = 6;
/// Generated code may be all on one line.
const MOST_CONTEXT: usize = 400;

pub fn render(report: &Report, palette: Palette) -> String {
    let theme = if palette == Palette::Plain { GraphicalTheme::unicode_nocolor() } else { GraphicalTheme::unicode() };
    let handler = GraphicalReportHandler::new_themed(theme).with_links(false).with_wrap_lines(false);
    let mut text = String::new();
    for finding in &report.findings {
        for view in View::all_of(finding) {
            // Writing to a string cannot fail, and every label lies inside its excerpt.
            let _ = handler.render_report(&mut text, &view);
        }
        text.push('\n');
    }
    text + &counted(report.findings.len(), "finding") + "\n"
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct View {
    code: Option<String>,
    severity: miette::Severity,
    message: String,
    help: Option<String>,
    excerpt: Excerpt,
}

impl View {
    /// One for each location. The last carries the fix.
    fn all_of(finding: &Finding) -> Vec<View> {
        let Finding { rule, memory, .. } = finding;
        let related = finding.related.iter().map(|(location, message)| View {
            code: None,
            severity: miette::Severity::Advice,
            message: inert(message).into_owned(),
            help: None,
            excerpt: Excerpt::around(location),
        });
        let primary = View {
            code: Some(format!("{} {} {}", severity_name(finding.severity), rule.code, rule.name)),
            severity: match finding.severity {
                Severity::Blocker => miette::Severity::Error,
                Severity::High => miette::Severity::Warning,
                Severity::Low => miette::Severity::Advice,
            },
            message: inert(&from_cwd(finding, &finding.what)).into_owned(),
            help: None,
            excerpt: Excerpt::around(&finding.location),
        };
        let mut views: Vec<_> = std::iter::once(primary).chain(related).collect();
        if let Some(last) = views.last_mut() {
            last.help = Some(format!("{}\nSee {}", inert(&from_cwd(finding, &finding.fix)), inert(memory)));
        }
        views
    }
}

impl Diagnostic for View {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(self.code.as_ref()?))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpt)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::new_primary_with_span(None, self.excerpt.marked))))
    }
}

/// The lines around a location, made safe for a terminal.
#[derive(Debug)]
struct Excerpt {
    name: String,
    text: String,
    /// Counted from 0, as is `column`.
    first_line: usize,
    column: usize,
    marked: SourceSpan,
}

impl Excerpt {
    fn around(Location { file, path, span, start, end, .. }: &Location) -> Excerpt {
        let source = &file.text;
        let line_start = |line: u32| file.line_starts().get(line as usize - 1).map_or(source.len(), |&at| at as usize);
        let from = span.start as usize;
        let to = if end.line - start.line < MOST_LINES { span.end as usize } else { line_start(start.line + 1) - 1 };
        let to = source.floor_char_boundary(to.min(from + 2 * MOST_CONTEXT));
        let first = source.ceil_char_boundary(line_start(start.line.max(2) - 1).max(from.saturating_sub(MOST_CONTEXT)));
        let last = source.floor_char_boundary(line_start(file.line(to as u32) + 2).min(to + MOST_CONTEXT));
        let [before, marked, after] = [first..from, from..to, to..last]
            .map(|range| source[range].replace(|c| is_active(c) && !matches!(c, '\n' | '\t'), "\u{fffd}"));
        Excerpt {
            name: inert(path).into_owned(),
            first_line: file.line(first as u32) as usize - 1,
            column: start.column as usize - 1,
            marked: (before.len(), marked.len()).into(),
            text: before + &marked + &after,
        }
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let inner = self.text.read_span(span, before, after)?;
        let (line, lines) = (self.first_line + inner.line(), inner.line_count());
        let name = self.name.clone();
        Ok(Box::new(MietteSpanContents::new_named(name, inner.data(), *inner.span(), line, self.column, lines)))
    }
}
