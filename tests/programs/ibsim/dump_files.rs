//! Tables move between OpenSM, weftsm and `dump_fts` as files.

use std::collections::BTreeMap;
use std::fs;

use weft_fabric::shapes;
use weft_mad::{Guid, Lid, Lmc, PortNum};

use crate::bench::{Bench, Manager};
use crate::survey::Survey;

const LFTS: &str = "opensm-lfts.dump";
const MATRIX: &str = "opensm-lid-matrix.dump";
const LOADED: &str = "file tables configured on all switches";
const LMC: Lmc = Lmc(1);

type Start = fn(&Bench, &str, &str) -> Manager;

/// One run of a manager on a fabric that had no LIDs.
struct Run {
    bench: Bench,
    node: &'static str,
    log: String,
    survey: Survey,
}

impl Run {
    fn new(start: Start, node: &'static str, flags: &str, files: &[(&str, &str)]) -> Self {
        let bench = Bench::new(shapes::torus(&[5, 3], 1));
        files.iter().for_each(|(name, text)| fs::write(bench.folder_of(node).join(name), text).unwrap());
        let Manager { process, log } = start(&bench, node, &format!("-o -D 0x43 -l {LMC} {flags}"));
        process.finish().success();
        let survey = Survey::take(&bench, "H1");
        survey.assert_up(&bench, LMC);
        Self { bench, node, log: log.text(), survey }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.bench.folder_of(self.node).join(name)).unwrap()
    }

    /// By switch and port GUID, so that runs with other LIDs compare.
    fn routes(&self) -> BTreeMap<(Guid, Guid), Vec<PortNum>> {
        let Survey { lids, tables, .. } = &self.survey;
        let mut routes = BTreeMap::new();
        for ((&switch, table), (&port, base)) in tables.iter().flat_map(|it| lids.iter().map(move |to| (it, to))) {
            let count = if tables.contains_key(&port) { 1 } else { LMC.lid_count() };
            routes.insert((switch, port), (base.0..base.0 + count).map(|lid| table[&Lid(lid)]).collect());
        }
        routes
    }
}

#[test]
fn weftsm_loads_the_tables_of_opensm_and_of_dump_fts() {
    let theirs = Run::new(Bench::opensm, "H7", "--scatter-ports 7", &[]);
    assert_ne!(Run::new(Bench::weftsm, "H0", "", &[]).routes(), theirs.routes());
    let matrix = theirs.file(MATRIX);
    let load = |tables: &str, guid2lid: &str| {
        let files = [("tables", tables), ("matrix", &matrix), ("guid2lid", guid2lid)];
        let ours = Run::new(Bench::weftsm, "H0", "-R file -U tables -M matrix", &files);
        assert!(ours.log.contains(LOADED), "{}", ours.log);
        assert_eq!(ours.routes(), theirs.routes());
        ours.survey.lids
    };
    for tables in [theirs.file(LFTS), theirs.bench.tool("H1", "dump_fts"), theirs.bench.tool("H1", "dump_fts -a")] {
        assert_ne!(load(&tables, ""), theirs.survey.lids);
    }
    // Without GUIDs in the file, the LIDs must be the same.
    assert_eq!(load(&theirs.bench.tool("H1", "dump_fts -n"), &theirs.file("guid2lid")), theirs.survey.lids);
}

/// On a torus, some of updn's paths are not shortest, so OpenSM's fallback cannot pass for the file.
#[test]
fn opensm_loads_the_tables_of_weftsm_and_dumps_the_same_text() {
    let ours = Run::new(Bench::weftsm, "H7", "-R updn", &[]);
    let tables = ours.file(LFTS);
    let renumbered = Run::new(Bench::opensm, "H0", "-R file -U tables", &[("tables", &tables)]);
    assert_ne!(renumbered.survey.lids, ours.survey.lids);
    assert_eq!(renumbered.routes(), ours.routes());

    let files = [("tables", &tables[..]), ("guid2lid", &ours.file("guid2lid"))];
    let theirs = Run::new(Bench::opensm, "H0", "-R file -U tables", &files);
    assert_eq!((theirs.file(LFTS), theirs.file(MATRIX)), (tables.clone(), ours.file(MATRIX)));
}

#[test]
fn opensm_routes_by_the_lid_matrix_of_weftsm() {
    let ours = Run::new(Bench::weftsm, "H7", "", &[]);
    let files = [("matrix", &ours.file(MATRIX)[..]), ("guid2lid", &ours.file("guid2lid"))];
    let theirs = Run::new(Bench::opensm, "H0", "-R file -M matrix", &files);
    assert!(theirs.log.contains(LOADED) && !theirs.log.contains("PARSE"), "{}", theirs.log);
    assert_eq!(theirs.file(MATRIX), ours.file(MATRIX));
}
