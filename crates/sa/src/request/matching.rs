//! Matches records against a request's template and component mask.
//!
//! A handler takes out the components that it can look up directly, such as a LID. The rest are compared here.

use std::fmt;

use weft_mad::sa::{Component, ComponentMask, Layout, Rate, Record, Rule, Selector};
use weft_mad::{Mtu, PKey, Status};

use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Query<R> {
    pub template: R,
    mask: ComponentMask,
    /// A capability mask matches if it has at least the bits of the template's.
    pub wants_capability_bits: bool,
}

impl<R: Record> Query<R> {
    pub(crate) fn new(template: R, mask: ComponentMask) -> Self {
        Self { template, mask, wants_capability_bits: false }
    }

    pub(crate) fn has(&self, component: R::Component) -> bool {
        self.mask.has(component)
    }

    pub(crate) fn given<T>(&self, component: R::Component, get: impl Fn(&R) -> T) -> Option<T> {
        self.has(component).then(|| get(&self.template))
    }

    /// Like [`Self::given`], and leaves it to the caller to match the component.
    pub(crate) fn take<T>(&mut self, component: R::Component, get: impl Fn(&R) -> T) -> Option<T> {
        let value = self.given(component, get);
        self.ignore([component]);
        value
    }

    pub(crate) fn ignore(&mut self, components: impl IntoIterator<Item = R::Component>) {
        self.mask = self.mask.without(ComponentMask::of(components));
    }

    #[must_use]
    pub(crate) fn only(mut self, components: impl IntoIterator<Item = R::Component>) -> Self {
        self.mask.0 &= ComponentMask::of(components).0;
        self
    }

    pub(crate) fn require(&self, components: impl IntoIterator<Item = R::Component>) -> Result<(), Refusal> {
        let missing = components.into_iter().filter(|&component| !self.has(component));
        match missing.map(|component| R::LAYOUT[component.index()].name).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Ok(()),
            names => Err(Refusal::new(Status::INSUFFICIENT_COMPONENTS, format!("the request lacks {names}"))),
        }
    }

    /// Refuses an MTU or a rate that the standard reserves.
    pub(crate) fn check_codes(&self) -> Result<(), Refusal> {
        for (index, layout) in self.compared() {
            let is_reserved = |(selector, code)| match layout.rule {
                _ if selector == Selector::Best => false,
                Rule::Mtu => Mtu(code).bytes().is_none(),
                Rule::Rate => Rate(code).megabits().is_none(),
                _ => false,
            };
            if let Some((_, code)) = self.selection(index).filter(|&selection| is_reserved(selection)) {
                return Err(Refusal::invalid(format!("its {} has the reserved code {code}", layout.name)));
            }
        }
        Ok(())
    }

    pub(crate) fn selector(&self, component: R::Component) -> Option<Selector> {
        self.selection(component.index()).map(|(selector, _)| selector)
    }

    /// Whether an MTU, a rate or a lifetime with this code would match.
    pub(crate) fn accepts(&self, component: R::Component, code: u8) -> bool {
        self.accepts_code(component.index(), code)
    }

    pub(crate) fn matches(&self, record: &R) -> bool {
        self.compared().all(|(index, layout)| self.agrees(index, layout, record.bytes()))
    }

    /// Describes the first component that does not match. `whose` names the owner of `record`, as in "the group's".
    pub(crate) fn mismatch(&self, record: &R, whose: &str) -> Option<String> {
        let (index, layout) = self.compared().find(|&(index, layout)| !self.agrees(index, layout, record.bytes()))?;
        Some(format!("{}, and {whose} is {}", self.describe_request_at(index), show(layout, record.bytes())))
    }

    /// Describes what the request asks of one component, as in "it asks for Mtu above 2048".
    pub(crate) fn describe_request(&self, component: R::Component) -> String {
        self.describe_request_at(component.index())
    }

    fn describe_request_at(&self, index: usize) -> String {
        let relation = match self.selection(index) {
            Some((Selector::GreaterThan, _)) => "above ",
            Some((Selector::LessThan, _)) => "below ",
            _ => "",
        };
        let layout = &R::LAYOUT[index];
        format!("it asks for {} {relation}{}", layout.name, show(layout, self.template.bytes()))
    }

    fn compared(&self) -> impl Iterator<Item = (usize, &'static Layout)> {
        R::LAYOUT
            .iter()
            .enumerate()
            .filter(|(index, layout)| self.mask.has_index(*index) && layout.rule != Rule::Ignored)
    }

    /// A selector counts only if both it and its value are in the mask.
    fn selection(&self, index: usize) -> Option<(Selector, u8)> {
        let number =
            |index: usize| R::LAYOUT[index].number(self.template.bytes()).filter(|_| self.mask.has_index(index));
        match R::LAYOUT[index].rule {
            Rule::Mtu | Rule::Rate | Rule::Lifetime => {
                Some((Selector::from_code(number(index - 1)? as u8), number(index)? as u8))
            }
            _ => None,
        }
    }

    fn accepts_code(&self, index: usize, code: u8) -> bool {
        self.selection(index).is_none_or(|(selector, given)| match R::LAYOUT[index].rule {
            Rule::Rate => selector.accepts(Rate(given), Rate(code)),
            _ => selector.accepts(given, code),
        })
    }

    fn agrees(&self, index: usize, layout: &Layout, record: &[u8]) -> bool {
        let template = self.template.bytes();
        let (Some(given), Some(value)) = (layout.number(template), layout.number(record)) else {
            let significant = |bytes| {
                let bytes = layout.bytes(bytes);
                &bytes[..bytes.iter().position(|&byte| byte == 0 && layout.rule == Rule::Text).unwrap_or(bytes.len())]
            };
            return significant(template) == significant(record);
        };
        match layout.rule {
            Rule::Mtu | Rule::Rate | Rule::Lifetime => self.accepts_code(index, value as u8),
            Rule::Partition => PKey(given as u16).partition() == PKey(value as u16).partition(),
            Rule::Capabilities if self.wants_capability_bits => value & given == given,
            Rule::Capabilities | Rule::Equal | Rule::Text | Rule::Ignored => value == given,
        }
    }
}

fn show(layout: &Layout, record: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| match (layout.rule, layout.number(record)) {
        (Rule::Mtu, Some(code)) => write!(f, "{}", Mtu(code as u8).bytes().unwrap_or(0)),
        (Rule::Rate, Some(code)) => write!(f, "{}", Rate(code as u8)),
        (_, Some(number)) if layout.width <= 8 => write!(f, "{number}"),
        (_, Some(number)) => write!(f, "{number:#x}"),
        (_, None) => layout.bytes(record).iter().try_for_each(|byte| write!(f, "{byte:02x}")),
    })
}
