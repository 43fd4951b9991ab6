//! Dates along the axis.

use std::ops::Range;

use super::Track;
use crate::draw::{Axis, printable};

/// The lengths of a year, a month, a day and a minute at the beginning of an ISO 8601 date.
const UNITS: [usize; 4] = [4, 7, 10, 16];
/// The pixels that a tick's text needs.
const TICK_ROOM: usize = 120;

/// An axis whose ticks have the track's times, if it has any, at steps within a region.
pub fn axis(track: &Track<'_>, region: &Range<usize>, pixels: usize) -> Option<Axis> {
    let (title, cells) = track.times.as_ref()?;
    let cells = (0..track.steps()).zip(cells).map(|(step, &cell)| (track.interval(step..step + 1).start, cell));
    let cells: Vec<(usize, &str)> = cells.filter(|cell| region.contains(&cell.0) && !cell.1.is_empty()).collect();
    let ticks = ticks(&cells, (pixels / TICK_ROOM).max(2));
    let ticks = ticks.into_iter().map(|(position, text)| (position as f64 + 1.0, printable(text, 17))).collect();
    Some(Axis { title: printable(title, 50), range: 0.0..1.0, ticks })
}

/// At most `room` ticks: where a new year, month or day begins if the cells are dates, and otherwise evenly spaced.
fn ticks<'a>(cells: &[(usize, &'a str)], room: usize) -> Vec<(usize, &'a str)> {
    let year = |text: &str| {
        text.get(..4).filter(|_| !text[4..].starts_with(|next: char| next.is_ascii_digit()))?.parse::<usize>().ok()
    };
    let beginnings = |length: usize| -> Vec<(usize, &'a str)> {
        let unit = |text: &'a str| text.get(..length).unwrap_or(text);
        cells
            .windows(2)
            .filter(|pair| unit(pair[0].1) != unit(pair[1].1))
            .map(|pair| (pair[1].0, unit(pair[1].1)))
            .collect()
    };
    let are_dates = cells.iter().all(|cell| year(cell.1).is_some());
    let by_unit = UNITS.into_iter().filter(|_| are_dates).map(beginnings).find(|ticks| ticks.len() >= 3);
    let mut ticks = by_unit.unwrap_or_else(|| cells.to_vec());
    if ticks.iter().all(|tick| tick.1.len() == 4 && are_dates) {
        let step =
            [1, 2, 5, 10, 20, 50, 100, 200, 500].into_iter().find(|step| ticks.len() <= step * room).unwrap_or(1000);
        ticks.retain(|tick| year(tick.1).is_some_and(|year| year % step == 0));
    }
    let stride = ticks.len().div_ceil(room).max(1);
    ticks.into_iter().step_by(stride).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_fall_on_round_years_or_else_on_the_first_of_a_month() {
        let months = |years: std::ops::Range<u32>| -> Vec<String> {
            years.flat_map(|year| (1..=12).map(move |month| format!("{year}-{month:02}-01"))).collect()
        };
        let texts = |dates: &[String]| -> Vec<String> {
            let cells: Vec<(usize, &str)> = dates.iter().map(String::as_str).enumerate().collect();
            super::ticks(&cells, 4).into_iter().map(|tick| tick.1.to_owned()).collect()
        };
        assert_eq!(texts(&months(1978..2012)), ["1980", "1990", "2000", "2010"]);
        assert_eq!(texts(&months(2020..2021)), ["2020-02", "2020-05", "2020-08", "2020-11"]);
        assert_eq!(texts(&["Mon", "Tue"].map(String::from)), ["Mon", "Tue"]);
    }
}
