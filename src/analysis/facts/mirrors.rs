//! Numbers that Rust and CUDA each define under one name.

use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::Kernels;

pub struct Mirrors<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub kernels: Kernels<'p>,
    pub linker: Linker<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    mismatches: Once<Vec<Mismatch>>,
    in_launch: Memo<Pair, Option<(Number, Evidence)>>,
    uses: Memo<(ItemId, Number), bool>,
    locals: Memo<Name, Arc<[Number]>>,
    locals_in: Memo<(ItemId, Name), Vec<Number>>,
    /// The key stands for a pair's CUDA numbers.
    launches_user: Solver<(ItemId, Key), bool>,
}

#[derive(Clone)]
pub struct Mismatch {
    pub rust: Number,
    pub cuda: Number,
    pub evidence: Evidence,
}

/// A constant, a variant, a macro or an enumerator.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number {
    pub name: Name,
    pub span: Span,
    pub unit: UnitId,
    /// `None` if it is not known.
    pub value: Option<i128>,
}

/// What shows the two to be one quantity.
#[derive(Clone)]
pub enum Evidence {
    Launch {
        span: Span,
        kernel: ItemId,
    },
    /// The names of those that agree.
    Neighbours(Vec<Name>),
}

/// A Rust number, and its namesakes in CUDA.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Pair {
    /// The constant, or the enum.
    item: ItemId,
    rust: Number,
    cuda: Vec<Number>,
    /// The constants of this name inside device functions. They are no part of any table.
    locals: Arc<[Number]>,
}

impl Pair {
    fn namesakes(&self) -> impl Iterator<Item = &Number> {
        self.cuda.iter().chain(&*self.locals)
    }
}

struct Launched {
    span: Span,
    kernel: ItemId,
    /// The function that launches, if it leaves the grid to the Rust number.
    launcher: Option<ItemId>,
}

/// This many that agree make a table.
const NEIGHBOURS: usize = 3;
/// Definitions that are at most this many lines apart are neighbours.
const NEAR: u32 = 24;

