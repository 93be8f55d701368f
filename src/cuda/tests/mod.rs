//! Drives the whole front end on small projects held in memory.

mod against_cpp;
mod brackets;
mod items;
mod limits;
mod lowering;
mod preprocessing;
mod projects;
mod syntax;

use super::Frontend;
use super::preprocess::Script;
use crate::model::*;
use std::sync::Arc;

fn script_of(text: &str) -> Script {
    Script::new(&SourceFile::new(FileId(0), "main.cu".into(), FileKind::Cuda, text.to_owned()), text, None)
}

#[derive(Default)]
struct Fixture {
    sources: Sources,
    options: OptionsByFile,
    embedded: Vec<EmbeddedCuda>,
    imported: rustc_hash::FxHashSet<Name>,
    frontend: Frontend,
    units: Vec<Arc<Unit>>,
}

impl Fixture {
    fn of(text: &str) -> Fixture {
        Fixture::files(&[("main.cu", text)])
    }

    fn files(files: &[(&str, &str)]) -> Fixture {
        let mut fixture = Fixture::default();
        files.iter().for_each(|(path, text)| fixture.write(path, text));
        fixture.run();
        fixture
    }

    fn id(&self, path: &str) -> FileId {
        let known = self.sources.iter().find(|file| file.display_path() == path);
        known.map_or(FileId(self.sources.iter().count() as u32), |file| file.id)
    }

    fn write(&mut self, path: &str, text: &str) {
        let kind = match path.rsplit('.').next() {
            Some("cu") => FileKind::Cuda,
            Some("cuh") => FileKind::CudaHeader,
            Some("c") => FileKind::C,
            Some("cpp") => FileKind::Cpp,
            Some("rs") => FileKind::Rust,
            _ => FileKind::Header,
        };
        self.sources.insert(Arc::new(SourceFile::new(self.id(path), path.into(), kind, text.to_owned())));
    }

    fn run(&mut self) {
        self.units =
            self.frontend.units(&self.sources, &self.options, &self.embedded, &self.imported, super::Callers::LeftOut);
    }

    fn unit(&self, path: &str) -> &Arc<Unit> {
        self.units.iter().find(|unit| unit.file == self.id(path)).expect("the file has a unit")
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.units.iter().flat_map(|unit| &unit.items)
    }

    fn names(&self, path: &str) -> Vec<&str> {
        self.unit(path).items.iter().map(|item| item.name.as_str()).collect()
    }

    fn item(&self, name: &str) -> &Item {
        self.items().find(|item| item.name == name).unwrap_or_else(|| panic!("no item `{name}`"))
    }

    fn function(&self, name: &str) -> &Function {
        self.item(name).function().expect("it is a function")
    }

    fn signature(&self, name: &str) -> &Signature {
        self.function(name).signature.get()
    }

    fn body(&self, name: &str) -> &Body {
        self.function(name).body.as_ref().expect("it has a body").get()
    }

    /// The text of each call in a function.
    fn calls(&self, name: &str) -> Vec<&str> {
        let mut calls = Vec::new();
        self.body(name).value.walk(&mut |expr| calls.extend(expr.as_call().map(|_| self.sources.text(expr.span))));
        calls
    }

    /// With every body parsed.
    fn flaws(&self) -> Vec<FlawKind> {
        self.items().filter_map(|item| item.function()?.body.as_ref()).for_each(|body| _ = body.get());
        self.units.iter().flat_map(|unit| unit.flaws_seen()).map(|flaw| flaw.kind).collect()
    }
}
