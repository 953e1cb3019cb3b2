//! Uses Linux's Landlock to keep programs that bypass the preload library away from the real devices.

use std::error::Error;
use std::path::Path;

use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus};

/// Forbids this thread and its children to open any file in `folder`. Does nothing if the folder does not exist.
///
/// Landlock rules can only allow, so this allows every sibling of the folder and of each of its ancestors.
pub(super) fn forbid(folder: &Path) -> Result<(), Box<dyn Error>> {
    let Ok(folder) = folder.canonicalize() else { return Ok(()) };
    let opening = AccessFs::ReadFile | AccessFs::WriteFile;
    // Landlock forbids moving a file to another folder unless that is allowed too.
    let all = opening | AccessFs::Refer;
    let mut rules = Ruleset::default().handle_access(all)?.create()?;
    for (step, parent) in folder.ancestors().zip(folder.ancestors().skip(1)) {
        for entry in std::fs::read_dir(parent)?.flatten().filter(|entry| entry.path() != step) {
            // A link may lead into the folder. Any other target is allowed under its own name.
            let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else { continue };
            if let Ok(place) = PathFd::new(entry.path()) {
                rules = rules.add_rule(PathBeneath::new(place, if kind.is_dir() { all } else { opening }))?;
            }
        }
    }
    match rules.restrict_self()?.ruleset {
        RulesetStatus::NotEnforced => Err("this kernel has no Landlock".into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::ErrorKind;
    use std::process::Command;

    use super::*;

    #[test]
    fn the_folder_is_out_of_reach_by_any_name_unless_that_is_reported() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name);
        for folder in ["devices", "one"] {
            fs::create_dir(at(folder)).unwrap();
        }
        fs::write(at("devices/umad0"), "").unwrap();
        std::os::unix::fs::symlink(at("devices/umad0"), at("link")).unwrap();
        let fenced = || {
            let outcome = forbid(&at("devices"));
            let expected = outcome.is_ok().then_some(ErrorKind::PermissionDenied);
            for name in ["devices/umad0", "link", "one/../devices/umad0"] {
                assert_eq!(fs::read(at(name)).err().map(|error| error.kind()), expected, "{name}: {outcome:?}");
            }
            let child = Command::new("cat").arg(at("link")).output().unwrap();
            assert_eq!(child.status.success(), outcome.is_err());
            fs::write(at("one/file"), "").unwrap();
            fs::rename(at("one/file"), at("one/renamed")).unwrap();
        };
        std::thread::scope(|scope| scope.spawn(fenced).join().unwrap());
    }
}
