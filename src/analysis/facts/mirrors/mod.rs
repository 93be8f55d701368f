//! Numbers that Rust and CUDA each define under one name.

mod launches;
mod names;
mod tables;
mod tags;
mod users;

use crate::analysis::facts::prelude::*;
use crate::analysis::kernel::Kernels;

pub struct Mirrors<'p> {
    pub project: Program<'p>,
    pub resolver: &'p Resolver<'p>,
    pub host: Host<'p>,
    pub graph: Graph<'p>,
    pub origin: Origin<'p>,
    pub kernels: Kernels<'p>,
    pub linker: Linker<'p>,
    pub tables: &'p Tables,
}

#[derive(Default)]
pub struct Tables {
    mismatches: Once<Vec<Mismatch>>,
    in_use: Memo<Pair, Option<(Number, Evidence)>>,
    mentions: Memo<(ItemId, Number), bool>,
    locals: Memo<Name, Arc<[Number]>>,
    locals_in: Memo<(ItemId, Name), Vec<Number>>,
    /// The key stands for a pair's CUDA numbers.
    launches_user: Solver<(ItemId, Key), bool>,
    users_below: Solver<(ItemId, Number), BTreeSet<ItemId>>,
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
    /// Rust puts it in this field of a struct, which device code compares with the other.
    Tag {
        comparison: Span,
        field: Name,
    },
    /// Code with the Rust one makes this call, which leads to a `user` of the other.
    Call {
        span: Span,
        user: ItemId,
    },
    /// Rust compares it with what this call of a `user` of the other gives.
    Status {
        span: Span,
        user: ItemId,
    },
    /// Both languages have an enum of this name.
    Enum(Name),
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
    /// The constants of this name inside functions. They are no part of any table.
    locals: Arc<[Number]>,
}

impl Pair {
    fn namesakes(&self) -> impl Iterator<Item = &Number> {
        self.cuda.iter().chain(&*self.locals)
    }

    /// The first of the CUDA numbers that are `used`, unless any of them may agree.
    fn first_if_all_differ(&self, used: Vec<(Number, Evidence)>) -> Option<(Number, Evidence)> {
        let differs = used.iter().all(|(cuda, _)| cuda.value.is_some() && cuda.value != self.rust.value);
        used.into_iter().next().filter(|_| differs)
    }
}

