//! `weft topology`.

use weft_api::commands::topology::Topology;

use super::Failure;
use super::asking::Asking;

/// Print the subnet as ibnetdiscover would, without sending a MAD
///
/// Save it for `weft check --expect`, `weft route`, `weft sim` or ibsim.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    asking: Asking,
}

pub fn run(Arguments { asking }: &Arguments) -> Result<(), Failure> {
    asking.show(&asking.ask(&Topology {})?, |file| file.text.clone())
}
