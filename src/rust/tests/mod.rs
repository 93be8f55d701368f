//! Drives the whole front end on small projects held in memory.

mod corpus;
mod items;
mod limits;
mod lowering;
mod macros;
mod mentions;
mod recovery;
mod strings;

use super::{Frontend, Lowered};
use crate::model::outline::Outline;
use crate::model::*;
use std::sync::Arc;

#[derive(Default)]
struct Fixture {
    sources: Sources,
    packages: Vec<Package>,
    frontend: Frontend,
    lowered: Lowered,
}

impl Fixture {
    fn of(text: &str) -> Fixture {
        Fixture::files(&[("main.rs", text)])
    }

    /// Each file is made to name a GPU.
    fn files(files: &[(&str, &str)]) -> Fixture {
        let mut fixture = Fixture::default();
        fixture.packages.push(Package { dependencies: vec!["anyhow".into()], ..Package::default() });
        files.iter().for_each(|(path, text)| fixture.write(path, &format!("{text}\n// cuda")));
        fixture.run();
        fixture
    }

    fn write(&mut self, path: &str, text: &str) {
        let known = self.sources.iter().find(|file| file.display_path() == path);
        let id = known.map_or_else(|| FileId(self.sources.iter().count() as u32), |file| file.id);
        self.sources.insert(Arc::new(SourceFile::new(id, path.into(), FileKind::Rust, text.to_owned())));
    }

    fn run(&mut self) {
        self.lowered = self.frontend.lower(&self.sources, &self.packages);
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.lowered.units.iter().flat_map(|unit| &unit.items)
    }

    fn names(&self) -> Vec<&str> {
        self.items().map(|item| item.name.as_str()).collect()
    }

    fn item(&self, name: &str) -> &Item {
        self.items().find(|item| item.name == name).unwrap_or_else(|| panic!("no item `{name}`"))
    }

    fn function(&self, name: &str) -> &Function {
        self.item(name).function().expect("it is a function")
    }

    fn body(&self, name: &str) -> &Body {
        self.function(name).body.as_ref().expect("it has a body").get()
    }

    /// A function's statements on one line.
    fn outline(&self, name: &str) -> String {
        let (body, mut parts) = (self.body(name), Vec::new());
        body.value.each_child(&mut |statement| parts.push(Outline(&body.locals).expr(statement)));
        parts.join(" ") + if body.flaw.is_some() { " FLAW" } else { "" }
    }

    /// The text of each call in a function.
    fn calls(&self, name: &str) -> Vec<&str> {
        let mut calls = Vec::new();
        self.body(name).value.walk(&mut |expr| calls.extend(expr.as_call().map(|_| self.sources.text(expr.span))));
        calls
    }

    /// With every item parsed.
    fn flaws(&self) -> Vec<FlawKind> {
        self.items().for_each(force);
        self.lowered.units.iter().flat_map(|unit| unit.flaws_seen()).map(|flaw| flaw.kind).collect()
    }
}

fn force(item: &Item) {
    item.owner.iter().for_each(|owner| _ = owner.header.get());
    match &item.kind {
        ItemKind::Function(function) => _ = (function.signature.get(), function.body.as_ref().map(Deferred::get)),
        ItemKind::Record(record) => _ = record.get(),
        ItemKind::Enum(enumeration) => _ = enumeration.get(),
        ItemKind::Constant(constant) => _ = constant.get(),
        ItemKind::Alias(alias) => _ = alias.get(),
        ItemKind::Marker => {}
    }
}

/// Each case is the body of a function of `n`, with what it lowers to.
fn check(prelude: &str, cases: &[(&str, &str)]) {
    let lowered = |code: &str| Fixture::of(&format!("{prelude}\nfn f(n: u32) {{\n    {code}\n}}")).outline("f");
    let wrong =
        cases.iter().map(|(code, wanted)| (code, wanted, lowered(code))).filter(|(_, wanted, got)| *wanted != got);
    let wrong: String =
        wrong.map(|(code, wanted, got)| format!("{code}\n  wanted {wanted}\n  got    {got}\n")).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

/// Runs `work` on a stack as large as a worker's.
fn on_worker<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(256 << 20).build().expect("a pool starts").install(work)
}
