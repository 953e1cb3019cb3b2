//! Reads qos-policy.conf.

mod fields;
mod grammar;
mod statements;

use std::collections::BTreeMap;

use fields::{Fields, read};
use grammar::{Block, BlockField, ULPS, USE};
use statements::{entries, outside_quotes, statements};

use super::QosPolicy;
use super::check::{Finding, Location, Section, check};
use super::model::{ArbitrationScope, LevelDefinition, MatchRule, PortGroup, Setup, SlToVlScope, UlpRule};
use crate::error::quoted;
use crate::source::Notices;
use crate::spelling::nearest;
use crate::{ConfigError, Partitions, Source};

const LEVEL_NAME: &str = "qos-level-name";

pub(super) fn parse(
    source: Source<'_>,
    partitions: &Partitions,
    notices: &mut Vec<String>,
) -> Result<QosPolicy, ConfigError> {
    let root = grammar::tree(source, statements(source))?;
    let file = File::new(source, &root);
    let policy = QosPolicy {
        port_groups: file.read_all(Section::PortGroups, port_group)?,
        setup: Setup {
            vlarb_tables: file.read_all(Section::ArbitrationScopes, arbitration_scope)?,
            sl2vl_tables: file.read_all(Section::SlToVlScopes, sl_to_vl_scope)?,
        },
        levels: file.read_all(Section::Levels, level)?,
        match_rules: file.read_all(Section::MatchRules, match_rule)?,
        ulps: file.ulp_rules.iter().map(|field| ulp_rule(source, field)).collect::<Result<_, _>>()?,
    };
    let findings = check(&policy, partitions).map_err(|fault| source.error(file.line_of(&fault), fault.message))?;
    let mut warnings = Notices::new(source.path);
    for (line, message) in file.differences() {
        warnings.on_line(line, message);
    }
    for finding in &findings {
        warnings.on_line(file.line_of(finding), &finding.message);
    }
    notices.extend(warnings.into_notices());
    Ok(policy)
}

struct File<'a> {
    source: Source<'a>,
    root: &'a Block,
    blocks: BTreeMap<Section, Vec<&'a Block>>,
    ulp_rules: Vec<&'a BlockField>,
}

impl<'a> File<'a> {
    fn new(source: Source<'a>, root: &'a Block) -> Self {
        let names = [
            (Section::PortGroups, "port-group"),
            (Section::ArbitrationScopes, "vlarb-scope"),
            (Section::SlToVlScopes, "sl2vl-scope"),
            (Section::Levels, "qos-level"),
            (Section::MatchRules, "qos-match-rule"),
        ];
        let blocks = names.map(|(section, name)| (section, root.find_all(name))).into();
        let ulp_rules = root.find_all(ULPS).into_iter().flat_map(|block| &block.fields).collect();
        Self { source, root, blocks, ulp_rules }
    }

