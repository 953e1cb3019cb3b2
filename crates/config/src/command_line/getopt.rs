//! Makes clap accept what `getopt_long_only` accepts, by rewriting every option as `--long` or `--long=value`.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;

use super::options::{Arity, CliOption, OPTIONS, by_short};
use crate::ConfigError;
use crate::error::quoted;
use crate::spelling::nearest;

#[derive(Default)]
pub(super) struct Rewritten {
    pub(super) args: Vec<OsString>,
    pub(super) notices: Vec<String>,
}

pub(super) fn rewrite(words: impl Iterator<Item = OsString>) -> Result<Rewritten, ConfigError> {
    let mut rewriter = Rewriter { words: words.peekable(), output: Rewritten::default() };
    rewriter.run().map_err(ConfigError::Usage)?;
    Ok(rewriter.output)
}

struct Rewriter<I: Iterator> {
    words: Peekable<I>,
    output: Rewritten,
}

impl<I: Iterator<Item = OsString>> Rewriter<I> {
    fn run(&mut self) -> Result<(), String> {
        let mut options_ended = false;
        while let Some(word) = self.words.next() {
            if options_ended || !is_option(&word) {
                self.output.notices.push(format!("ignored the word {}, which is not an option", shown(&word)));
            } else if word == "--" {
                options_ended = true;
            } else {
                self.option(word.as_bytes())?;
            }
        }
        Ok(())
    }

    /// A word with one dash is tried as a lone short option, then as a long option, then as a cluster of short ones.
    fn option(&mut self, word: &[u8]) -> Result<(), String> {
        let long = word.strip_prefix(b"--");
        let body = long.unwrap_or(&word[1..]);
        let may_be_short = long.is_none() && by_short(body[0].into()).is_some();
        let mut parts = body.splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let spelled = format!("{}{name}", if long.is_some() { "--" } else { "-" });

        if may_be_short && body.len() == 1 {
            return self.cluster(body, &spelled);
        }
        match long_matches(&name).as_slice() {
            [(option, _)] => self.push(option, parts.next().map(OsStr::from_bytes)),
            [] if may_be_short => self.cluster(body, &spelled),
            [] => Err(unknown(&spelled)),
            several => {
                let names: Vec<_> = several.iter().map(|(_, name)| format!("--{name}")).collect();
                Err(format!("the option {spelled} is ambiguous: it may be {}", names.join(", ")))
            }
        }
    }

    fn cluster(&mut self, mut letters: &[u8], spelled: &str) -> Result<(), String> {
        while let [letter, rest @ ..] = letters {
            let option = by_short((*letter).into()).ok_or_else(|| unknown(spelled))?;
            if *letter == b'u' && rest.is_empty() && self.words.peek().is_none_or(|next| is_option(next)) {
                // Until 2007, -u took no value and chose Up/Down routing. Old start scripts still use it that way.
                self.output.notices.push("-u with no file after it is the old flag for -R updn".to_owned());
                self.output.args.push("--routing_engine=updn".into());
            } else if option.arity == Arity::Nothing {
                self.push(option, None)?;
            } else {
                return self.push(option, (!rest.is_empty()).then(|| OsStr::from_bytes(rest)));
            }
            letters = rest;
        }
        Ok(())
    }

    fn push(&mut self, option: &CliOption, attached: Option<&OsStr>) -> Result<(), String> {
        let name = option.name();
        let missing = || format!("{name} needs a value: {}", option.expected());
        let value = match (option.arity, attached) {
            (Arity::Nothing, Some(_)) => return Err(format!("{name} takes no value")),
            (Arity::Nothing, None) => None,
            (Arity::OptionalValue(_), Some(value)) if value.is_empty() => return Err(missing()),
            (_, Some(value)) => Some(value.to_owned()),
            (Arity::OptionalValue(placeholder), None) => match self.words.peek() {
                Some(next) if !is_option(next) => {
                    return Err(format!("{} follows {name}; write {name}={placeholder}", shown(next)));
                }
                _ => None,
            },
            (Arity::Value(_), None) => {
                let value = self.words.next().ok_or_else(missing)?;
                if is_option(&value) {
                    self.output.notices.push(format!("took {} as the value of {name}", shown(&value)));
                }
                Some(value)
            }
        };
        let mut arg = OsString::from(format!("--{}", option.long));
        if let Some(value) = value {
            arg.push("=");
            arg.push(value);
        }
        self.output.args.push(arg);
        Ok(())
    }
}

fn is_option(word: &OsStr) -> bool {
    matches!(word.as_bytes(), [b'-', _, ..])
}

fn shown(word: &OsStr) -> String {
    quoted(&word.to_string_lossy())
}

fn long_names() -> impl Iterator<Item = (&'static CliOption, &'static str)> {
    OPTIONS.iter().flat_map(|option| option.long_names().map(move |name| (option, name)))
}

/// The option with exactly this name, or else every option that `name` abbreviates.
fn long_matches(name: &str) -> Vec<(&'static CliOption, &'static str)> {
    match long_names().find(|&(_, long)| long == name) {
        Some(exact) => vec![exact],
        None if name.is_empty() => Vec::new(),
        None => long_names().filter(|(option, long)| option.abbreviates && long.starts_with(name)).collect(),
    }
}

fn unknown(spelled: &str) -> String {
    let name = spelled.trim_start_matches('-');
    let names = || long_names().map(|(_, long)| long);
    let completion = names().find(|long| name.len() > 1 && long.starts_with(name));
    let guess = completion.or_else(|| nearest(name, names(), name.len() / 3));
    let guess = guess.map(|long| format!(" (did you mean --{long}?)")).unwrap_or_default();
    format!("unknown option {}{guess}; --help lists the options", quoted(spelled))
}
