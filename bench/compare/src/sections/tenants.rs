//! A host joins one of many tenants, and a virtual port joins many others.

use std::time::Instant;

use rustix::process::Signal;
use weft_mad::Guid;

use super::start::start;
use crate::Fabric;
use crate::common::{Sm, TestFabric};
use crate::ibsim::IbsimFabric;
use crate::meter::{Traffic, cpu_time, peak_mib, wait_until_idle};
use crate::report::{Figures, compare};
use crate::served::ServedFabric;

const TENANTS: usize = 1000;
const TUNED_OPENSM: &str = "-R ftree -A -n 64";
const DEFAULT_PARTITION: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full ;\n";
const VPORTS: usize = 16;

/// weftsm gets the tenants and the change by command. OpenSM gets them in its file, and the change with SIGHUP.
pub(crate) fn report_tenants(fabric: &Fabric, runs: usize) {
    let topology = &fabric.topology;
    let hca_ports = topology.end_ports().filter(|port| !topology.node(port.node).is_switch());
    let hosts = Vec::from_iter(hca_ports.map(|port| topology.port(port).guid));
    let (&newcomer, others) = hosts.split_last().unwrap();
    let members = |tenant: usize| others.iter().skip(tenant - 1).step_by(TENANTS).map(Guid::to_string);
    let definition = |tenant| {
        format!("t{tenant}={tenant}, ipoib, defmember=full : {} ;\n", Vec::from_iter(members(tenant)).join(", "))
    };
    let file = DEFAULT_PARTITION.to_owned() + &String::from_iter((1..=TENANTS).map(definition));
    compare("Tenants", fabric, runs, |sm| {
        let simulator = IbsimFabric::new(topology.clone());
        let weft = |arguments: String| simulator.weft(Fabric::SM_HOST, &arguments).success();
        let (partitions, flags) =
            if sm == Sm::OpenSm { (&*file, TUNED_OPENSM) } else { (DEFAULT_PARTITION, "-P partitions") };
        simulator.write(Fabric::SM_HOST, "partitions", partitions);
        let master = start(&simulator, sm, flags, "Cold start", &mut Figures::default());
        for tenant in (1..=TENANTS).filter(|_| sm == Sm::Weftsm) {
            weft(format!(
                "partition create t{tenant} --pkey {tenant:#x} {}",
                Vec::from_iter(members(tenant)).join(" ")
            ));
        }
        simulator.write(Fabric::SM_HOST, "partitions.next", format!("{file}t1=1 : {newcomer}=full ;\n"));
        wait_until_idle(&master);

        let folder = simulator.folder_of(Fabric::SM_HOST);
        let traffic = Traffic::start(&simulator.ibsim);
        if sm == Sm::OpenSm {
            std::fs::rename(folder.join("partitions.next"), folder.join("partitions")).unwrap();
            master.signal(Signal::HUP);
        } else {
            weft(format!("partition add t1 {newcomer}"));
        }
        let returned = traffic.elapsed();
        let reaction = traffic.until_idle(&simulator.ibsim, &master);
        let mut figures = Figures::default();
        figures.time("A host is added", reaction.time.max(returned));
        figures.count("A host is added, MADs", reaction.mads);
        figures
    });
}

pub(crate) fn report_vports(fabric: &Fabric, runs: usize) {
    let wanted = VPORTS * fabric.topology.nodes().filter(|(_, node)| !node.is_switch()).count();
    let run = |_| {
        let simulator = ServedFabric::new(&fabric.topology);
        simulator.fault(&format!("add-vports {VPORTS}"));
        simulator.write(Fabric::SM_HOST, "conf", "virt_enabled 2\n");
        let active = || {
            let nodes = simulator.weft(Fabric::SM_HOST, "nodes").success();
            nodes.lines().filter(|line| line.contains(" virtual ") && line.contains(" Active ")).count()
        };
        let mut figures = Figures::default();
        let begun = Instant::now();
        let mut master = simulator.bring_up(Sm::Weftsm, Fabric::SM_HOST, "");
        figures.time("SUBNET UP", begun.elapsed());
        assert_eq!(active(), wanted);
        wait_until_idle(&master.process);
        figures.time("The SM's CPU", cpu_time(&master.process));
        figures.add("The SM's peak memory, MiB", peak_mib(&master.process));
        let begun = Instant::now();
        simulator.fault(&format!("add-vport {} {}", Fabric::PROBE_HOST, VPORTS + 1));
        master.log.expect("SUBNET UP");
        figures.time("One more", begun.elapsed());
        assert_eq!(active(), wanted + 1);
        figures
    };
    Figures::median_of((0..runs).map(run)).print(&format!("{wanted} virtual ports, {}", fabric.name));
}
