//! The device code that a project compiles or loads at run time.

use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::trace::EventKind;
use crate::analysis::value::{Kind, Value};
use crate::model::api::{ImageFormat, LoadStep};
use crate::model::{Name, Span};

/// A call that makes NVRTC or the driver compile.
pub struct RunTimeCompile {
    pub span: Span,
    pub call: Name,
    pub function: Name,
    /// Whether it is the driver, compiling PTX.
    pub is_ptx_load: bool,
    /// The file that is compiled, if that is known.
    pub file: Option<String>,
}

impl Analysis<'_> {
    pub fn run_time_compiles(&self) -> Vec<RunTimeCompile> {
        let mut loaders = self.functions_calling(|api| matches!(api, Api::Load(entry) if entry.step != LoadStep::Wrap));
        loaders.retain(|&id| self.is_in_focus(id));
        self.in_own_traces(&loaders, |trace, event| {
            let EventKind::Load { call, image, compiles } = &event.kind else { return None };
            let (format, file) = self.image_kind(image, 0);
            let function = self.project.item(trace.function).name.clone();
            // What follows a compile call in the same function is its result, however it got there.
            let is_after_compile = || {
                trace.all_events().iter().any(|other| matches!(other.kind, EventKind::Load { compiles: true, .. }))
                    && file.is_none()
            };
            let is_reported = *compiles || format == Some(ImageFormat::Ptx) && !is_after_compile();
            is_reported.then(|| RunTimeCompile {
                span: event.span,
                call: call.clone(),
                function,
                is_ptx_load: !compiles,
                file,
            })
        })
    }

    /// PTX, if it may be that and has not just been compiled; and the file that it is read from.
    fn image_kind(&self, image: &Value, depth: u8) -> (Option<ImageFormat>, Option<String>) {
        const MOST_DEPTH: u8 = 4;
        let of_path = |path: &Value| {
            let texts = self.texts(path);
            let ending = texts.iter().filter_map(|text| text.pieces().next_back()).find(|ending| ending.contains('.'));
            let file = ending.and_then(|ending| ending.rsplit(['/', '\\']).next()).filter(|file| file.len() < 100);
            let format = file.and_then(|file| match file.rsplit('.').next()? {
                "ptx" => Some(ImageFormat::Ptx),
                "cubin" | "fatbin" => Some(ImageFormat::Binary),
                _ => None,
            });
            (
                format,
                file.filter(|file| !file.starts_with('.') && !file.contains(char::is_whitespace)).map(String::from),
            )
        };
        let kinds =
            self.sources(image).into_iter().filter(|_| depth < MOST_DEPTH).map(|(_, source)| match source.kind() {
                Kind::Image { compiled: true, content, .. } => {
                    (Some(ImageFormat::Binary), self.image_kind(content, depth + 1).1)
                }
                Kind::Image { format, content, .. } => {
                    let (inner, file) = self.image_kind(content, depth + 1);
                    (inner.or(*format), file)
                }
                Kind::File(path) => of_path(path),
                Kind::Text(letters, _) if letters.contains(".version") && letters.contains(".target") => {
                    (Some(ImageFormat::Ptx), None)
                }
                Kind::Text(..) | Kind::Join(_) => of_path(&source),
                // `ptx.to_src()`, `bytes.to_vec()` and the like.
                Kind::Derived { operands, .. } if let [only] = &operands[..] => self.image_kind(only, depth + 1),
                _ => (None, None),
            });
        kinds
            .min_by_key(|(format, file)| (*format != Some(ImageFormat::Ptx), format.is_none(), file.is_none()))
            .unwrap_or_default()
    }
}
