//! Moves the files that OpenSM writes into the simulated host's folder, unless its command line names them.
//!
//! OpenSM's default log and the paths in `opensm.conf` belong to the real SM. Other programs are left alone: weftsm
//! places its own files, and a shell writes where it is told.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Result;
use weft_sim_protocol::{FOLDER_VARIABLE, SM_FOLDER_VARIABLES};

use crate::paths::{self, Buffer};

/// OpenSM exports this for its plugins, whatever its program is called.
const OPENSM_SYMBOL: &CStr = c"osm_opensm_init";
const SHORT_OUTPUT_FLAGS: [&[u8]; 3] = [b"f", b"c", b"J"];
const LONG_OUTPUT_FLAGS: [&[u8]; 4] = [b"log_file", b"dump_files_dir", b"create-config", b"pidfile"];

static IS_OPENSM: AtomicBool = AtomicBool::new(false);

/// Detects OpenSM once, when the library is loaded, so that each call in another program only has to read a flag.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = detect_opensm;

extern "C" fn detect_opensm() {
    // SAFETY: the name is a C string.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, OPENSM_SYMBOL.as_ptr()) };
    IS_OPENSM.store(!symbol.is_null(), Ordering::Relaxed);
}

/// The path to write to in place of `path`, which may be the same.
///
/// # Safety
/// `path` is null or a C string.
pub(crate) unsafe fn redirect(path: *const c_char, buffer: &mut Buffer) -> Result<*const c_char> {
    if path.is_null() || !IS_OPENSM.load(Ordering::Relaxed) {
        return Ok(path);
    }
    // SAFETY: as the caller promises.
    let wanted = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    match (std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from), wanted.file_name()) {
        (Some(folder), Some(name)) if !is_allowed(wanted) => {
            paths::store(folder.join(name).as_os_str().as_bytes(), buffer)
        }
        _ => Ok(path),
    }
}

fn is_allowed(path: &Path) -> bool {
    let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let mut places = named_outputs(&Vec::from_iter(command_line.split(|&byte| byte == 0)));
    places.extend(SM_FOLDER_VARIABLES.into_iter().filter_map(std::env::var_os).map(PathBuf::from));
    places.extend(["/dev/null", "/dev/stdout", "/dev/stderr"].map(PathBuf::from));
    let is_within = |environment: &PathBuf| {
        path.strip_prefix(environment).is_ok_and(|rest| rest.components().all(|it| matches!(it, Component::Normal(_))))
    };
    places.iter().filter(|environment| !environment.as_os_str().is_empty()).any(is_within)
}

/// The values of the flags that name an output, in the forms `-f X`, `-ef X`, `-fX`, `--log_file=X` and `-log_f X`.
fn named_outputs(words: &[&[u8]]) -> Vec<PathBuf> {
    let mut values = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let Some(flag) = word.strip_prefix(b"--").or(word.strip_prefix(b"-")) else { continue };
        let next = words.get(index + 1).copied();
        let mut parts = flag.splitn(2, |&byte| byte == b'=');
        let name = parts.next().unwrap_or_default();
        if name.len() > 2 && LONG_OUTPUT_FLAGS.iter().any(|long| long.starts_with(name)) {
            values.extend(parts.next().or(next));
        } else if !word.starts_with(b"--") {
            for short in SHORT_OUTPUT_FLAGS {
                values.extend(flag.strip_prefix(short));
                if flag.ends_with(short) {
                    values.extend(next);
                }
            }
        }
    }
    values.into_iter().map(|value| OsStr::from_bytes(value).into()).collect()
}