impl Mirrors<'_> {
    pub fn mismatches(&self) -> Arc<Vec<Mismatch>> {
        self.tables.mismatches.get(|| {
            let pairs = self.pairs();
            let differing = pairs
                .iter()
                .filter(|pair| pair.namesakes().any(|cuda| cuda.value.is_some() && cuda.value != pair.rust.value));
            in_parallel(&Vec::from_iter(differing), |pair| {
                let in_use = || self.tables.in_use.get(Pair::clone(pair), || self.in_use(pair));
                let (cuda, evidence) =
                    self.in_table(pair, &pairs).or_else(in_use).or_else(|| self.in_twin(pair, &pairs))?;
                let is_other = self.has_rival(&cuda, pair.rust.value)
                    || self.is_translated(pair, &cuda)
                    || self.may_be_neighbour(pair, &cuda, &pairs);
                (!self.resolver.is_set_by_build(&cuda.name) && !is_other).then(|| Mismatch {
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
        let is_foreign =
            |(_, item): (ItemId, &Item)| item.owner.is_none() && item.function().is_some_and(|it| it.body.is_none());
        let units = self.project.units_in(Language::Rust).filter(|&unit| self.resolver.index.crates.is_compiled(unit));
        let units = Vec::from_iter(units);
        let mut near_gpu = FxHashSet::from_iter(units.iter().copied());
        near_gpu.retain(|&unit| self.project.names_gpu(unit) || self.project.declarations_of(unit).any(is_foreign));
        let pair = |item: ItemId, name: &Name, span, mut cuda: Vec<Number>, value: &dyn Fn() -> Option<i128>| {
            let is_constant = matches!(self.project.item(item).kind, ItemKind::Constant(_));
            let locals = if is_constant && near_gpu.contains(&item.unit) {
                [self.locals(name), self.locals(&with_k(name).into())].concat().into()
            } else {
                Arc::<[_]>::default()
            };
            let value = Some(cuda.first().or(locals.first()).and_then(|_| value())?);
            // -1 is what an unsigned type's largest value is called in C.
            let ty = is_constant.then(|| self.host.summary(item).result.ty);
            for its in &mut cuda {
                let has_same_bits = matches!(ty, Some(Ty::Scalar(ty)) if its.value.map(|it| ty.wrap(it)) == value);
                if has_same_bits && its.value.min(value) < Some(0) {
                    its.value = value;
                }
            }
            Some(Pair { item, rust: Number { name: name.clone(), span, unit: item.unit, value }, cuda, locals })
        };
        in_parallel(&units, |&unit| {
            let each = self.project.items_of(unit).flat_map(|(id, item)| match &item.kind {
                ItemKind::Constant(_) if !item.is_conditional => {
                    let cuda = [in_cuda(&item.name), in_cuda(&with_k(&item.name))].concat();
                    Vec::from_iter(pair(id, &item.name, item.name_span, cuda, &|| {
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
                            format!("k{name}"),
                            format!("{}_{}", shouted(&item.name), shouted(name)),
                            format!("{}_{name}", item.name).to_uppercase(),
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
            functions.flat_map(own).collect()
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

    /// Whether a longer name beside it, such as `ALL_ROWS` for `ROWS`, may be the Rust number's twin.
    fn has_rival(&self, cuda: &Number, value: Option<i128>) -> bool {
        let ending = format!("_{}", cuda.name);
        let macros = &self.project.whole_unit(cuda.unit).macros;
        macros.iter().any(|other| other.name.ends_with(&ending) && (other.value.is_none() || other.value == value))
    }

    /// Whether a `match` gives the variant CUDA's number, so that its own does not cross.
    fn is_translated(&self, pair: &Pair, cuda: &Number) -> bool {
        let item = self.project.declaration(pair.item);
        let ItemKind::Enum(choices) = &item.kind else { return false };
        let is_free = matches!(choices.get().repr, Type::Unknown);
        let is_its_number = |given: &Expr| match &given.kind {
            ExprKind::Literal(Literal::Int(code, _)) => Some(i128::from(*code)) == cuda.value,
            // A constant that mirrors it, or the variant of an enum that does.
            ExprKind::Path(path) if path.name() == pair.rust.name => is_free,
            ExprKind::Path(path) => path.name() == cuda.name,
            _ => false,
        };
        let translates = |arm: &crate::model::Arm| {
            matches!(&arm.pattern, Pattern::Value(variant)
                if matches!(&variant.kind, ExprKind::Path(path) if path.name() == pair.rust.name))
                && is_its_number(&arm.body)
        };
        let has_match = |expr: &Expr| matches!(&expr.kind, ExprKind::Match { arms, .. } if arms.iter().any(translates));
        let units = self.project.units_in(Language::Rust).filter(|&unit| self.project.has_word(unit, &item.name));
        let mut users = units.flat_map(|unit| self.project.functions_naming(unit, &pair.rust.name));
        users.any(|user| self.project.body(user).is_some_and(|body| !paths_to(&body.value, &has_match).is_empty()))
    }

    fn is_alias(&self, constant: ItemId) -> bool {
        let name = &self.project.declaration(constant).name;
        self.project
            .body(constant)
            .is_some_and(|body| matches!(&body.value.kind, ExprKind::Path(path) if path.name() == name))
    }

    fn in_use(&self, pair: &Pair) -> Option<(Number, Evidence)> {
        // Without a `repr`, an enum's numbers are seldom what crosses.
        if matches!(&self.project.declaration(pair.item).kind, ItemKind::Enum(choices)
            if matches!(choices.get().repr, Type::Unknown))
        {
            return None;
        }
        let usage = self.usage(pair, users::Spelt::InComputations);
        let in_launch = |&user: &ItemId| self.in_launch(pair, &usage, user);
        let launch = usage.functions.iter().find_map(in_launch);
        let launch = launch.or_else(|| self.users_without_name(pair, &usage).iter().find_map(in_launch));
        let tag = || usage.functions.iter().find_map(|&user| self.as_tag(pair, &usage, user));
        launch.or_else(tag).or_else(|| self.by_name(pair)).or_else(|| self.as_status(pair))
    }
}

/// `LOSS_MEAN` for `LossMean`.
fn shouted(name: &str) -> String {
    words_in(name).map(|word| String::from_utf8_lossy(word).to_uppercase()).collect::<Vec<_>>().join("_")
}

/// `kTileRows` for `TILE_ROWS`, as much C++ spells its constants.
fn with_k(name: &str) -> String {
    let capitalised =
        |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_owned() + &rest.to_lowercase());
    std::iter::once("k".to_owned()).chain(name.split('_').filter_map(capitalised)).collect()
}
