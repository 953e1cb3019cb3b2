//! Reads with a bound, and writes that a crash cannot leave half done.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("the file is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Readers see the old file or the new one. With `syncs`, the new one also survives a power failure.
pub fn replace(
    path: &Path,
    syncs: bool,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    // A site may have linked the file to shared storage, and the link must stay.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("."));
    let permissions = path.metadata().map_or(PermissionsExt::from_mode(0o644), |old| old.permissions());
    // The error names the temporary file, whose random name would make each failure look like a new one.
    let draft = tempfile::Builder::new().prefix(".weftsm-").permissions(permissions).tempfile_in(folder);
    let draft = draft.map_err(|cause| io::Error::from(cause.kind()))?;
    let mut writer = BufWriter::new(draft.as_file());
    write(&mut writer)?;
    let file = writer.into_inner()?;
    if syncs {
        file.sync_all()?;
    }
    draft.persist(&path)?;
    if syncs { File::open(folder)?.sync_all() } else { Ok(()) }
}
