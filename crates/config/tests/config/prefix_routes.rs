//! Reading prefix-routes.conf.

use std::path::Path;

use weft_config::{ConfigError, PrefixRoutes, Source};
use weft_mad::{Guid, SubnetPrefix};

use crate::qos_policy::load_as_from_windows;

fn parse(text: &str) -> Result<PrefixRoutes, ConfigError> {
    PrefixRoutes::parse(Source { path: Path::new("routes"), text })
}

fn routers(routes: &PrefixRoutes, prefix: u64) -> Vec<Option<Guid>> {
    routes.routers_to(SubnetPrefix(prefix)).collect()
}

#[test]
fn routes_are_hexadecimal_and_keep_their_order() {
    let routes = parse("# note\n\n10 20\n*\t0XAb# note\n0x10 *\n11 0 # note\n0 7").unwrap();
    assert_eq!(routers(&routes, 0x10), [Some(Guid(0x20)), Some(Guid(0xab)), None, Some(Guid(7))]);
    assert_eq!(routers(&routes, 0x11), [Some(Guid(0xab)), None, Some(Guid(7))]);
    assert_eq!(routers(&parse("10 20").unwrap(), 10), []);
}

#[test]
fn the_sample_loads_however_it_is_saved() {
    let sample = include_str!("../../../../etc/samples/prefix-routes.conf");
    let routes = load_as_from_windows("--prefix_routes_file", &sample.to_uppercase()).policy.prefix_routes;
    assert_eq!(routes, parse(sample).unwrap());
    assert_eq!(routers(&routes, 0xfec0_0000_0000_0002), [None]);
}

#[test]
fn an_error_gives_the_line_and_what_is_valid() {
    for (line, problem) in [
        ("10", "expected a subnet prefix and a router's port GUID"),
        ("10 20 30", "and no more"),
        ("fec0::1 20", "invalid value \"fec0::1\"; expected up to 16 hexadecimal digits, or * for any"),
        ("10 0x", "invalid value \"0x\""),
        ("10 +2", "invalid value \"+2\""),
        ("10 10000000000000000", "invalid value \"10000000000000000\""),
    ] {
        let error = parse(&format!("* *\n{line}\n")).unwrap_err().to_string();
        assert!(error.starts_with(&format!("routes:2: \"{line}\": ")) && error.contains(problem), "{error}");
    }
}

#[test]
fn the_number_of_routes_is_limited() {
    assert!(parse(&"1 2\n".repeat(4096)).is_ok());
    let error = parse(&"1 2\n".repeat(4097)).unwrap_err().to_string();
    assert_eq!(error, "routes:4097: \"1 2\": more than 4096 prefix routes, which is the limit");
}
