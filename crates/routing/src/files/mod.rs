//! OpenSM's routing files: the lists that steer an engine, and the dumps that the engine `file` loads.

mod guid_list;
mod lid_matrix;
mod lines;
mod parsed_dump;
mod switch_lists;
mod table_file;

pub use guid_list::read_guid_list;
pub use lid_matrix::LidMatrix;
pub use lines::FileError;
pub(crate) use parsed_dump::{LidSlot, ParsedDump, SwitchRow};
pub use switch_lists::{read_hop_weights, read_ids, read_ignored_ports, read_port_orders};
pub use table_file::TableFile;
