//! Lengths of time, as people read them.

use weft_api::commands::status::PhaseEntry;

/// Formats a duration in the largest unit of which it holds about two or more.
pub(crate) fn span(seconds: f64) -> String {
    match seconds {
        ..0.00995 => format!("{:.1} ms", seconds * 1e3),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..9.95 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

pub(crate) fn describe_phases(phases: &[PhaseEntry]) -> String {
    let phases = phases.iter().map(|it| format!("{} {}", it.phase.replace('_', " "), span(it.seconds)));
    phases.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_two_or_three_digits() {
        let spans = [0.0004, 0.0123, 0.9999, 12.4, 300.0, 10_800.0, 1e6].map(span);
        assert_eq!(spans, ["0.4 ms", "12 ms", "1.0 s", "12 s", "5 min", "3 h", "12 days"]);
    }
}
