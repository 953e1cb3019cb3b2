//! `weft manual`: the man pages and the shells' completions of both programs, from their command lines.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use weft_api::VERSION;

use super::{CommandLine, Failure};

/// The sections of the daemon's man page that its options do not generate.
const DAEMON_SECTIONS: &str = include_str!("manual.roff");
const SHELLS: [Shell; 3] = [Shell::Bash, Shell::Zsh, Shell::Fish];

/// Write the man pages, and the completions for bash, zsh and fish
#[derive(clap::Args)]
pub(crate) struct ManualArguments {
    /// Where to create the folders man1, man8, bash, zsh and fish
    folder: PathBuf,
}

pub(crate) fn run(ManualArguments { folder }: &ManualArguments) -> Result<(), Failure> {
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

/// Writes a page for the command, and one for each subcommand.
fn write_pages(folder: &Path, command: &Command, section: u8, appendix: &str) -> io::Result<()> {
    let page = Man::new(command.clone()).section(section.to_string()).source(VERSION).manual("weftsm");
    let mut text = Vec::new();
    page.render(&mut text)?;
    std::fs::write(folder.join(page.get_filename()), [&text, appendix.as_bytes()].concat())?;
    let mut shown = command.get_subcommands().filter(|below| !below.is_hide_set());
    shown.try_for_each(|below| write_pages(folder, below, section, appendix))
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTRODUCTION: &str = "# Commands

<!-- Generated from crates/cli/src by `UPDATE_EXPECT=1 cargo test -p weft-cli`. -->

The usage and options of each `weft` command, as `weft COMMAND --help` prints them.
";

    /// A section for each subcommand of `command`, and for theirs in turn.
    fn sections(command: &Command) -> String {
        let mut text = String::new();
        for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
            let name = subcommand.get_bin_name().unwrap();
            let about = subcommand.get_long_about().or(subcommand.get_about()).unwrap().to_string();
            let about = about.split("\n\n").map(|paragraph| format!("{}.", paragraph.trim_end_matches('.')));
            let usage = subcommand.clone().term_width(116).help_template("{usage}\n\n{all-args}").render_help();
            text += &format!("\n## {name}\n\n{}\n\n```text\n{usage}```\n", Vec::from_iter(about).join(" "));
            text += &sections(subcommand);
        }
        text
    }

    #[test]
    fn the_manual_has_the_help_of_every_command() {
        let mut weft = CommandLine::command().disable_help_subcommand(true).disable_help_flag(true);
        weft.build();
        let page = format!("{INTRODUCTION}{}", sections(&weft));
        expect_test::expect_file!["../../../docs/reference/commands.md"].assert_eq(&page);
    }
}