impl Mirrors<'_> {
    pub fn mismatches(&self) -> Arc<Vec<Mismatch>> {
        self.tables.mismatches.get(|| {
            let pairs = self.pairs();
            let differing = pairs
                .iter()
                .filter(|pair| pair.namesakes().any(|cuda| cuda.value.is_some() && cuda.value != pair.rust.value));
            in_parallel(&Vec::from_iter(differing), |pair| {
                let in_launch = || self.tables.in_launch.get(Pair::clone(pair), || self.in_launch(pair));
                let (cuda, evidence) = self.in_table(pair, &pairs).or_else(in_launch)?;
                (!self.is_set_by_build(&cuda.name) && !self.has_rival(&cuda, pair.rust.value)).then(|| Mismatch {
                    rust: pair.rust.clone(),
                    cuda,
                    evidence,
                })
            })
        })
    }

    /// In the order of the Rust source. Only a name that both languages have is evaluated.
    fn pairs(&self) -> Vec<Pair> {
        let mut macros: FxHashMap<&str, Vec<Number>> = FxHashMap::default();
        for unit in self.project.units_in(Language::Cuda) {
            for NamedNumber { name, span, value } in &self.project.whole_unit(unit).macros {
                macros.entry(name).or_default().push(Number { name: name.clone(), span: *span, unit, value: *value });
            }
        }
        let in_cuda = |name: &str| {
            let constants =
                self.resolver.index.named(name).iter().filter(|id| self.project.language(id.unit) == Language::Cuda);
            macros
                .get(name)
                .into_iter()
                .flatten()
                .cloned()
                .chain(constants.filter_map(|&id| self.c_number(id)))
                .collect::<Vec<_>>()
        };
        let pair = |item: ItemId, name: &Name, span, cuda: Vec<Number>, value: &dyn Fn() -> Option<i128>| {
            let is_near_gpu =
                matches!(self.project.item(item).kind, ItemKind::Constant(_)) && self.project.names_gpu(item.unit);
            let locals = if is_near_gpu { self.locals(name) } else { Arc::default() };
            let value = Some(cuda.first().or(locals.first()).and_then(|_| value())?);
            Some(Pair { item, rust: Number { name: name.clone(), span, unit: item.unit, value }, cuda, locals })
        };
        let units = self.project.units_in(Language::Rust).filter(|&unit| self.resolver.index.crates.is_compiled(unit));
        in_parallel(&Vec::from_iter(units), |&unit| {
            let each = self.project.items_of(unit).flat_map(|(id, item)| match &item.kind {
                ItemKind::Constant(_) if !item.is_conditional => {
                    Vec::from_iter(pair(id, &item.name, item.name_span, in_cuda(&item.name), &|| {
                        self.host.summary(id).result.int().filter(|_| !self.is_alias(id))
                    }))
                }
                ItemKind::Enum(choices)
                    if self.project.names_gpu(unit)
                        || !in_cuda(&item.name).is_empty()
                        || self.is_c_type(&item.name) =>
                {
                    let each = choices.get().discriminants.iter().filter_map(|NamedNumber { name, span, value }| {
                        let spellings = BTreeSet::from([
                            name.to_string(),
                            shouted(name),
                            format!("{}_{}", shouted(&item.name), shouted(name)),
                        ]);
                        pair(id, name, *span, spellings.iter().flat_map(|name| in_cuda(name)).collect(), &|| *value)
                    });
                    each.collect()
                }
                _ => Vec::new(),
            });
            each.collect::<Vec<_>>()
        })
    }

    fn locals(&self, name: &Name) -> Arc<[Number]> {
        self.tables.locals.get(name.clone(), || {
            let units = self.project.units_in(Language::Cuda).filter(|&unit| self.project.has_word(unit, name));
            let functions = units.flat_map(|unit| self.project.functions_naming(unit, name));
            let own = |function| self.tables.locals_in.get((function, name.clone()), || self.locals_in(function, name));
            functions.filter(|&function| !self.resolver.is_host_function(function)).flat_map(own).collect()
        })
    }

    fn locals_in(&self, function: ItemId, name: &Name) -> Vec<Number> {
        let (Some(body), mut found) = (self.project.body(function), Vec::new()) else { return Vec::new() };
        body.value.walk(&mut |expr| {
            if let ExprKind::Let(declared) = &expr.kind
                && let (Pattern::Bind(id), Some(value)) = (&declared.pattern, &declared.value)
                && let local @ Local { mutable: false, .. } = body.local(*id)
                && local.name == *name
            {
                let value = self.resolver.c_constant(value, function);
                found.push(Number { name: name.clone(), span: local.span, unit: function.unit, value });
            }
        });
        found
    }

    fn is_c_type(&self, name: &str) -> bool {
        self.resolver.index.named(name).iter().any(|id| self.project.language(id.unit) == Language::Cuda)
    }

    fn c_number(&self, id: ItemId) -> Option<Number> {
        let item = self.project.item(id);
        let ItemKind::Constant(constant) = &item.kind else { return None };
        let value = self
            .project
            .body(id)
            .filter(|_| !constant.get().mutable)
            .and_then(|body| self.resolver.c_constant(&body.value, id));
        Some(Number { name: item.name.clone(), span: item.name_span, unit: id.unit, value })
    }

    /// A default that the build replaces with `-D` is not what the kernel sees.
    fn is_set_by_build(&self, name: &str) -> bool {
        let flag = format!("D{name}");
        self.project.options.root.defines.iter().any(|(defined, _)| defined == name)
            || self.project.units_in(Language::Rust).any(|unit| {
                self.project.has_word(unit, &flag)
                    || self.resolver.index.crates.is_script(unit) && self.project.has_word(unit, name)
            })
    }

    /// Whether a longer name beside it, such as `ALL_ROWS` for `ROWS`, may be the Rust number's twin.
    fn has_rival(&self, cuda: &Number, value: Option<i128>) -> bool {
        let ending = format!("_{}", cuda.name);
        let macros = &self.project.whole_unit(cuda.unit).macros;
        macros.iter().any(|other| other.name.ends_with(&ending) && (other.value.is_none() || other.value == value))
    }

    fn is_alias(&self, constant: ItemId) -> bool {
        let name = &self.project.declaration(constant).name;
        self.project
            .body(constant)
            .is_some_and(|body| matches!(&body.value.kind, ExprKind::Path(path) if path.name() == name))
    }

    fn in_table(&self, pair: &Pair, all: &[Pair]) -> Option<(Number, Evidence)> {
        let line = |span: Span| self.project.sources.get(span.file).map_or(0, |file| file.line(span.start));
        let is_near =
            |one: &Number, other: &Number| one.unit == other.unit && line(one.span).abs_diff(line(other.span)) <= NEAR;
        let agreeing = |cuda: &Number| {
            let agrees = |other: &&Pair| {
                is_near(&other.rust, &pair.rust)
                    && other.cuda.iter().any(|its| its.value == other.rust.value && is_near(its, cuda))
            };
            let mut seen = FxHashSet::default();
            let names = all.iter().filter(agrees).map(|other| other.rust.name.clone());
            names.filter(|name| seen.insert(name.clone())).collect::<Vec<_>>()
        };
        // A program of its own shares no table with Rust.
        let is_shared = |cuda: &&Number| !self.resolver.index.is_program(cuda.unit);
        let mut tables = pair
            .cuda
            .iter()
            .filter(is_shared)
            .map(|cuda| (cuda, agreeing(cuda)))
            .filter(|(_, names)| names.len() >= NEIGHBOURS);
        // The Rust one may as well mirror a namesake that agrees.
        let may_agree = pair.cuda.iter().any(|cuda| cuda.value.is_none() || cuda.value == pair.rust.value);
        tables.next().filter(|_| !may_agree).map(|(cuda, names)| (cuda.clone(), Evidence::Neighbours(names)))
    }

    /// The launches of a function that uses the number: its own, those of a callee that is handed it, and those of
    /// the callers that it works sizes out for.
    fn in_launch(&self, pair: &Pair) -> Option<(Number, Evidence)> {
        // Without a `repr`, an enum's numbers are seldom what crosses.
        if matches!(&self.project.declaration(pair.item).kind, ItemKind::Enum(choices)
            if matches!(choices.get().repr, Type::Unknown))
        {
            return None;
        }
        self.users(pair).into_iter().find_map(|user| {
            let works_out_sizes = |function| {
                !self.resolver.may_reach(function, Reach::Gpu) && {
                    let result = self.resolver.result_type(function, &[]);
                    result.is_number() || matches!(result, Ty::Tuple(_)) || NAMES.kernel_types.has(result.name())
                }
            };
            let workers = self.graph.climb(vec![user], works_out_sizes);
            let mut launches = workers.iter().map(|&function| self.launches_of(function, pair, &workers));
            launches.find_map(|launches| {
                let used: Vec<_> = launches
                    .iter()
                    .flat_map(|&Launched { span, launcher, kernel }| {
                        pair.namesakes()
                            .filter(move |cuda| self.uses(launcher, kernel, cuda))
                            .map(move |cuda| (cuda.clone(), Evidence::Launch { span, kernel }))
                    })
                    .collect();
                let differs = used.iter().all(|(cuda, _)| cuda.value.is_some() && cuda.value != pair.rust.value);
                used.into_iter().next().filter(|_| differs)
            })
        })
    }

    /// The host functions that compute with the number, or with a constant that is made from it.
    fn users(&self, pair: &Pair) -> Vec<ItemId> {
        let (project, crates) = (self.project, &self.resolver.index.crates);
        let (mut pending, mut seen, mut users) =
            (vec![(pair.item, pair.rust.name.clone())], FxHashSet::from_iter([pair.item]), Vec::new());
        let is_looser = pair.namesakes().all(|cuda| cuda.value < pair.rust.value);
        while let Some((item, name)) = pending.pop() {
            for unit in project
                .units_in(Language::Rust)
                .filter(|&unit| crates.sees(unit, item.unit) && project.has_word(unit, &name))
            {
                let constants = project
                    .declarations_of(unit)
                    .filter(|(_, item)| matches!(item.kind, ItemKind::Constant(_)))
                    .map(|(id, _)| id);
                for user in project.functions_naming(unit, &name).into_iter().chain(constants) {
                    match project.declaration(user) {
                        _ if !self.computes_with(user, item, &name, is_looser) => {}
                        Item { kind: ItemKind::Function(_), .. } => users.push(user),
                        constant => pending.extend(seen.insert(user).then(|| (user, constant.name.clone()))),
                    }
                }
            }
        }
        self.resolver.host_functions(users)
    }

    /// A comparison counts only for a number that `is_looser` than CUDA's: a stricter limit does no harm.
    fn computes_with(&self, user: ItemId, item: ItemId, name: &str, is_looser: bool) -> bool {
        let Some(body) = self.project.body(user) else { return false };
        let declared = self.project.declaration(item);
        let is_it = |expr: &Expr| match &expr.kind {
            ExprKind::Path(path) if path.name() == name => match declared
                .owner
                .as_ref()
                .map(|owner| &owner.name)
                .or((declared.name != name).then_some(&declared.name))
            {
                Some(owner) => path.qualifier().is_some_and(|it| it == owner || it == "Self"),
                None => {
                    self.resolver.index.rust_item(&path.segments, user, |kind| matches!(kind, ItemKind::Constant(_)))
                        == Some(item)
                }
            },
            _ => false,
        };
        let is_aside = |outer: &&Expr| match &outer.kind {
            ExprKind::Binary(op, ..) => op.is_comparison() && (!is_looser || matches!(op, BinaryOp::Eq | BinaryOp::Ne)),
            kind => matches!(kind, ExprKind::Macro { .. } | ExprKind::Format(_)),
        };
        paths_to(&body.value, &is_it).iter().any(|path| !path.iter().any(is_aside))
    }

    /// `workers` are the functions whose results are made from the number.
    fn launches_of(&self, function: ItemId, pair: &Pair, workers: &[ItemId]) -> Vec<Launched> {
        let namesakes = Key::of((&pair.cuda, &pair.locals));
        // An equal number that is written elsewhere is another. A variant's is made where it is cast.
        let constant = self.project.constant(pair.item).map(|_| self.host.summary(pair.item).result.made_at());
        let carries = |part: &Value| {
            part.int() == pair.rust.value && constant.is_none_or(|written| part.made_at() == written)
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
            let launcher = (in_grid(&carries) && !in_grid(&is_twin)).then_some(event.home);
            Vec::from_iter(
                self.linker.kernels_launched(launch, event.home).kernels.iter().map(|&(_, kernel)| Launched {
                    span: event.span,
                    kernel,
                    launcher,
                }),
            )
        });
        each.collect()
    }

    /// Whether the function may launch, at any distance, a kernel that uses one of the pair's CUDA numbers.
    fn launches_user(&self, function: ItemId, pair: &Pair, namesakes: Key) -> bool {
        self.tables.launches_user.solve((function, namesakes), &|&(function, _), of| {
            let is_user =
                |&(_, kernel): &(Guard, ItemId)| pair.namesakes().any(|cuda| self.uses(Some(function), kernel, cuda));
            has(&self.host.summary(function).events, &mut |event| match event.launch() {
                Some(launch) => self.linker.kernels_launched(launch, function).kernels.iter().any(is_user),
                None => {
                    let mut callees = event.unfollowed_callees().iter();
                    callees.any(|&callee| self.resolver.may_reach(callee, Reach::Launch) && of((callee, namesakes)))
                }
            })
        })
    }

    /// Whether the kernel, a callee or its `launcher` names the number, or has code that its macro supplies.
    fn uses(&self, launcher: Option<ItemId>, kernel: ItemId, number: &Number) -> bool {
        let sees = |user: ItemId| {
            user.unit == number.unit || self.project.unit(user.unit).includes.contains(&number.span.file)
        };
        let Some(file) = self.project.sources.get(number.span.file) else { return false };
        let is_supplied = |expr: &Expr| {
            expr.span.file == file.id
                && expr.span.start > number.span.start
                && file.line(expr.span.start) == file.line(number.span.start)
        };
        let is_named = |expr: &Expr| matches!(&expr.kind, ExprKind::Path(path) if path.name() == number.name);
        let is_local = self.locals(&number.name).contains(number);
        let uses_itself = |function: ItemId| {
            let Some(body) = self.project.body(function) else { return false };
            let mut locals = body.locals.iter().filter(|local| local.name == number.name).peekable();
            if locals.peek().is_some() || is_local {
                locals.any(|local| local.span == number.span)
            } else {
                self.project.functions_naming(function.unit, &number.name).contains(&function)
                    || !paths_to(&body.value, &|expr| is_named(expr) || is_supplied(expr)).is_empty()
            }
        };
        let behind = if sees(kernel) { self.kernels.code_behind(kernel) } else { Vec::new() };
        let mut functions = behind.into_iter().chain(launcher.filter(|&launcher| sees(launcher)));
        functions.any(|function| self.tables.uses.get((function, number.clone()), || uses_itself(function)))
    }
}

/// `LOSS_MEAN` for `LossMean`.
fn shouted(name: &str) -> String {
    words_in(name).map(|word| String::from_utf8_lossy(word).to_uppercase()).collect::<Vec<_>>().join("_")
}
