//! LFTs move between OpenSM, weftsm and `dump_fts` as files.

use std::collections::BTreeMap;
use std::fs;

use weft_fabric::shapes;
use weft_mad::{Guid, Lid, Lmc, PortNum};

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::{Sm, SmProcess, TestFabric};

const LFTS: &str = "opensm-lfts.dump";
const MATRIX: &str = "opensm-lid-matrix.dump";
const LOADED: &str = "file tables configured on all switches";
const LMC: Lmc = Lmc(1);

/// One run of an SM on a fabric that had no LIDs.
struct Run {
    fabric: IbsimFabric,
    node: &'static str,
    log: String,
    observed: ObservedSubnet,
}

impl Run {
    fn new(sm: Sm, node: &'static str, flags: &str, files: &[(&str, &str)]) -> Self {
        let fabric = IbsimFabric::new(shapes::torus(&[5, 3], 1));
        for (name, text) in files {
            fabric.write(node, name, text);
        }
        let SmProcess { process, log } = fabric.start(sm, node, &format!("-o -D 0x43 -l {LMC} {flags}"));
        process.finish().success();
        let observed = ObservedSubnet::read(&fabric, "H1");
        observed.assert_up(&fabric, LMC);
        Self { fabric, node, log: log.text(), observed }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.fabric.folder_of(self.node).join(name)).unwrap()
    }

    /// The egress ports by switch GUID and destination port GUID, so that runs with different LIDs can be compared.
    fn routes(&self) -> BTreeMap<(Guid, Guid), Vec<PortNum>> {
        let ObservedSubnet { lids, lfts, .. } = &self.observed;
        let mut routes = BTreeMap::new();
        for (&switch, lft) in lfts {
            for (&port, base) in lids {
                let count = if lfts.contains_key(&port) { 1 } else { LMC.lid_count() };
                routes.insert((switch, port), (base.0..base.0 + count).map(|lid| lft[&Lid(lid)]).collect());
            }
        }
        routes
    }
}

#[test]
fn weftsm_loads_the_lfts_of_opensm_and_of_dump_fts() {
    let theirs = Run::new(Sm::OpenSm, "H7", "--scatter-ports 7", &[]);
    assert_ne!(Run::new(Sm::Weftsm, "H0", "", &[]).routes(), theirs.routes());
    let matrix = theirs.file(MATRIX);
    let load = |tables: &str, guid2lid: &str| {
        let files = [("tables", tables), ("matrix", &matrix), ("guid2lid", guid2lid)];
        let ours = Run::new(Sm::Weftsm, "H0", "-R file -U tables -M matrix", &files);
        assert!(ours.log.contains(LOADED), "{}", ours.log);
        assert_eq!(ours.routes(), theirs.routes());
        ours.observed.lids
    };
    for tables in [theirs.file(LFTS), theirs.fabric.tool("H1", "dump_fts"), theirs.fabric.tool("H1", "dump_fts -a")] {
        assert_ne!(load(&tables, ""), theirs.observed.lids);
    }
    // Without GUIDs in the file, the LIDs must be the same.
    assert_eq!(load(&theirs.fabric.tool("H1", "dump_fts -n"), &theirs.file("guid2lid")), theirs.observed.lids);
}

/// On a torus, some of updn's paths are not shortest, so OpenSM's fallback cannot give the same LFTs by chance.
#[test]
fn opensm_loads_the_lfts_of_weftsm_and_dumps_the_same_text() {
    let ours = Run::new(Sm::Weftsm, "H7", "-R updn", &[]);
    let tables = ours.file(LFTS);
    let renumbered = Run::new(Sm::OpenSm, "H0", "-R file -U tables", &[("tables", &tables)]);
    assert_ne!(renumbered.observed.lids, ours.observed.lids);
    assert_eq!(renumbered.routes(), ours.routes());

    let files = [("tables", &tables[..]), ("guid2lid", &ours.file("guid2lid"))];
    let theirs = Run::new(Sm::OpenSm, "H0", "-R file -U tables", &files);
    assert_eq!((theirs.file(LFTS), theirs.file(MATRIX)), (tables.clone(), ours.file(MATRIX)));
}

#[test]
fn opensm_routes_by_the_lid_matrix_of_weftsm() {
    let ours = Run::new(Sm::Weftsm, "H7", "", &[]);
    let files = [("matrix", &ours.file(MATRIX)[..]), ("guid2lid", &ours.file("guid2lid"))];
    let theirs = Run::new(Sm::OpenSm, "H0", "-R file -M matrix", &files);
    assert!(theirs.log.contains(LOADED) && !theirs.log.contains("PARSE"), "{}", theirs.log);
    assert_eq!(theirs.file(MATRIX), ours.file(MATRIX));
}
