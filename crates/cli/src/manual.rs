//! `weft manual`: the man pages and the shells' completions of both programs, from their command lines.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use weft_api::VERSION;

use super::{CommandLine, Failure};

/// What the daemon's options do not tell, in roff.
const DAEMON_SECTIONS: &str = include_str!("manual.roff");
const SHELLS: [Shell; 3] = [Shell::Bash, Shell::Zsh, Shell::Fish];

/// Write the man pages, and the completions for bash, zsh and fish
#[derive(clap::Args)]
pub struct Arguments {
    /// It gets the folders man1, man8, bash, zsh and fish
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<(), Failure> {
    write_all(folder).map_err(|cause| Failure::new(format!("cannot write to {}: {cause}", folder.display())))
}

fn write_all(folder: &Path) -> io::Result<()> {
    for (program, section, appendix) in [(weft_config::command(), 8, DAEMON_SECTIONS), (CommandLine::command(), 1, "")]
    {
        let mut program = program.no_binary_name(false).disable_help_subcommand(true);
        let name = program.get_name().to_owned();
        for shell in SHELLS {
            clap_complete::generate_to(shell, &mut program, &name, create(folder, &shell.to_string())?)?;
        }
        write_pages(&create(folder, &format!("man{section}"))?, &program, section, appendix)?;
    }
    Ok(())
}

fn create(parent: &Path, name: &str) -> io::Result<PathBuf> {
    let folder = parent.join(name);
    std::fs::create_dir_all(&folder).map(|()| folder)
}

/// One for the command, and one for each below it.
fn write_pages(folder: &Path, command: &Command, section: u8, appendix: &str) -> io::Result<()> {
    let page = Man::new(command.clone()).section(section.to_string()).source(VERSION).manual("weftsm");
    let mut text = Vec::new();
    page.render(&mut text)?;
    std::fs::write(folder.join(page.get_filename()), [&text, appendix.as_bytes()].concat())?;
    let mut shown = command.get_subcommands().filter(|below| !below.is_hide_set());
    shown.try_for_each(|below| write_pages(folder, below, section, appendix))
}
