//! Slurm's hostlists, such as `dgx[01-08,12],login1`.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

/// The most hosts in a list. No subnet has this many LIDs.
pub const MAX_HOSTS: u64 = 65_536;
const LONGEST_HOST: usize = 255;
const EXAMPLE: &str = "an example is 'dgx[01-08,12],login1'";

#[derive(Debug, PartialEq, Eq)]
pub struct HostlistError(String);

impl fmt::Display for HostlistError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {EXAMPLE}", self.0)
    }
}

impl std::error::Error for HostlistError {}

/// Literal text, and then the ranges of one pair of brackets. Each range has the width to which it pads with zeros.
type Part<'a> = (&'a str, Vec<(RangeInclusive<u64>, usize)>);

/// Returns each host once, in the order given. Commas and white space separate names. The size is checked first.
pub fn expand(list: &str) -> Result<Vec<String>, HostlistError> {
    let mut depth = 0;
    let names = list.split(|it: char| {
        depth += i32::from(it == '[') - i32::from(it == ']');
        depth <= 0 && (it == ',' || it.is_whitespace())
    });
    let patterns: Vec<Vec<Part>> = names.filter(|name| !name.is_empty()).map(parse).collect::<Result<_, _>>()?;
    match patterns.iter().fold(0, |sum: u64, parts| sum.saturating_add(count(parts))) {
        0 => return Err(HostlistError("the hostlist is empty".into())),
        1..=MAX_HOSTS => {}
        _ => return Err(HostlistError(format!("the hostlist has more than {MAX_HOSTS} hosts"))),
    }
    let mut seen = BTreeSet::new();
    Ok(patterns.iter().flat_map(|parts| hosts_of(parts)).filter(|host| seen.insert(host.clone())).collect())
}

/// Joins the hosts that differ only in their last number, and sorts them.
pub fn compress<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let split = |host: &'a str| {
        let prefix = host.trim_end_matches(|it: char| it.is_ascii_digit());
        let digits = &host[prefix.len()..];
        // Slurm takes no longer numbers in a range.
        digits.parse::<u32>().map_or((host, 0, None), |number| (prefix, digits.len(), Some(number)))
    };
    let hosts = Vec::from_iter(BTreeSet::from_iter(hosts.into_iter().map(split)));
    let groups = hosts.chunk_by(|one, next| one.0 == next.0 && one.2.is_some()).map(|group| {
        let digits = |&(_, width, number): &(_, usize, Option<u32>)| {
            number.map(|it| format!("{it:0width$}")).unwrap_or_default()
        };
        let runs = group.chunk_by(|one, next| one.1 == next.1 && one.2.and_then(|it| it.checked_add(1)) == next.2);
        let ranges = runs.map(|run| match run {
            [first, .., last] => format!("{}-{}", digits(first), digits(last)),
            _ => digits(&run[0]),
        });
        let ranges = Vec::from_iter(ranges).join(",");
        if group.len() == 1 { format!("{}{ranges}", group[0].0) } else { format!("{}[{ranges}]", group[0].0) }
    });
    Vec::from_iter(groups).join(",")
}

fn parse(name: &str) -> Result<Vec<Part<'_>>, HostlistError> {
    let mistake = |cause: &str| HostlistError(format!("{:?} {cause}", &name[..name.floor_char_boundary(LONGEST_HOST)]));
    let mut parts = Vec::new();
    let mut rest = name;
    while !rest.is_empty() {
        let (text, bracketed) = rest.split_once('[').map_or((rest, None), |(text, after)| (text, Some(after)));
        let (ranges, after) = match bracketed.map(|it| it.split_once(']')) {
            _ if text.contains(']') => return Err(mistake("has a ] without a [")),
            Some(None) => return Err(mistake("has a [ without a ]")),
            Some(Some((ranges, after))) => (ranges.split(',').map(parse_range).collect::<Result<_, _>>(), after),
            None => (Ok(Vec::new()), ""),
        };
        parts.push((text, ranges.map_err(mistake)?));
        rest = after;
    }
    let longest = |(text, ranges): &Part| {
        text.len() + ranges.iter().map(|(range, width)| range.end().to_string().len().max(*width)).max().unwrap_or(0)
    };
    if parts.iter().map(longest).sum::<usize>() > LONGEST_HOST {
        return Err(mistake("is too long for a host name"));
    }
    Ok(parts)
}

fn parse_range(text: &str) -> Result<(RangeInclusive<u64>, usize), &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number =
        |digits: &str| crate::parse_digits(digits.trim(), 10).ok_or("has something other than numbers in brackets");
    let range = number(first)?..=number(last)?;
    if range.is_empty() { Err("has a range that runs backwards") } else { Ok((range, first.trim().len())) }
}

fn count(parts: &[Part]) -> u64 {
    let of_part = |(_, ranges): &Part| {
        let lengths = ranges.iter().map(|(range, _)| (range.end() - range.start()).saturating_add(1));
        lengths.fold(0, u64::saturating_add).max(1)
    };
    parts.iter().map(of_part).fold(1, u64::saturating_mul)
}

fn hosts_of(parts: &[Part]) -> Vec<String> {
    let mut hosts = vec![String::new()];
    for (text, ranges) in parts {
        let numbers =
            ranges.iter().flat_map(|(range, width)| range.clone().map(move |it| format!("{text}{it:0width$}")));
        let endings = if ranges.is_empty() { vec![text.to_string()] } else { numbers.collect() };
        hosts = hosts.iter().flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}"))).collect();
    }
    hosts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_expands_as_in_slurm() {
        for (list, hosts) in [
            ("dgx[08-10,3],login1", "dgx08 dgx09 dgx10 dgx3 login1"),
            ("r[1-2]n[9-10]-ib", "r1n9-ib r1n10-ib r2n9-ib r2n10-ib"),
            (" a b,\r\nc[1, 2],,a\n", "a b c1 c2"),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), hosts);
        }
    }

    #[test]
    fn a_mistake_gets_its_cause_and_an_example() {
        let long = format!("{}[1-9]", "x".repeat(255));
        for (list, cause) in [
            ("a[1-2", "a [ without a ]"),
            ("a1-2]", "a ] without a ["),
            ("a[8-1]", "runs backwards"),
            ("a[x]", "other than numbers"),
            ("a[]", "other than numbers"),
            ("a[[1]]", "other than numbers"),
            (" , ", "is empty"),
            (&long, "too long"),
            ("a[0-18446744073709551615]", "more than 65536 hosts"),
            ("a[1-300][1-300][1-300][1-300][1-300][1-300][1-300][1-300][1-300]", "more than 65536 hosts"),
        ] {
            let message = expand(list).unwrap_err().to_string();
            assert!(message.contains(cause) && message.ends_with(EXAMPLE), "{message}");
        }
    }

    #[test]
    fn a_compressed_list_expands_to_the_same_hosts() {
        let hosts = ["n", "n8", "n9", "n10", "n01", "n02", "n04", "m1", "a1b", "z99999999999", "7", "8"];
        let list = compress(hosts);
        assert_eq!(list, "[7-8],a1b,m1,n,n[8-9,01-02,04,10],z99999999999");
        assert_eq!(BTreeSet::from_iter(expand(&list).unwrap()), BTreeSet::from(hosts.map(String::from)));
    }
}
