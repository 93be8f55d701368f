//! Library knowledge: which entry of the API table a call is.

pub mod build_helpers;
mod names;
pub mod order;

pub use names::{NAMES, Names as NameList};

use crate::model::api::*;
use crate::model::{Mention, Name, Project};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock};

static BUILT_IN: LazyLock<ApiTable> =
    LazyLock::new(|| toml::from_str(include_str!("builtin.toml")).unwrap_or_default());

#[derive(Clone, Copy)]
pub enum Api<'p> {
    Launch(&'p LaunchApi),
    Builder(&'p BuilderApi),
    Push(&'p PushApi),
    Lookup(&'p LookupApi),
    Load(&'p LoadApi),
    Copy(&'p CopyApi),
    Alloc(&'p AllocApi),
    Capture(&'p CaptureApi),
    Operation(&'p OperationApi),
}

/// One spelling of one entry.
pub struct Spelling<'p> {
    pub api: Api<'p>,
    pub selector: Selector<'p>,
    pub name: &'p str,
    form: Form<'p>,
    /// From `foxaudit.toml`: it holds whatever the project's code says.
    pub is_declared: bool,
}

#[derive(Clone, Copy)]
enum Form<'p> {
    Any,
    Method,
    Qualified(&'p str),
}

/// What is known of a call before it is resolved.
pub struct Written<'a> {
    pub name: &'a str,
    /// `None` for a method.
    pub path: Option<&'a [Name]>,
    pub arity: usize,
    pub receiver_type: Option<&'a str>,
}

pub struct Apis<'p> {
    tables: Vec<&'p ApiTable>,
    by_name: FxHashMap<&'p str, Vec<Spelling<'p>>>,
}

impl<'p> Apis<'p> {
    pub fn new(project: &'p Project) -> Self {
        let mut options = vec![&project.options.root];
        for nested in project.units.iter().filter_map(|unit| project.options.nested.get(&unit.file)) {
            if !options.iter().any(|known| Arc::ptr_eq(known, nested)) {
                options.push(nested);
            }
        }
        let tables: Vec<_> = options.into_iter().map(|options| &options.api).chain([&*BUILT_IN]).collect();
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &table in &tables {
            for (api, selector) in entries(table) {
                for call in selector.call {
                    let (form, name) = match (call.strip_prefix('.'), call.rsplit_once("::")) {
                        (Some(name), _) => (Form::Method, name),
                        (_, Some((path, name))) => (Form::Qualified(path.rsplit("::").next().unwrap_or(path)), name),
                        _ => (Form::Any, call.as_str()),
                    };
                    let is_declared = !std::ptr::eq(table, &*BUILT_IN);
                    by_name.entry(name).or_default().push(Spelling { api, selector, name, form, is_declared });
                }
            }
        }
        Apis { tables, by_name }
    }

    pub fn spellings(&self) -> impl Iterator<Item = &Spelling<'p>> {
        self.by_name.values().flatten()
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = Api<'p>> {
        self.by_name.get(unversioned(name)).into_iter().flatten().map(|spelling| spelling.api)
    }

    /// The entries whose name, form and arity fit, best first.
    pub fn candidates<'a>(&'a self, call: &'a Written) -> impl Iterator<Item = &'a Spelling<'p>> {
        let named = self.by_name.get(call.name).or_else(|| self.by_name.get(unversioned(call.name)));
        named.into_iter().flatten().filter(|spelling| {
            let fits_form = match (spelling.form, call.path) {
                (Form::Any, _) | (Form::Method, None) => true,
                (Form::Qualified(qualifier), Some([.., written, _])) => written == qualifier,
                (Form::Qualified(owner), None) => spelling.is_declared && call.receiver_type == Some(owner),
                _ => false,
            };
            fits_form && spelling.selector.arity.is_none_or(|arity| arity == call.arity)
        })
    }

    /// The method names that are enough to show a typed push API.
    pub fn typed_push_names(&self) -> impl Iterator<Item = &'static str> {
        static ALL: LazyLock<Vec<String>> = LazyLock::new(|| {
            NAMES
                .push_prefixes
                .iter()
                .flat_map(|prefix| ["ptr", "i32", "u32", "f32", "u64", "usize"].map(|ty| format!("{prefix}{ty}")))
                .collect()
        });
        ALL.iter().map(String::as_str)
    }

    /// Whether a method of this name may be a library's.
    pub fn knows(&self, name: &str) -> bool {
        self.by_name.get(name).into_iter().flatten().any(|it| it.is_declared || !matches!(it.form, Form::Qualified(_)))
    }

    /// Whether `foxaudit.toml` describes a launch wrapper of this name.
    pub fn declares_launch(&self, name: &str) -> bool {
        self.by_name.get(name).into_iter().flatten().any(|it| it.is_declared && matches!(it.api, Api::Launch(_)))
    }

    pub fn is_buffer_type(&self, name: &str) -> bool {
        self.tables.iter().any(|table| table.buffer_types.iter().any(|known| known == name))
    }

    pub fn tensor_types(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().flat_map(|table| &table.tensor_types).map(String::as_str)
    }

    pub fn is_tensor_work(&self, method: &str) -> bool {
        self.tables.iter().any(|table| table.tensor_work.iter().any(|known| known == method))
    }

    pub fn pinned_types(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().flat_map(|table| &table.pinned_types).map(|name| &**name)
    }

    pub fn is_pinned_type(&self, name: &str) -> bool {
        self.pinned_types().any(|known| known == name)
    }
}

impl Spelling<'_> {
    /// What a body that makes this call mentions.
    pub fn mentions(&self) -> Vec<Mention> {
        match self.form {
            Form::Method => vec![Mention::method(self.name)],
            Form::Qualified(owner) if owner.starts_with(char::is_uppercase) && !self.is_declared => {
                vec![Mention::associated(owner, self.name)]
            }
            Form::Qualified(module) if !self.is_declared && (!self.name.contains('_') || self.is_algorithm()) => {
                vec![Mention::associated(module, self.name)]
            }
            _ => {
                let endings = if self.name.starts_with("cu") { &ENDINGS[..] } else { &ENDINGS[..1] };
                let names = endings.iter().map(|ending| format!("{}{ending}", self.name)).chain([self.name.to_owned()]);
                names.flat_map(|name| [Mention::call(&name), Mention::method(&name)]).collect()
            }
        }
    }

    /// thrust's names are also the standard library's, and are written with their namespace.
    fn is_algorithm(&self) -> bool {
        matches!(self.api, Api::Operation(entry) if entry.policy.is_some())
            || matches!(self.api, Api::Copy(entry) if entry.ends == Ends::Iterators)
    }
}

/// What CUDA's headers add to a name for a later version, and for per-thread default streams.
const ENDINGS: [&str; 7] = ["_v2", "_v3", "_v2_ptds", "_v2_ptsz", "_v3_ptsz", "_ptds", "_ptsz"];

/// The name under which the tables know a call.
pub fn unversioned(name: &str) -> &str {
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

fn entries(table: &ApiTable) -> Vec<(Api<'_>, Selector<'_>)> {
    let mut all = Vec::new();
    all.extend(table.launch.iter().map(|entry| (Api::Launch(entry), entry.selector())));
    all.extend(table.builder.iter().map(|entry| (Api::Builder(entry), entry.selector())));
    all.extend(table.push.iter().map(|entry| (Api::Push(entry), entry.selector())));
    all.extend(table.lookup.iter().map(|entry| (Api::Lookup(entry), entry.selector())));
    all.extend(table.load.iter().map(|entry| (Api::Load(entry), entry.selector())));
    all.extend(table.copy.iter().map(|entry| (Api::Copy(entry), entry.selector())));
    all.extend(table.alloc.iter().map(|entry| (Api::Alloc(entry), entry.selector())));
    all.extend(table.capture.iter().map(|entry| (Api::Capture(entry), entry.selector())));
    all.extend(table.operation.iter().map(|entry| (Api::Operation(entry), entry.selector())));
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_built_in_table_is_well_formed() {
        let table: super::ApiTable = toml::from_str(include_str!("builtin.toml")).unwrap();
        assert!(!table.launch.is_empty() && super::NAMES.gpu_crates.has("cudarc"));
    }
}