    fn read_all<T>(
        &self,
        section: Section,
        read: fn(Fields<'_>) -> Result<T, ConfigError>,
    ) -> Result<Vec<T>, ConfigError> {
        self.blocks[&section].iter().map(|block| read(Fields { source: self.source, block })).collect()
    }

    fn line_of(&self, finding: &Finding) -> usize {
        let Some(Location { section, index, field }) = finding.location else {
            let likely = [ULPS, "qos-levels"].into_iter().flat_map(|name| self.root.find_all(name));
            return likely.chain(&self.root.blocks).next().map_or(1, |block| block.line);
        };
        if section == Section::Ulps {
            return self.ulp_rules[index].line;
        }
        let block = self.blocks[&section][index];
        let entry = field.and_then(|(key, entry)| {
            let key = if key == "level" { LEVEL_NAME.to_owned() } else { key.replace('_', "-") };
            block.fields_named(&key).flat_map(|field| entries(field.line, &field.value)).nth(entry)
        });
        entry.map_or(block.line, |(line, _)| line)
    }

    /// Warnings about the lines that OpenSM reads differently.
    fn differences(&self) -> Vec<(usize, &'static str)> {
        let is_empty = |block: &&Block| block.blocks.is_empty() && block.fields.is_empty();
        let empty =
            self.root.blocks.iter().filter(|block| ["port-groups", ULPS].contains(&block.name)).filter(is_empty);
        let mut found: Vec<_> = empty
            .map(|block| (block.line, "this section is empty, for which OpenSM rejects the whole policy"))
            .collect();
        let fields = self.blocks[&Section::PortGroups].iter().flat_map(|group| &group.fields);
        for field in fields.filter(|field| ["port-name", "partition"].contains(&field.key)) {
            let has_space = |&(_, name): &(usize, &str)| outside_quotes(name).any(|(_, c)| c.is_whitespace());
            let message = "the spaces in this name count; OpenSM drops them unless the name is in double quotes";
            found.extend(entries(field.line, &field.value).find(has_space).map(|(line, _)| (line, message)));
        }
        found
    }
}

fn port_group(fields: Fields<'_>) -> Result<PortGroup, ConfigError> {
    Ok(PortGroup {
        name: fields.required("name")?,
        description: fields.optional(USE)?,
        port_guid: fields.ranges("port-guid")?,
        port_name: fields.list("port-name")?,
        partition: fields.list("partition")?,
        pkey: fields.ranges("pkey")?,
        node_type: fields.list("node-type")?,
    })
}

fn arbitration_scope(fields: Fields<'_>) -> Result<ArbitrationScope, ConfigError> {
    Ok(ArbitrationScope {
        group: fields.list("group")?,
        across: fields.list("across")?,
        vlarb_high: fields.list("vlarb-high")?,
        vlarb_low: fields.list("vlarb-low")?,
        vl_high_limit: fields.optional("vl-high-limit")?,
    })
}

fn sl_to_vl_scope(fields: Fields<'_>) -> Result<SlToVlScope, ConfigError> {
    Ok(SlToVlScope {
        group: fields.list("group")?,
        across: fields.list("across")?,
        across_from: fields.list("across-from")?,
        across_to: fields.list("across-to")?,
        from: fields.ranges("from")?,
        to: fields.ranges("to")?,
        sl2vl_table: fields.list("sl2vl-table")?,
    })
}

fn level(fields: Fields<'_>) -> Result<LevelDefinition, ConfigError> {
    Ok(LevelDefinition {
        name: fields.required("name")?,
        description: fields.optional(USE)?,
        sl: fields.required("sl")?,
        mtu_limit: fields.optional("mtu-limit")?,
        rate_limit: fields.optional("rate-limit")?,
        packet_life: fields.optional("packet-life")?,
        pkey: fields.ranges("pkey")?,
        path_bits: fields.ranges("path-bits")?,
    })
}

fn match_rule(fields: Fields<'_>) -> Result<MatchRule, ConfigError> {
    Ok(MatchRule {
        description: fields.optional(USE)?,
        source: fields.list("source")?,
        destination: fields.list("destination")?,
        qos_class: fields.ranges("qos-class")?,
        service_id: fields.ranges("service-id")?,
        pkey: fields.ranges("pkey")?,
        level: fields.required(LEVEL_NAME)?,
    })
}

/// `ULP : SL` or `ULP, OPTION RANGES : SL`.
fn ulp_rule(source: Source<'_>, &BlockField { key, line, ref value }: &BlockField) -> Result<UlpRule, ConfigError> {
    let mut options = Block::default();
    let mut sl = value.as_str();
    if let Some(rest) = value.strip_prefix(',').map(str::trim_start) {
        let (word, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic() && c != '-').unwrap_or(rest.len()));
        let Some(option) = UlpRule::OPTIONS.into_iter().find(|&option| option == word) else {
            let guess = nearest(word, UlpRule::OPTIONS.into_iter(), 2).map(|guess| format!("did you mean {guess}?"));
            let advice = guess.unwrap_or_else(|| format!("expected one of {}", UlpRule::OPTIONS.join(", ")));
            return Err(source.error(line, format!("unknown option {}; {advice}", quoted(word))));
        };
        let parts = rest.split_once(':').filter(|(ranges, sl)| !ranges.trim().is_empty() && !sl.contains(':'));
        let ranges;
        (ranges, sl) = parts.ok_or_else(|| source.error(line, format!("expected {key}, {option} VALUES : SL")))?;
        options.fields.push(BlockField { key: option, line, value: ranges.to_owned() });
    }
    let options = Fields { source, block: &options };
    Ok(UlpRule {
        ulp: read(source, line, key)?,
        port_num: options.ranges("port-num")?,
        service_id: options.ranges("service-id")?,
        pkey: options.ranges("pkey")?,
        target_port_guid: options.ranges("target-port-guid")?,
        source_port_guid: options.ranges("source-port-guid")?,
        source_target_port_guid: options.ranges("source-target-port-guid")?,
        sl: read(source, line, sl)?,
    })
}
