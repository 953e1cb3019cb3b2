//! Builds the routing engines' options from the settings and the files that they name.

use std::fs::File;
use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weft_config::Settings;
use weft_routing::files::{self, FileError, LidMatrix, TableFile};
use weft_routing::{Engine, Fallback, Options, Scatter};

use crate::error::StateError;

const NO_FALLBACK: &str = "no_fallback";
/// The engine that routes in place of an engine that weftsm lacks.
const SUBSTITUTE: Engine = Engine::Auto;

/// Reads the routing files.
pub struct RoutingFiles<'a> {
    /// Whether a missing file is an error. Sites share one opensm.conf, which names files that only some have.
    pub must_exist: &'a dyn Fn(&Path) -> bool,
    /// Receives the path of each file that was read.
    pub found: &'a mut Vec<PathBuf>,
    /// Receives lines for the log.
    pub notices: &'a mut Vec<String>,
}

pub fn routing_options(settings: &Settings, mut reader: RoutingFiles<'_>) -> Result<Options, StateError> {
    let engines = engines(&settings.routing_engine, reader.notices)?;
    let is_strict = !engines.is_empty() && settings.routing_engine.iter().any(|name| name == NO_FALLBACK);
    let spares_ordered = settings.guid_routing_order_no_scatter;
    Ok(Options {
        engines,
        fallback: if is_strict { Fallback::None } else { Fallback::Auto },
        roots: reader.read(&settings.root_guid_file, files::read_guid_list)?.unwrap_or_default(),
        compute_nodes: reader.read(&settings.cn_guid_file, files::read_guid_list)?.into_iter().flatten().collect(),
        io_nodes: reader.read(&settings.io_guid_file, files::read_guid_list)?.into_iter().flatten().collect(),
        ids: reader.read(&settings.ids_guid_file, files::read_ids)?.unwrap_or_default(),
        routing_order: reader.read(&settings.guid_routing_order_file, files::read_guid_list)?.unwrap_or_default(),
        port_orders: reader.read(&settings.port_search_ordering_file, files::read_port_orders)?.unwrap_or_default(),
        hop_weights: reader.read(&settings.hop_weights_file, files::read_hop_weights)?.unwrap_or_default(),
        ignored_ports: reader.read(&settings.port_prof_ignore_file, files::read_ignored_ports)?.unwrap_or_default(),
        port_shifting: settings.port_shifting,
        scatter: NonZeroU32::new(settings.scatter_ports).map(|seed| Scatter { seed, skips_ordered: spares_ordered }),
        first_vl: settings.lash_start_vl,
        tables_file: reader.read(&settings.lfts_file, TableFile::read)?.map(Arc::new),
        lid_matrix: reader.read(&settings.lid_matrix_dump_file, LidMatrix::read)?.map(Arc::new),
    })
}

fn engines(names: &[String], notices: &mut Vec<String>) -> Result<Vec<Engine>, StateError> {
    let mut engines = Vec::new();
    for name in names.iter().filter(|&name| name != NO_FALLBACK) {
        match missing_feature(name) {
            Some(feature) => {
                notices.push(format!("routing_engine {name} is routed by {SUBSTITUTE}, without {feature}"));
                engines.push(SUBSTITUTE);
            }
            None => engines.push(name.parse()?),
        }
    }
    Ok(engines)
}

/// What a site loses by naming an engine of OpenSM or NVIDIA's SM that weftsm replaces with `auto`.
fn missing_feature(name: &str) -> Option<&'static str> {
    match name {
        "torus-2QoS" => Some("the SL scheme of torus-2QoS and its two QoS levels"),
        _ if name.starts_with("ar_") || name.starts_with("dfp") => Some("adaptive routing: each LID has fixed routes"),
        _ => None,
    }
}

