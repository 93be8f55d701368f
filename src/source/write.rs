//! Replaces a file in one step, or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// The file that a write to `path` reaches. It need not exist yet.
pub fn destination(path: &Path) -> io::Result<PathBuf> {
    let mut path = super::paths::resolve(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path = super::paths::resolve(&path.join(target))?;
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// A link to the file stays a link, and the file keeps its permissions.
pub fn whole(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let path = destination(path)?;
    let permissions = fs::metadata(&path).ok().map(|metadata| metadata.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    // Created like any other file, since a temporary one would be readable by its owner alone.
    let mut scratch = tempfile::Builder::new().make_in(folder_of(&path), |path| File::create_new(path))?;
    permissions.map_or(Ok(()), |permissions| scratch.as_file().set_permissions(permissions))?;
    scratch.as_file_mut().write_all(content.as_ref())?;
    scratch.as_file().sync_all()?;
    scratch.persist(&path).map(drop).map_err(io::Error::from)
}

/// Keeps other runs from updating `path` until the result is dropped, and makes its folder if there is none.
pub fn lock(path: &Path) -> io::Result<File> {
    let path = destination(path)?;
    fs::create_dir_all(folder_of(&path))?;
    // The file itself is about to be replaced, so it cannot carry the lock. Only Unix can lock a folder.
    let carrier = match cfg!(unix) {
        true => File::open(folder_of(&path))?,
        false => {
            File::options().create(true).truncate(false).write(true).open(std::env::temp_dir().join("foxaudit.lock"))?
        }
    };
    // A network file system may have no locks, and must still be usable by one writer.
    let _ = carrier.lock();
    Ok(carrier)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
