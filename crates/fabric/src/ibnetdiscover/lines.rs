//! The grammar of one line. `ibnetdiscover` puts descriptions, LIDs and rates in comments, so those are parsed too.

use weft_mad::{Guid, Lid, LinkRate, LinkSpeed, LinkWidth, Lmc, NodeDescription, NodeType, PortNum};
use weft_text::parse_digits;
use winnow::Parser;
use winnow::ascii::{Caseless, alpha1, digit1, hex_digit1, space0, space1};
use winnow::combinator::{alt, delimited, eof, opt, peek, preceded, repeat, separated_pair, terminated};
use winnow::error::EmptyError;
use winnow::token::{any, one_of, rest, take, take_till};

use super::error::{Cause, Excerpt};

pub(super) const DEFAULT_RATE: LinkRate = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Sdr };
/// The prefixes of other lines that `ibnetdiscover` prints: its warnings, and the headings of `--grouping`.
const IGNORED_PREFIXES: [&str; 6] = ["ibwarn:", "ibnetdiscover:", "src/", "Chassis ", "Hostname:", "Non-Chassis Nodes"];

pub(super) enum Line<'a> {
    Ignored,
    Unknown(&'a [u8]),
    Origin { node: Guid, port: Guid },
    NodeProperty(NodeProperty),
    Node(NodeLine<'a>),
    Port(PortLine<'a>),
}

/// A `key=value` line, which applies to the next node.
pub(super) enum NodeProperty {
    Vendor(u32),
    Device(u16),
    SystemImage(Guid),
    Guids { node: Guid, port0: Option<Guid> },
}

pub(super) struct NodeLine<'a> {
    pub node_type: NodeType,
    pub port_count: u8,
    pub name: &'a [u8],
    pub description: NodeDescription,
    pub enhanced_port0: bool,
    pub address: (Lid, Lmc),
}

pub(super) struct PortLine<'a> {
    pub own: LinkEnd,
    pub peer_name: &'a [u8],
    pub peer: LinkEnd,
    pub address: (Lid, Lmc),
    pub rate: Option<LinkRate>,
}

#[derive(Clone, Copy)]
pub(super) struct LinkEnd {
    pub number: PortNum,
    pub guid: Option<Guid>,
}

type Step<T> = Result<T, EmptyError>;

pub(super) fn parse(line: &[u8]) -> Result<Line<'_>, Cause> {
    let line = line.trim_ascii();
    let input = &mut &*line;
    if let Some((node, port)) = attempt(input, origin) {
        Ok(Line::Origin { node, port })
    } else if line.starts_with(b"[") {
        port_line(input).map(Line::Port)
    } else if let Some(node_type) = attempt(input, terminated(node_type, space1)) {
        node_line(node_type, input).map(Line::Node)
    } else if let Some(key) = attempt(input, terminated(alpha1, (space0, '='))) {
        Ok(property(key, input)?.map_or(Line::Unknown(line), Line::NodeProperty))
    } else if matches!(line, [] | [b'#', ..]) || IGNORED_PREFIXES.iter().any(|start| line.starts_with(start.as_bytes()))
    {
        Ok(Line::Ignored)
    } else {
        Ok(Line::Unknown(line))
    }
}

/// The GUID in a name such as `S-0002c90300000100`.
pub(super) fn guid_in_name(name: &[u8]) -> Option<Guid> {
    preceded((one_of(b"SHR"), '-', peek(take(16usize))), guid).parse(name).ok()
}

/// Skips blanks first, and consumes nothing more if `parser` fails.
fn attempt<'a, T>(input: &mut &'a [u8], parser: impl Parser<&'a [u8], T, EmptyError>) -> Option<T> {
    *input = input.trim_ascii_start();
    opt(parser).parse_next(input).ok().flatten()
}

fn expect<'a, T>(
    input: &mut &'a [u8],
    expected: &'static str,
    parser: impl Parser<&'a [u8], T, EmptyError>,
) -> Result<T, Cause> {
    attempt(input, parser).ok_or_else(|| Cause::Syntax { expected, found: Excerpt::of(input) })
}

fn hexadecimal(input: &mut &[u8]) -> Step<u64> {
    preceded(opt(Caseless("0x")), hex_digits).parse_next(input)
}

