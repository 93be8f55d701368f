//! The form of `names.toml`.

use serde::Deserialize;
use std::sync::LazyLock;

pub static NAMES: LazyLock<LibraryNames> =
    LazyLock::new(|| toml::from_str(include_str!("names.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LibraryNames {
    /// The crates whose calls the API table describes.
    pub gpu_crates: Names,
    /// The crates with which a build script neither compiles nor watches the package's files.
    pub inert_crates: Names,
    pub stream_types: Names,
    /// The methods that give a stream's raw handle.
    pub stream_handles: Names,
    /// The fields of a library's stream that hold its raw handle.
    pub stream_fields: Names,
    pub default_streams: Names,
    /// The methods that make a stream which does not wait for the default one.
    pub new_streams: Names,
    pub pinning_calls: Names,
    pub per_thread_streams: Names,
    /// The calls that make a tensor library's device on the default stream.
    pub default_stream_devices: Names,
    /// The crates in which they do so, each with the start of its version.
    pub default_stream_versions: Vec<(String, String)>,
    /// The calls that give such a device's stream.
    pub device_streams: Names,
    /// The calls on a stream that fail while it is being captured, in any mode.
    pub uncapturable_calls: Names,
    /// The copies that keep their host buffer alive themselves.
    pub owning_uploads: Names,
    /// The C++ calls that give the start of the memory that they are given, and those that mark it as the device's.
    pub range_starts: Names,
    pub device_iterators: Names,
    pub raw_pointer_casts: Names,
    /// thrust's policies that run on the device, and those of them that do not wait for it.
    pub device_policies: Names,
    pub unsynchronised_policies: Names,
    /// What a launch is given besides its arguments: a kernel, or geometry.
    pub kernel_types: Names,
    /// What a C function gives through a pointer.
    pub handle_types: Names,
    /// The types that collect a kernel's arguments.
    pub builder_types: Names,
    /// The buffer types that are one address in memory.
    pub pointer_types: Names,
    pub error_takers: Names,
    pub smart_pointers: Names,
    pub status_types: Names,
    /// The calls that give the runtime's last error.
    pub error_queries: Names,
    /// Libraries' macros that ask for it.
    pub error_checks: Names,
    /// The methods that give a tensor's dimensions, one of them by its position, and a count of elements.
    pub shape_calls: Names,
    pub axis_calls: Names,
    pub count_calls: Names,
    /// The traits that let a type be passed to a kernel as it lies in memory.
    pub device_markers: Names,
    /// What comes before the type in a method that pushes one argument, as in `push_i32`.
    pub push_prefixes: Names,
    /// What a library's macro adds to the name of a kernel written in Rust, to name its entry point.
    pub entry_suffixes: Names,
    /// How a format string begins a kernel whose name it is given, in CUDA and in PTX.
    pub generated_heads: Names,
    /// The methods that ask which backend this is. Under a CUDA capture, that has one answer.
    pub backend_tests: Names,
    pub other_gpus: Names,
    /// The probes that, without a GPU, give the CPU; `false`; an error code.
    pub fallback_probes: Names,
    pub boolean_probes: Names,
    pub status_probes: Names,
    /// How the names of shuffles and votes begin.
    pub warp_calls: Names,
    /// Device functions, beside the usual mathematics, whose results follow from their operands.
    pub pure_functions: Names,
    /// Device functions that neither synchronise nor give such a result.
    pub unsynchronised_calls: Names,
    pub environment_reads: Names,
    pub diagnostic_words: String,
    pub waiting_switches: String,
    pub log_words: String,
    /// Parts of the names of the intrinsics, and of the PTX instructions, that may order the accesses of two threads.
    pub synchronising_intrinsics: Names,
    pub synchronising_instructions: Names,
}

#[derive(Default, Deserialize)]
pub struct Names(Vec<String>);

impl Names {
    pub fn has<'n>(&self, name: impl Into<Option<&'n str>>) -> bool {
        name.into().is_some_and(|name| self.0.iter().any(|known| known == name))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}
