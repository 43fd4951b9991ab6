//! Axes: a range, its ticks and its title.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

#[derive(Clone)]
pub struct Axis {
    pub title: String,
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

/// The least and the greatest of the finite values, or 0 and 1.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let points = values.into_iter().filter(|value| value.is_finite()).map(|value| value..value);
    points.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or(0.0..1.0)
}

/// A range with a little room at both ends, even around a single value.
pub fn padded(Range { start, end }: Range<f64>) -> Range<f64> {
    let room = if start < end { end * 0.05 - start * 0.05 } else { 0.5 };
    let room = room.max(start.abs() * 1e-12).max(1e-300);
    (start - room).max(f64::MIN)..(end + room).min(f64::MAX)
}

/// A whole number with its thousands set apart.
pub fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

impl Axis {
    /// With up to about `count` ticks at round numbers.
    pub fn linear(title: impl Into<String>, range: Range<f64>, count: usize) -> Self {
        Self::stepped(title, range, count, 1e-300)
    }

    fn stepped(title: impl Into<String>, range: Range<f64>, count: usize, least_step: f64) -> Self {
        let rough = (range.end / count as f64 - range.start / count as f64).max(least_step);
        let unit = 10f64.powi(rough.log10().floor() as i32);
        let step = unit * [1.0, 2.0, 5.0].into_iter().find(|factor| unit * factor >= rough).unwrap_or(10.0);
        let decimals = (-step.log10() - 0.01).ceil();
        let text = |value: f64| match value.abs() {
            0.0 => "0".to_owned(),
            size if !(1e-6..1e10).contains(&size) => {
                format!("{value:.*e}", (size.log10().floor() - step.log10().floor()).max(0.0) as usize)
            }
            size if step >= 1.0 => format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(size.round() as usize)),
            _ => format!("{value:.*}", decimals as usize),
        };
        let values = (0..=count + 1).map(|at| ((range.start / step).ceil() + at as f64) * step);
        let ticks = values.filter(|value| *value <= range.end).map(|value| (value, text(value))).collect();
        Self { title: title.into(), range, ticks }
    }

    /// With ticks at whole numbers, for things that are counted.
    pub fn whole(title: impl Into<String>, range: Range<f64>, count: usize) -> Self {
        Self::stepped(title, range, count, 1.0)
    }

    /// For the logarithms, to base 10, of the values that are named at its ticks.
    pub fn logarithmic(title: impl Into<String>, logs: Range<f64>) -> Self {
        let mut axis = Self::whole(title, logs.start.floor() - 0.1..logs.end.ceil() + 0.1, 8);
        for (log, text) in &mut axis.ticks {
            *text = if (0.0..=4.0).contains(log) { grouped(10usize.pow(*log as u32)) } else { format!("1e{log}") };
        }
        axis
    }

    /// With a name at 0, 1, 2, …, or at only some of them if more than `room` would crowd it.
    pub fn named(title: impl Into<String>, count: usize, room: usize, name: impl Fn(usize) -> String) -> Self {
        let ticks = (0..count).step_by(count.div_ceil(room.max(1)).max(1)).map(|at| (at as f64, name(at))).collect();
        Self { title: title.into(), range: -0.5..count as f64 - 0.5, ticks }
    }

    /// Runs from top to bottom.
    pub fn reversed(self) -> Self {
        Self { range: self.range.end..self.range.start, ..self }
    }

    /// Keeps its grid lines, for a panel that shares it with one below.
    pub fn mute(&self) -> Self {
        let ticks = self.ticks.iter().map(|tick| (tick.0, String::new())).collect();
        Self { title: String::new(), range: self.range.clone(), ticks }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (low, high): (i32, i32)) -> i32 {
        // Halves, so that no difference overflows.
        let share = (value / 2.0 - self.range.start / 2.0) / (self.range.end / 2.0 - self.range.start / 2.0);
        low + (share.clamp(0.0, 1.0) * f64::from(high - low)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_tell_each_other_apart() {
        let texts =
            |range, count| Axis::linear("", range, count).ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>();
        assert_eq!(texts(0.0..1.0, 2), ["0", "0.5", "1.0"]);
        assert_eq!(texts(0.095..0.125, 4), ["0.10", "0.11", "0.12"]);
        assert_eq!(texts(-66_679.5..-66_677.5, 2), ["-66,679", "-66,678"]);
        assert_eq!(texts(1.05e15..1.35e15, 4), ["1.1e15", "1.2e15", "1.3e15"]);
        assert_eq!(texts(padded(f64::MIN..f64::MAX), 4), ["-1e308", "0", "1e308"]);
    }
}
