//! What each fuzz target does with its text. foxaudit's library shows only `run`, so its modules are compiled here.
#![allow(dead_code, unused_imports)]

#[path = "../../src/analysis/mod.rs"]
mod analysis;
#[path = "../../src/audit/mod.rs"]
mod audit;
#[path = "../../src/config/mod.rs"]
mod config;
#[path = "../../src/cuda/mod.rs"]
mod cuda;
#[path = "../../src/edits/mod.rs"]
mod edits;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/rules/mod.rs"]
mod rules;
#[path = "../../src/rust/mod.rs"]
mod rust;
#[path = "../../src/source/mod.rs"]
mod source;

use audit::{Audit, Scope, Workspace};
use config::{Choice, Overrides, Selector};
use model::{Deferred, ItemKind, Project, Report, Span};
use std::path::Path;
use std::sync::{Arc, LazyLock};

/// A form feed in the text starts the next file.
const NEXT_FILE: char = '\x0c';

pub fn preprocessor(text: &str) {
    on_worker(text, || parse_everything(&workspace(text, &["main.cu", "a.h", "b.cuh"]).project()));
}

pub fn rust_macros(text: &str) {
    on_worker(text, || parse_everything(&workspace(&format!("// cuda\n{text}"), &["main.rs", "other.rs"]).project()));
}

pub fn audit(text: &str) {
    on_worker(text, || {
        let mut workspace = workspace(text, &["kernels.cu", "src/lib.rs", "build.rs", "a.h"]);
        Audit::now(&mut workspace, &Scope::whole(), &mut Report::default());
    });
}

fn workspace(text: &str, paths: &[&str]) -> Workspace {
    static ROOT: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));
    let choice = Choice { select: Some(vec![Selector::All]), ..Choice::default() };
    let overrides = Overrides { cwd: ROOT.path().to_owned(), choice, ..Overrides::default() };
    let mut workspace = Workspace::new(ROOT.path(), Arc::new(overrides), Arc::default());
    workspace.refresh(&Scope::whole());
    for (path, text) in paths.iter().zip(text.split(NEXT_FILE)) {
        workspace.overlay(Path::new(path), source::read::stream(text.as_bytes()));
    }
    workspace
}

/// Also checks that every span lies in its file.
fn parse_everything(project: &Project) {
    let check = |span: Span| {
        let length = project.sources.get(span.file).map_or(0, |file| file.text.len());
        assert!(span.start <= span.end && span.end as usize <= length, "{span:?} is outside its file");
    };
    project.units.iter().for_each(|unit| _ = unit.imports.get());
    for (_, item) in project.items() {
        check(item.name_span);
        item.owner.iter().for_each(|owner| _ = owner.header.get());
        match &item.kind {
            ItemKind::Function(function) => {
                function.signature.get().params.iter().for_each(|param| check(param.span));
                function.body.iter().map(Deferred::get).for_each(|body| body.value.walk(&mut |expr| check(expr.span)));
            }
            ItemKind::Record(record) => record.get().fields.iter().for_each(|field| check(field.span)),
            ItemKind::Enum(enumeration) => _ = enumeration.get(),
            ItemKind::Constant(constant) => _ = constant.get(),
            ItemKind::Alias(alias) => _ = alias.get(),
            ItemKind::Marker => {}
        }
    }
}

/// On a stack as large as the binary gives its workers. libFuzzer sees a panic even where foxaudit contains it.
fn on_worker(input: &str, work: impl FnOnce() + Send) {
    // A stack overflow leaves no room for libFuzzer's signal handler, so it could not save the input itself.
    let artifacts = Path::new(env!("CARGO_MANIFEST_DIR")).join("artifacts");
    std::fs::create_dir_all(&artifacts)
        .and_then(|()| std::fs::write(artifacts.join("last-input"), input))
        .expect("the input is saved");
    static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
        rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(64 << 20).build().expect("a pool starts")
    });
    POOL.install(work);
}