/// Takes no more digits than fit in `T`, counting leading zeros.
fn hex_digits<T: TryFrom<u64>>(input: &mut &[u8]) -> Step<T> {
    let digits = hex_digit1.verify(|digits: &[u8]| digits.len() <= 2 * size_of::<T>());
    digits.verify_map(|digits| integer(digits, 16)).parse_next(input)
}

fn integer<T: TryFrom<u64>>(digits: &[u8], radix: u32) -> Option<T> {
    parse_digits(str::from_utf8(digits).ok()?, radix)?.try_into().ok()
}

fn guid(input: &mut &[u8]) -> Step<Guid> {
    hexadecimal.map(Guid).parse_next(input)
}

/// Leading zeros are allowed.
fn decimal<T: TryFrom<u64>>(input: &mut &[u8]) -> Step<T> {
    digit1.verify_map(|digits| integer(digits, 10)).parse_next(input)
}

fn name<'a>(input: &mut &'a [u8]) -> Step<&'a [u8]> {
    delimited('"', take_till(1.., '"'), '"').parse_next(input)
}

fn origin(input: &mut &[u8]) -> Step<(Guid, Guid)> {
    let words = ('#', space0, "Initiated", space1, "from", space1, "node", space1);
    preceded(words, separated_pair(guid, (space1, "port", space1), guid)).parse_next(input)
}

fn node_type(input: &mut &[u8]) -> Step<NodeType> {
    alt((
        Caseless("Switch").value(NodeType::Switch),
        alt((Caseless("Ca"), Caseless("Hca"))).value(NodeType::ChannelAdapter),
        Caseless("Rt").value(NodeType::Router),
    ))
    .parse_next(input)
}

/// `None` for an unknown key.
fn property(key: &[u8], input: &mut &[u8]) -> Result<Option<NodeProperty>, Cause> {
    const GUID: &str = "a GUID of up to 16 hexadecimal digits";
    let property = match &*key.to_ascii_lowercase() {
        b"vendid" => {
            let vendor = hexadecimal.verify(|&id| id < 1 << 24);
            NodeProperty::Vendor(expect(input, "a vendor ID of up to 6 hexadecimal digits", vendor)? as u32)
        }
        b"devid" => {
            let device = hexadecimal.verify_map(|id| id.try_into().ok());
            NodeProperty::Device(expect(input, "a device ID of up to 4 hexadecimal digits", device)?)
        }
        b"sysimgguid" => NodeProperty::SystemImage(expect(input, GUID, guid)?),
        b"switchguid" | b"caguid" | b"rtguid" => {
            NodeProperty::Guids { node: expect(input, GUID, guid)?, port0: attempt(input, delimited('(', guid, ')')) }
        }
        _ => return Ok(None),
    };
    Comment::parse(input).map(|_| Some(property))
}

fn node_line<'a>(node_type: NodeType, input: &mut &'a [u8]) -> Result<NodeLine<'a>, Cause> {
    let port_count = expect(input, "a port count from 1 to 254", decimal.verify(|count| (1..=254u8).contains(count)))?;
    let name = expect(input, "the node's name in double quotes", name)?;
    let comment = Comment::parse(input)?;
    Ok(NodeLine {
        node_type,
        port_count,
        name,
        description: description(comment.quoted.unwrap_or(name)),
        enhanced_port0: words(comment.after).any(|word| word == b"enhanced"),
        address: address(comment.after)?,
    })
}

fn port_line<'a>(input: &mut &'a [u8]) -> Result<PortLine<'a>, Cause> {
    let own = link_end(input)?;
    let peer_name = expect(input, "the peer's name in double quotes", name)?;
    let peer = link_end(input)?;
    let rate_of_masks = rate_of_masks(input);
    let comment = Comment::parse(input)?;
    let rate = words(comment.after).find_map(rate).transpose()?.or(rate_of_masks);
    Ok(PortLine { own, peer_name, peer, address: address(comment.before)?, rate })
}

/// `[3]`, then perhaps the number on the chassis as `[ext 7]`, then perhaps `(port GUID)`.
fn link_end(input: &mut &[u8]) -> Result<LinkEnd, Cause> {
    let number =
        expect(input, "a port number in brackets, such as [1]", delimited(('[', space0), decimal, (space0, ']')))?;
    attempt(input, ("[ext", space1, digit1, ']'));
    Ok(LinkEnd { number: PortNum(number), guid: attempt(input, delimited('(', guid, ')')) })
}

