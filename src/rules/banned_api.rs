use super::prelude::*;
use crate::analysis::kernel::called_path;

pub const RULE: Rule = rule! {
    code: "FX902",
    name: "banned-api",
    sets: [Defects],
    severity: High,
    memory: "pearl_banned_api.md",
    summary: "A call that the configuration bans",
};

/// The function that each variable holds.
type Held<'e> = rustc_hash::FxHashMap<LocalId, &'e Path>;

fn check(analysis: &Analysis) -> Vec<Violation> {
    let project = analysis.project;
    let has_bans = |unit: UnitId| {
        let unit = project.unit(unit);
        // A header's macro may make the call, and is judged by the header's path.
        std::iter::once(&unit.file).chain(&unit.includes).any(|&file| bans_in(project, file).next().is_some())
    };
    let units = || project.unit_ids().filter(|&unit| has_bans(unit));
    let mut found =
        analysis.kernels.search_functions(units(), |_, _| true, |code| banned_calls(code.root, code.id, analysis));
    for (id, item) in units().flat_map(|unit| project.items_of(unit)) {
        if let ItemKind::Constant(constant) = &item.kind {
            found.extend(constant.get().value.iter().flat_map(|body| banned_calls(&body.value, id, analysis)));
        }
    }
    found
}

fn banned_calls(code: &Expr, within: ItemId, analysis: &Analysis) -> Vec<Violation> {
    let (project, mut found, mut held) = (analysis.project, Vec::new(), Held::default());
    code.walk(&mut |expr| {
        if let ExprKind::Let(declaration) = &expr.kind
            && let (Pattern::Bind(local), Some(Expr { kind: ExprKind::Path(path), .. })) =
                (&declaration.pattern, &declaration.value)
        {
            held.insert(*local, path);
        }
        let Some((span, spellings)) =
            spellings(expr, &held, &|path| analysis.resolver.index.full_path(path, within.unit))
        else {
            return;
        };
        let mut bans = bans_in(project, span.file);
        if let Some(ban) = bans.find(|ban| spellings.iter().any(|spelling| ban.pattern.is_match(spelling))) {
            found.push(violation(ban, span, &spellings[0], &project.item(within).name));
        }
    });
    found
}

fn bans_in(project: Program<'_>, file: FileId) -> impl Iterator<Item = &Ban> {
    let path = project.sources.get(file).map(|file| &file.path);
    let bans = project.options.of(file).bans.iter();
    bans.filter(move |ban| ban.paths.is_empty() || path.is_some_and(|path| ban.paths.is_match(path)))
}

/// Where a call is, with its name and then each longer ending of its path.
fn spellings(expr: &Expr, held: &Held, resolved: &dyn Fn(&[Name]) -> Vec<Name>) -> Option<(Span, Vec<String>)> {
    let written = match &expr.kind {
        ExprKind::Method(call) => return Some((call.name_span, vec![call.name.to_string()])),
        ExprKind::Macro { name, .. } => return Some((expr.span, vec![name.to_string(), format!("{name}!")])),
        ExprKind::Launch(launch) if let ExprKind::Path(kernel) = &launch.kernel.kind => &kernel.segments,
        ExprKind::Call { callee, .. } if let ExprKind::Local(local) = callee.kind => &held.get(&local)?.segments,
        _ => &called_path(expr)?.segments,
    };
    let imported = resolved(written);
    let paths = [written, &imported].into_iter();
    let endings = paths.flat_map(|path| (0..path.len()).rev().map(|from| path[from..].join("::")));
    Some((expr.span, endings.collect()))
}

fn violation(ban: &Ban, span: Span, name: &str, function: &Name) -> Violation {
    let what = match &ban.what {
        Some(reason) => format!("`{function}` calls `{name}`: {}.", reason.trim_end_matches('.')),
        None => format!("`{function}` calls `{name}`, which this project bans as `{}`.", ban.pattern.glob()),
    };
    let fix = ban.fix.clone().unwrap_or_else(|| format!("Replace the call to `{name}`."));
    let violation = Violation::new(span, what, fix).severity(ban.severity).symbol(name);
    Violation { memory: ban.memory.clone(), ..violation }
}
