//! The form of `build_helpers.toml`.

use super::names::Names;
use serde::Deserialize;
use std::sync::LazyLock;

pub static BUILD_HELPERS: LazyLock<BuildHelpers> =
    LazyLock::new(|| toml::from_str(include_str!("build_helpers.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct BuildHelpers {
    /// The programs and the crates that fetch files.
    pub downloaders: Names,
    pub downloading_crates: Names,
    /// The programs that run code which may write any file.
    pub generators: Names,
    helper: Vec<Helper>,
}

/// One crate. A list of names is one of its functions and methods, unless it says otherwise.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Helper {
    #[serde(rename = "crate")]
    pub name: String,
    /// It compiles with nvcc without being asked to.
    pub runs_nvcc: bool,
    /// Those that take the files or globs to compile, and the folders.
    pub files: Names,
    pub folders: Names,
    /// The glob that it compiles when it is given neither.
    pub default_files: Option<String>,
    /// Those that take parts of the paths to leave out.
    pub excludes: Names,
    /// Those that take the compiler's flags.
    pub flags: Names,
    /// It always passes `--default-stream per-thread`.
    pub per_thread_stream: bool,
    /// Those that, given `false`, stop it from printing directives.
    pub mutes: Names,
    #[serde(rename = "call")]
    pub calls: Vec<HelperCall>,
}

/// A call that compiles or prints directives.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HelperCall {
    pub name: Names,
    /// The type that its argument must have.
    pub given: Option<String>,
    pub compiles: bool,
    /// The variables that it declares, with `*` for any part; and those that it declares only when it uses nvcc.
    pub variables: Names,
    pub cuda_variables: Names,
    /// The methods whose paths it watches.
    pub watches: Names,
    /// It watches what those files include, too.
    pub watches_includes: bool,
    /// It watches the kernels that it compiles.
    pub watches_sources: bool,
    pub headers: Option<Headers>,
}

/// The headers that a call watches: those given to one of these methods, else a glob.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Headers {
    pub from: Names,
    pub default: String,
}

impl BuildHelpers {
    pub fn of_crate(&self, name: &str) -> Option<&Helper> {
        self.helper.iter().find(|helper| helper.name == name)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_well_formed() {
        let table: super::BuildHelpers = toml::from_str(include_str!("build_helpers.toml")).unwrap();
        assert!(table.of_crate("cc").is_some());
    }
}
