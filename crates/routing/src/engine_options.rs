//! Which engine uses which option.

use std::mem::take;

use crate::{Engine, Options};

impl Options {
    /// Returns the options that the engine uses, and the `opensm.conf` keys of those that are set but ignored.
    pub(crate) fn used_by(&self, engine: Engine) -> (Self, Vec<&'static str>) {
        use Engine::*;
        let mut options = self.clone();
        let mut ignored_keys = Vec::new();
        let mut only_for = |is_used: bool, key, clear: fn(&mut Self) -> bool| {
            if is_used {
                return;
            }
            let was_set = clear(&mut options);
            if was_set {
                ignored_keys.push(key);
            }
        };
        let loads_tables = engine == File && self.tables_file.is_some();
        let steers_ports = !matches!(engine, Auto | FatTree | Nue | Dfsssp | Lash) && !loads_tables;
        let orders_hosts = engine != Lash && !loads_tables;
        only_for(matches!(engine, UpDown | FatTree), "root_guid_file", |it| !take(&mut it.roots).is_empty());
        only_for(matches!(engine, UpDown | DownUp), "ids_guid_file", |it| !take(&mut it.ids).is_empty());
        only_for(orders_hosts, "cn_guid_file", |it| !take(&mut it.compute_nodes).is_empty());
        only_for(orders_hosts, "io_guid_file", |it| !take(&mut it.io_nodes).is_empty());
        only_for(orders_hosts, "guid_routing_order_file", |it| !take(&mut it.routing_order).is_empty());
        only_for(steers_ports && engine != File, "hop_weights_file", |it| !take(&mut it.hop_weights).is_empty());
        only_for(steers_ports, "port_search_ordering_file", |it| !take(&mut it.port_orders).is_empty());
        only_for(steers_ports, "port_prof_ignore_file", |it| !take(&mut it.ignored_ports).is_empty());
        only_for(steers_ports, "port_shifting", |it| take(&mut it.port_shifting));
        only_for(steers_ports, "scatter_ports", |it| it.scatter.take().is_some());
        only_for(engine == Lash, "lash_start_vl", |it| take(&mut it.first_vl) > 0);
        only_for(engine == File, "lfts_file", |it| it.tables_file.take().is_some());
        only_for(engine == File && !loads_tables, "lid_matrix_dump_file", |it| it.lid_matrix.take().is_some());
        (options, ignored_keys)
    }

    /// Whether both agree in every option that `engine` uses.
    pub fn is_equivalent_for(&self, other: &Self, engine: Engine) -> bool {
        let used = |it: &Self| Self { engines: Vec::new(), fallback: Default::default(), ..it.used_by(engine).0 };
        used(self) == used(other)
    }
}
