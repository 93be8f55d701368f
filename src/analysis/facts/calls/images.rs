//! The device code that a project compiles or loads at run time.

use super::Calls;
use crate::analysis::facts::prelude::*;
use crate::model::api::{ImageFormat, LoadStep};

/// A call that makes NVRTC or the driver compile.
#[derive(Clone)]
pub struct RunTimeCompile {
    pub span: Span,
    pub call: Name,
    pub function: Name,
    /// Whether it is the driver, compiling PTX.
    pub is_ptx_load: bool,
    /// The file that is compiled, if that is known.
    pub file: Option<String>,
}

impl Calls<'_> {
    pub fn run_time_compiles(&self) -> Vec<RunTimeCompile> {
        let loaders = self.resolver.functions_calling(|api| match api {
            Api::Load(entry) => entry.step != LoadStep::Wrap,
            Api::Lookup(entry) => entry.loads.is_some(),
            _ => false,
        });
        in_parallel(&loaders, |&loader| self.tables.compiles.get(loader, || self.compiles_in(loader)).to_vec())
    }

    fn compiles_in(&self, loader: ItemId) -> Arc<[RunTimeCompile]> {
        self.graph.in_events(loader, |summary, event| {
            let EventKind::Load { call, image, compiles } = &event.kind else { return None };
            let (format, file) = self.image_kind(image, &mut FxHashSet::default());
            let function = self.project.item(summary.function).name.clone();
            // What follows a compile call in the same function is its result, however it got there.
            let is_after_compile = || {
                summary.all_events().iter().any(|other| matches!(other.kind, EventKind::Load { compiles: true, .. }))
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
    fn image_kind(&self, image: &Value, seen: &mut FxHashSet<Key>) -> (Option<ImageFormat>, Option<String>) {
        if !seen.insert(image.key()) {
            return (None, None);
        }
        let of_path = |path: &Value| {
            let texts = self.origin.paths(path);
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
        let kinds = self.origin.sources(image).into_iter().map(|(_, source)| match source.kind() {
            Kind::Image { compiled: true, content, .. } => {
                (Some(ImageFormat::Binary), with_stack(|| self.image_kind(content, seen)).1)
            }
            Kind::Image { format, content, .. } => {
                let (inner, file) = with_stack(|| self.image_kind(content, seen));
                (inner.or(*format), file)
            }
            Kind::File(path) => of_path(path),
            Kind::Text(letters, _) if letters.contains(".version") && letters.contains(".target") => {
                (Some(ImageFormat::Ptx), None)
            }
            Kind::Text(..) | Kind::Join(_) => of_path(&source),
            // `ptx.to_src()`, `bytes.to_vec()` and the like.
            Kind::Derived { operands, .. } if let [only] = &operands[..] => with_stack(|| self.image_kind(only, seen)),
            _ => (None, None),
        });
        kinds
            .min_by_key(|(format, file)| (*format != Some(ImageFormat::Ptx), format.is_none(), file.is_none()))
            .unwrap_or_default()
    }
}