/// Parses ibsim's masks of enabled widths, speeds and extended speeds, such as `w=1 s=2`, and takes the best of each.
fn rate_of_masks(input: &mut &[u8]) -> Option<LinkRate> {
    let best = |speeds: &[LinkSpeed], mask: u8| speeds.get(mask.checked_ilog2()? as usize).copied();
    let mut found = None;
    while let Some((key, mask)) = attempt(input, separated_pair(one_of(b"wse"), '=', decimal::<u8>)) {
        let rate = found.get_or_insert(DEFAULT_RATE);
        let (plain, extended) = LinkSpeed::ALL.split_at(LinkSpeed::Fdr as usize);
        match key {
            b'w' => {
                rate.width = LinkWidth::ALL.into_iter().rfind(|width| mask & width.code() != 0).unwrap_or(rate.width)
            }
            b's' => rate.speed = rate.speed.max(best(plain, mask).unwrap_or(LinkSpeed::Qdr)),
            _ => rate.speed = best(extended, mask).unwrap_or(rate.speed),
        }
    }
    found
}

/// `None` unless the word looks like `4xHDR`.
fn rate(word: &[u8]) -> Option<Result<LinkRate, Cause>> {
    let (lanes, speed) = separated_pair(decimal::<u8>, 'x', (alpha1, rest).take()).parse(word).ok()?;
    let speed = if speed == b"FDR10" { b"QDR" } else { speed };
    let width = LinkWidth::ALL.into_iter().find(|width| width.lanes() == Some(lanes));
    let speed = LinkSpeed::ALL.into_iter().find(|known| known.name().as_bytes().eq_ignore_ascii_case(speed));
    let expected = "a rate of 1x, 2x, 4x, 8x or 12x SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR or XDR";
    let rate = width.zip(speed).map(|(width, speed)| LinkRate { width, speed });
    Some(rate.ok_or_else(|| Cause::Syntax { expected, found: Excerpt::of(word) }))
}

/// The numbers after the first `lid` and the first `lmc`.
fn address(text: &[u8]) -> Result<(Lid, Lmc), Cause> {
    let number_after = |key: &[u8], expected, max: u16| {
        let value = words(text).skip_while(|&word| word != key).nth(1).filter(|word| word[0].is_ascii_digit());
        let number = alt((preceded("0x", hex_digits), decimal)).verify(|&number: &u16| number <= max);
        value.map_or(Ok(0), |mut word| expect(&mut word, expected, number))
    };
    let lid = number_after(b"lid", "a LID from 0 to 65535", u16::MAX)?;
    let lmc = number_after(b"lmc", "an LMC from 0 to 7", Lmc::MAX.0.into())?;
    Ok((Lid(lid), Lmc(lmc as u8)))
}

/// Undoes the `\xNN` escapes that we write for bytes that are not plain text.
fn description(mut text: &[u8]) -> NodeDescription {
    let escaped = preceded("\\x", take(2usize).verify_map(|digits| integer::<u8>(digits, 16)));
    let bytes: Step<Vec<u8>> = repeat(.., alt((escaped, any))).parse_next(&mut text);
    let mut description = NodeDescription::default();
    for (slot, byte) in description.0.iter_mut().zip(bytes.unwrap_or_default()) {
        *slot = byte;
    }
    description
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// A comment, split at its quoted description. A host chooses that text, so it may hold quotes itself, and must not be
/// taken for a LID or a rate.
struct Comment<'a> {
    /// If nothing is quoted, `before` and `after` are both the whole comment.
    before: &'a [u8],
    quoted: Option<&'a [u8]>,
    after: &'a [u8],
}

impl<'a> Comment<'a> {
    fn parse(input: &mut &'a [u8]) -> Result<Self, Cause> {
        let text = expect(input, "the end of the line or a # comment", alt((eof, preceded('#', rest))))?;
        let is_quote = |&byte: &u8| byte == b'"';
        Ok(match (text.iter().position(is_quote), text.iter().rposition(is_quote)) {
            (Some(open), Some(close)) if open < close => {
                Self { before: &text[..open], quoted: Some(&text[open + 1..close]), after: &text[close + 1..] }
            }
            _ => Self { before: text, quoted: None, after: text },
        })
    }
}