impl RoutingFiles<'_> {
    fn read<T: Default + PartialEq>(
        &mut self,
        path: &Option<PathBuf>,
        parse: impl FnOnce(File) -> Result<T, FileError>,
    ) -> Result<Option<T>, StateError> {
        let Some(path) = path else { return Ok(None) };
        let file = File::open(path);
        if file.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::NotFound) && !(self.must_exist)(path) {
            self.notices.push(format!("{} does not exist, so routing does without it", path.display()));
            return Ok(None);
        }
        let contents = file.map_err(FileError::from).and_then(parse).map_err(|cause| StateError::file(path, cause))?;
        // Warn of an empty file, because a failed script may have left it so.
        if contents == T::default() {
            self.notices.push(format!("{} has no entries", path.display()));
        }
        self.found.push(path.clone());
        Ok(Some(contents))
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU8;

    use weft_mad::{Guid, PortNum};

    use super::*;

    fn read(settings: &Settings) -> (Options, Vec<String>) {
        let mut notices = Vec::new();
        let reader = RoutingFiles { must_exist: &|_| true, found: &mut Vec::new(), notices: &mut notices };
        (routing_options(settings, reader).unwrap(), notices)
    }

    fn with_engines(names: &str) -> (Options, Vec<String>) {
        read(&Settings { routing_engine: names.split(',').map(String::from).collect(), ..Settings::default() })
    }

    #[test]
    fn no_fallback_counts_anywhere_in_a_list_of_engines() {
        let listed = Options { engines: vec![Engine::File, Engine::UpDown], ..Options::default() };
        assert_eq!(with_engines("file,updn"), (listed.clone(), vec![]));
        assert_eq!(with_engines("file,no_fallback,updn"), (Options { fallback: Fallback::None, ..listed }, vec![]));
        assert_eq!(with_engines("no_fallback"), (Options::default(), vec![]));
    }

    #[test]
    fn the_log_says_what_a_stand_in_lacks() {
        for (name, loss) in [("torus-2QoS", "the SL scheme"), ("ar_updn", "adaptive"), ("dfp2", "adaptive")] {
            let (_, notices) = with_engines(name);
            assert!(notices[0].starts_with(&format!("routing_engine {name} is routed by auto, without {loss}")));
        }
    }

    #[test]
    fn each_file_fills_its_own_option() {
        let folder = tempfile::tempdir().unwrap();
        let file = |text: &str| {
            let path = folder.path().join(text);
            std::fs::write(&path, text).unwrap();
            Some(path)
        };
        let tables = "Unicast lids guid 0x9";
        let matrix = "Switch: guid 0xa";
        let settings = Settings {
            root_guid_file: file("0x1"),
            cn_guid_file: file("0x2"),
            io_guid_file: file("0x3"),
            guid_routing_order_file: file("0x4"),
            ids_guid_file: file("0x5 50"),
            port_search_ordering_file: file("0x6 2 1"),
            hop_weights_file: file("0x7 3 255"),
            port_prof_ignore_file: file("0x8 4"),
            lfts_file: file(tables),
            lid_matrix_dump_file: file(matrix),
            port_shifting: true,
            scatter_ports: 1,
            guid_routing_order_no_scatter: true,
            ..Settings::default()
        };
        let expected = Options {
            roots: vec![Guid(1)],
            compute_nodes: [Guid(2)].into(),
            io_nodes: [Guid(3)].into(),
            routing_order: vec![Guid(4)],
            ids: [(Guid(5), 50)].into(),
            port_orders: [(Guid(6), vec![PortNum(2), PortNum(1)])].into(),
            hop_weights: [((Guid(7), PortNum(3)), NonZeroU8::MAX)].into(),
            ignored_ports: [(Guid(8), PortNum(4))].into(),
            tables_file: Some(TableFile::read(tables.as_bytes()).unwrap().into()),
            lid_matrix: Some(LidMatrix::read(matrix.as_bytes()).unwrap().into()),
            port_shifting: true,
            scatter: Some(Scatter { seed: NonZeroU32::MIN, skips_ordered: true }),
            ..Options::default()
        };
        assert_eq!(read(&settings), (expected, vec![]));
    }

    #[test]
    fn an_empty_file_is_worth_a_line() {
        let (_, notices) = read(&Settings { lfts_file: Some("/dev/null".into()), ..Settings::default() });
        assert_eq!(notices, ["/dev/null has no entries"]);
    }
}
