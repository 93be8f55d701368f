//! A Rust number that goes into a launch of a kernel which uses its namesake.

use super::users::Usage;
use super::{Evidence, Mirrors, Number, Pair};
use crate::analysis::facts::prelude::*;

struct Launched {
    span: Span,
    kernel: ItemId,
    launcher: ItemId,
    /// The launcher leaves the grid to the Rust number.
    sizes_grid: bool,
    guard: Guard,
}

impl Mirrors<'_> {
    /// The launches of a `user` of the number: its own, those of a callee that is handed it, and those of the callers
    /// that it works sizes out for.
    pub(super) fn in_launch(&self, pair: &Pair, usage: &Usage, user: ItemId) -> Option<(Number, Evidence)> {
        let works_out_sizes = |function| {
            !self.resolver.may_reach(function, Reach::Gpu) && {
                let result = self.resolver.result_type(function, &[]);
                result.is_number() || matches!(result, Ty::Tuple(_)) || NAMES.kernel_types.has(result.name())
            }
        };
        let used = |&Launched { span, kernel, launcher, sizes_grid, ref guard }: &Launched| {
            let is_used = |cuda: &&Number| {
                self.kernel_uses(kernel, cuda) && (cuda.value < pair.rust.value || !self.only_makes_room(kernel, cuda))
                    || self.uses(launcher, cuda) && (sizes_grid || self.instantiates(launcher, kernel, cuda))
            };
            // A kernel that is only launched for its own number is a special case among others.
            let is_special = |cuda: &&Number| {
                cuda.value.is_some_and(|value| guard.iter().any(|test| test.holds && test.labels == [Key::of(value)]))
            };
            // The launcher picks its kernel by comparing a value of the Rust enum with the number.
            let selects = |cuda: &&Number| {
                let is_selector = |test: &Test| {
                    self.declared_type(&test.term).is_some_and(|ty| ty.definition() == Some(pair.item))
                        && cuda.value.is_some_and(|value| test.labels.contains(&Key::of(value)))
                };
                self.uses(launcher, cuda) && guard.iter().any(is_selector)
            };
            let meant = pair.namesakes().filter(|cuda| selects(cuda) || is_used(cuda) && !is_special(cuda));
            Vec::from_iter(meant.map(|cuda| (cuda.clone(), Evidence::Launch { span, kernel })))
        };
        let workers = self.graph.climb(vec![user], works_out_sizes);
        let mut launches = workers.iter().map(|&function| self.launches_of(function, pair, usage, &workers));
        launches.find_map(|launches| pair.first_if_all_differ(launches.iter().flat_map(used).collect()))
    }

    /// `workers` are the functions whose results are made from the number.
    fn launches_of(&self, function: ItemId, pair: &Pair, usage: &Usage, workers: &[ItemId]) -> Vec<Launched> {
        let namesakes = Key::of((&pair.cuda, &pair.locals));
        let carries = |part: &Value| {
            usage.goes_into(part)
                || NAMES.kernel_types.has(part.ty.name())
                || part.callee().is_some_and(|callee| workers.contains(&callee))
        };
        // A tensor that was made with the number is not the number.
        let is_setting = |arg: &Value| {
            arg.ty.is_number()
                || matches!(arg.ty, Ty::Tuple(_))
                || NAMES.kernel_types.has(arg.ty.name())
                || matches!(arg.buffer().kind(), Kind::Record { .. })
        };
        // Calls that agree in their constants, their kernels and where the number goes launch the same.
        let firsts = std::cell::RefCell::new(FxHashMap::default());
        let is_first = |call: &Call, callee: ItemId| {
            let picks = |arg: &Value| arg.ty == Ty::Text || matches!(arg.kind(), Kind::Handle { .. } | Kind::Item(_));
            let form =
                |arg: &Value| (arg.label().or(picks(arg).then(|| arg.key())), is_setting(arg) && arg.involves(carries));
            let site = call.site.as_ref();
            let key = Key::of((callee, site.map(|it| &it.bindings), Vec::from_iter(call.args.iter().map(form))));
            let renaming = site.map(|it| it.renaming);
            *firsts.borrow_mut().entry(key).or_insert(renaming) == renaming
        };
        let is_handed = |call: &Call, callee: ItemId| {
            // To Rust, a launcher in C is the launch itself.
            let is_launcher = self.project.language(callee.unit) == Language::Cuda;
            self.resolver.may_reach(callee, Reach::Launch)
                && (is_launcher || call.args.iter().any(|arg| is_setting(arg) && arg.involves(carries)))
                && self.launches_user(callee, pair, namesakes)
                && is_first(call, callee)
        };
        let summary = self.host.unfolded_for(function, &[], View::Work, &is_handed);
        let launches = summary
            .all_events()
            .into_iter()
            .filter_map(|event| Some((event, event.launch().filter(|it| !it.is_disabled)?)))
            .filter(|(event, _)| self.launches_user(event.home, pair, namesakes));
        let is_twin = |part: &Value| part.int().is_some() && pair.namesakes().any(|cuda| cuda.value == part.int());
        let each = launches.flat_map(|(event, launch)| {
            let in_grid = |test: &dyn Fn(&Value) -> bool| launch.grid.iter().any(|size| size.involves(test));
            let (launcher, sizes_grid) = (event.home, in_grid(&carries) && !in_grid(&is_twin));
            Vec::from_iter(self.linker.kernels_launched(launch, event.home).kernels.iter().map(|&(_, kernel)| {
                Launched { span: event.span, kernel, launcher, sizes_grid, guard: launch.guard.clone() }
            }))
        });
        each.collect()
    }

    /// Whether the function may launch, at any distance, a kernel that uses one of the pair's CUDA numbers.
    fn launches_user(&self, function: ItemId, pair: &Pair, namesakes: Key) -> bool {
        self.tables.launches_user.solve((function, namesakes), &|&(function, _), of| {
            let is_user = |&(_, kernel): &(Guard, ItemId)| {
                pair.namesakes().any(|cuda| self.kernel_uses(kernel, cuda) || self.uses(function, cuda))
            };
            has(&self.host.summary(function).events, &mut |event| match event.launch() {
                Some(launch) => self.linker.kernels_launched(launch, function).kernels.iter().any(is_user),
                None => {
                    let mut callees = event.unfollowed_callees().iter();
                    callees.any(|&callee| self.resolver.may_reach(callee, Reach::Launch) && of((callee, namesakes)))
                }
            })
        })
    }

    pub(super) fn kernel_uses(&self, kernel: ItemId, number: &Number) -> bool {
        self.sees(kernel, number) && self.kernels.code_behind(kernel).into_iter().any(|it| self.mentions(it, number))
    }

    /// Whether the launcher makes the number a template argument of the kernel.
    fn instantiates(&self, launcher: ItemId, kernel: ItemId, number: &Number) -> bool {
        let Some(body) = self.project.body(launcher) else { return false };
        let is_number = |argument: &Type| match argument {
            Type::Named(path) => path.name() == number.name,
            Type::Constant(value) => !paths_to(value, &|expr| self.spells(expr, body, number)).is_empty(),
            _ => false,
        };
        let is_instance = |expr: &Expr| {
            matches!(&expr.kind, ExprKind::Path(path)
                if path.name() == self.project.declaration(kernel).name && path.args.iter().any(is_number))
        };
        !paths_to(&body.value, &is_instance).is_empty()
    }
}
