//! Sends any request to the SA, through the program `tests/clients/sa-request.rs`.

use std::fs;

use super::clients::client;
use super::fabric::ServedFabric;
use crate::common::{Process, TestFabric};

impl ServedFabric {
    /// Sends a MAD from `node` to the SA, and returns the reply.
    #[track_caller]
    pub(super) fn sa_request(&self, node: &str, request: &[u8]) -> Vec<u8> {
        self.sa_requests(node, &[request]).remove(0)
    }

    /// Sends the MADs one after another from one process, and returns their replies.
    #[track_caller]
    pub(super) fn sa_requests(&self, node: &str, requests: &[&[u8]]) -> Vec<Vec<u8>> {
        let names: Vec<_> = (0..requests.len()).map(|number| format!("request-{number}")).collect();
        for (name, request) in names.iter().zip(requests) {
            self.write(node, name, request);
        }
        Process::start(self.command_on(node).arg(client("sa-request")).args(&names)).finish().success();
        let folder = self.folder_of(node);
        names.iter().map(|name| fs::read(folder.join(format!("{name}.reply"))).unwrap()).collect()
    }
}
