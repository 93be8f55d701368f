//! The form of `foxaudit.toml`.

use super::{FailOn, PathGlob, Selector};
use crate::model::api::ApiTable;
use crate::model::{Name, Severity};
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ConfigFile {
    /// Root finding reads this for itself, since it must do so in a broken file too.
    pub root: bool,
    pub extend: Option<toml::Spanned<PathBuf>>,
    pub select: Option<Vec<Parsed<Selector>>>,
    pub extend_select: Vec<Parsed<Selector>>,
    pub ignore: Vec<Parsed<Selector>>,
    pub exclude: Vec<Parsed<PathGlob>>,
    pub fail_on: Option<Parsed<FailOn>>,
    pub baseline: Option<PathBuf>,
    pub memory_dir: Option<PathBuf>,
    pub severity: BTreeMap<Parsed<Selector>, Parsed<Level>>,
    pub per_path_ignores: BTreeMap<Parsed<PathGlob>, Vec<Parsed<Selector>>>,
    pub include_dirs: Vec<PathBuf>,
    pub defines: Defines,
    pub undefines: Vec<String>,
    pub debug_macros: Option<Vec<String>>,
    pub mapped_types: Vec<String>,
    pub canary_kernels: Vec<String>,
    pub api: ApiTable,
    pub ban: Vec<BanEntry>,
    pub kernel: Vec<KernelEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelEntry {
    pub name: Parsed<globset::Glob>,
    pub block: Option<Dimensions>,
    pub grid: Option<Dimensions>,
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<u32>")]
pub struct Dimensions(pub [u32; 3]);

impl TryFrom<Vec<u32>> for Dimensions {
    type Error = &'static str;

    fn try_from(sizes: Vec<u32>) -> Result<Self, Self::Error> {
        if !(1..=3).contains(&sizes.len()) || sizes.contains(&0) {
            return Err("expected one to three sizes, each at least 1");
        }
        Ok(Dimensions(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BanEntry {
    pub pattern: Parsed<globset::Glob>,
    #[serde(default)]
    pub paths: Vec<Parsed<PathGlob>>,
    pub severity: Option<Parsed<Level>>,
    pub what: Option<String>,
    pub fix: Option<String>,
    pub memory: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list such as [\"USE_FP16\", \"TILE=16\"], or a table of names and values")]
pub enum Defines {
    List(Vec<String>),
    Table(toml::Table),
}

impl Default for Defines {
    fn default() -> Self {
        Defines::List(Vec::new())
    }
}

impl Defines {
    /// As with `-D`, a macro with no value is 1.
    pub fn into_pairs(self) -> Vec<(Name, String)> {
        match self {
            Defines::List(list) => {
                let pairs = list.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
                pairs.map(|(name, value)| (Name::new(name.trim()), value.to_owned())).collect()
            }
            Defines::Table(table) => {
                let text = |value| match value {
                    toml::Value::String(text) => text,
                    toml::Value::Boolean(set) => u8::from(set).to_string(),
                    other => other.to_string(),
                };
                table.into_iter().map(|(name, value)| (Name::new(name), text(value))).collect()
            }
        }
    }
}

pub struct Level(pub Severity);

impl FromStr for Level {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.parse::<FailOn>().map(FailOn::threshold) {
            Ok(Some(severity)) => Ok(Level(severity)),
            _ => Err(format!("unknown variant `{word}`, expected one of `low`, `high`, `blocker`")),
        }
    }
}

/// A string that is checked while it is being read, so that an error points at the string itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Parsed<T>(pub T);

pub fn values<T>(list: Vec<Parsed<T>>) -> Vec<T> {
    list.into_iter().map(|parsed| parsed.0).collect()
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text<T>(PhantomData<T>);

        impl<T: FromStr<Err: Display>> Visitor<'_> for Text<T> {
            type Value = Parsed<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
                text.parse().map(Parsed).map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Text(PhantomData))
    }
}
