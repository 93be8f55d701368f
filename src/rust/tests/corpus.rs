//! Parses everything in any folder of Rust code, and holds the shortcuts against the parse.

use super::*;
use rustc_hash::FxHashSet;

#[test]
#[ignore = "needs a folder named by FOXAUDIT_CORPUS"]
fn everything_parses_and_every_call_is_mentioned() {
    let folder = std::env::var("FOXAUDIT_CORPUS").expect("FOXAUDIT_CORPUS names a folder");
    let mut fixture = Fixture::default();
    for (id, entry) in (0..).zip(walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten()) {
        if entry.path().extension().is_some_and(|extension| extension == "rs")
            && let Ok(text) = crate::source::read::text(entry.path())
        {
            let file = SourceFile::new(FileId(id), entry.into_path(), FileKind::Rust, text + "\n// cuda");
            fixture.sources.insert(Arc::new(file));
        }
    }
    let faults = on_worker(|| {
        fixture.run();
        faults(&fixture)
    });
    faults.iter().for_each(|(span, fault)| println!("{}: {fault}", fixture.sources.locate(*span)));
    let functions = fixture.items().filter_map(Item::function).count();
    println!("{} faults; {} files, {functions} functions", faults.len(), fixture.lowered.units.len());
    assert!(faults.is_empty());
}

fn faults(fixture: &Fixture) -> Vec<(Span, String)> {
    let definitions = fixture.sources.iter().flat_map(crate::rust::macros::definitions);
    let definitions: FxHashSet<_> =
        definitions.map(|definition| (definition.file.id, definition.name.clone())).collect();
    let mut faults = Vec::new();
    for item in fixture.items() {
        force(item);
        let is_lost = match &item.kind {
            ItemKind::Function(function) => {
                function.signature.get().result_span.is_none() && is_unknown(&function.signature.get().result)
            }
            ItemKind::Record(record) => record.get().repr == Repr::Opaque && record.get().fields.is_empty(),
            ItemKind::Constant(constant) => is_unknown(&constant.get().ty),
            _ => false,
        };
        if is_lost && !fixture.sources.text(item.span).contains("union ") {
            faults.push((item.name_span, format!("`{}` does not parse", item.name)));
        }
        let Some((function, body)) = item.function().and_then(|it| Some((it, it.body.as_ref()?.get()))) else {
            continue;
        };
        body.value.walk(&mut |expr| {
            let mention = match &expr.kind {
                ExprKind::Method(call) if call.name != "get_function" => {
                    Some((call.name.as_str(), Mention::method(&call.name)))
                }
                ExprKind::Launch(_) => Some(("<<<", Mention::chevrons())),
                ExprKind::Macro { name, .. } if definitions.contains(&(expr.span.file, name.clone())) => {
                    return faults.push((expr.span, format!("`{name}!` is not expanded")));
                }
                _ => expr.as_call().map(|(path, _)| (path.name(), Mention::call(path.name()))),
            };
            let is_missed = |(name, mention): &(&str, Mention)| {
                !name.starts_with(char::is_uppercase) && !function.mentions(*mention)
            };
            faults.extend(mention.filter(is_missed).map(|(name, _)| (expr.span, format!("`{name}` is not mentioned"))));
        });
    }
    let flaws = fixture.lowered.units.iter().flat_map(|unit| unit.flaws_seen());
    faults.extend(flaws.map(|flaw| (flaw.span, format!("{:?}", flaw.kind))));
    faults
}

fn is_unknown(ty: &Type) -> bool {
    matches!(ty, Type::Unknown)
}
