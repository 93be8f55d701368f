//! Path arithmetic.

use crate::model::FileKind;
use std::io;
use std::path::{Path, PathBuf};

/// What a file's name says that it is.
pub fn kind(path: &Path) -> Option<FileKind> {
    let extension = path.extension()?.to_str()?;
    Some(match &*smol_str::StrExt::to_ascii_lowercase_smolstr(extension) {
        "rs" => FileKind::Rust,
        "cu" => FileKind::Cuda,
        "cuh" => FileKind::CudaHeader,
        "h" | "hpp" | "hh" | "hxx" | "inl" => FileKind::Header,
        "cpp" | "cc" | "cxx" => FileKind::Cpp,
        "c" => FileKind::C,
        _ => return None,
    })
}

/// The absolute path with no link or `..` among its folders. Its last parts need not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => Ok(resolve(folder)?.join(name)),
        _ => dunce::canonicalize(path),
    }
}

/// The way from the folder `base` to `path`, both absolute.
pub fn relative(path: &Path, base: &Path) -> PathBuf {
    let mut up = PathBuf::new();
    for ancestor in base.ancestors() {
        if let Ok(rest) = path.strip_prefix(ancestor) {
            return if up.as_os_str().is_empty() { rest.to_owned() } else { up.iter().chain(rest).collect() };
        }
        up.push("..");
    }
    path.to_owned()
}

/// `path` as reports spell it: from `base`, with forward slashes.
pub fn shown(path: &Path, base: &Path) -> String {
    match relative(path, base).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/") {
        empty if empty.is_empty() => ".".to_owned(),
        shown => shown,
    }
}
