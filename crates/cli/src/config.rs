//! `weft config`: checks and converts configuration files.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use weft_config::{Invocation, Loaded, Policy, Request, SettingsShown, is_yaml, parse_yaml, to_yaml};
use weft_state::configuration::{LoadedConfiguration, write_private};
use weft_state::error::StateError;
use weft_state::inputs;

use super::{Failure, print};

/// Check a configuration, or convert OpenSM's files to YAML
#[derive(Args)]
pub(crate) struct ConfigArguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Read a configuration and the files that it names as weftsm would, and print what would be in force
    Check {
        #[command(flatten)]
        files: Files,
        /// Print the settings that are at their defaults too
        #[arg(long)]
        all: bool,
    },
    /// Turn opensm.conf, partitions.conf and qos-policy.conf into one YAML file
    Convert {
        #[command(flatten)]
        files: Files,
        /// Write to this file, which only its owner can read [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
struct Files {
    /// opensm.conf, or a file that ends in .yaml or .yml [default: the one that weftsm reads without -F]
    file: Option<PathBuf>,
    /// The same as FILE, in the form that weftsm takes
    #[arg(short = 'F', long, value_name = "FILE", conflicts_with = "file")]
    config: Option<PathBuf>,
    /// The partitions file
    #[arg(short = 'P', long = "Pconfig", value_name = "FILE")]
    partitions: Option<PathBuf>,
    /// Turn QoS on
    #[arg(short = 'Q', long)]
    qos: bool,
    /// The QoS policy file
    #[arg(short = 'Y', long = "qos_policy_file", value_name = "FILE")]
    qos_policy: Option<PathBuf>,
    /// Any other flags of weftsm
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub(crate) fn run(arguments: ConfigArguments) -> Result<(), Failure> {
    match arguments.action {
        Action::Check { files, all } => check(
            &files.invocation()?,
            if all { SettingsShown::AllWithoutSecrets } else { SettingsShown::ChangedWithoutSecrets },
        ),
        Action::Convert { files, output } => convert(&files.invocation()?, output),
    }
}

/// Parses flags as the daemon does.
pub(super) fn invocation(flags: impl IntoIterator<Item = OsString>) -> Result<Invocation, Failure> {
    match weft_config::parse_args(["weftsm".into()].into_iter().chain(flags))? {
        Request::Run(invocation) if invocation.create_config.is_none() => Ok(invocation),
        _ => Err(Failure::new("-c, --help and --version are for weftsm itself")),
    }
}

impl Files {
    fn invocation(self) -> Result<Invocation, Failure> {
        let files = [("-F", self.file.or(self.config)), ("-P", self.partitions), ("-Y", self.qos_policy)];
        let files = files.into_iter().filter_map(|(flag, path)| Some([flag.into(), path?.into()])).flatten();
        invocation(files.chain(self.qos.then(|| "-Q".into())).chain(self.flags))
    }
}

fn warn(notices: &[String]) {
    for notice in notices {
        _ = writeln!(io::stderr(), "weft: {notice}");
    }
}

fn check(invocation: &Invocation, shown: SettingsShown) -> Result<(), Failure> {
    let LoadedConfiguration { configuration, notices } = LoadedConfiguration::load(invocation)?;
    warn(&notices);
    let policy = &configuration.policy;
    print(&(to_yaml(&configuration.settings, policy, &[], shown) + &remarks(policy)))
}

/// Comment lines for what is in force but cannot be written in YAML.
fn remarks(policy: &Policy) -> String {
    let mut lines: Vec<_> = policy.found_files.iter().map(|path| format!("Found and read {path:?}.")).collect();
    if policy.partitions.is_open() {
        lines.push("There are no partitions: every port is a full member of the default one.".to_owned());
    }
    if policy.prefix_routes != Default::default() {
        lines.push("There are prefix routes.".to_owned());
    }
    if !policy.node_names.0.is_empty() {
        lines.push(format!("Nodes that the name map names: {}.", policy.node_names.0.len()));
    }
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

fn convert(invocation: &Invocation, output: Option<PathBuf>) -> Result<(), Failure> {
    if let Some(path) = invocation.config().filter(|path| is_yaml(path)) {
        return Err(Failure::new(format!("{} is YAML already", path.display())));
    }
    let Loaded { settings, policy, unknown, mut notices } = invocation.load()?;
    if let Some(output) = &output {
        inputs::check_output(output, &inputs::of(invocation, &settings, &policy))?;
    }
    let yaml = to_yaml(&settings, &policy, &unknown, SettingsShown::ToReadBack);
    // OpenSM's files may hold more than the limits of YAML allow.
    parse_yaml("the converted file".as_ref(), yaml.as_bytes())?;
    if !unknown.is_empty() {
        notices.push("the unknown keys are kept as comments".to_owned());
    }
    if let Some(path) = output.as_ref().filter(|path| !is_yaml(path)) {
        notices.push(format!("weftsm reads {} as YAML only once its name ends in .yaml or .yml", path.display()));
    }
    warn(&notices);
    match output {
        Some(path) => Ok(write_private(&path, &yaml).map_err(|cause| StateError::file(&path, cause))?),
        None => print(&yaml),
    }
}
