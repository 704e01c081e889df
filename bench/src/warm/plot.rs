//! Draws the two curves of each program, as SVG.

use std::path::Path;

use anyhow::{Context, Result};
use plotters::prelude::*;

use super::{Program, Starts, WARM};

const SIZE: (u32, u32) = (720, 320);
const FIRST: RGBColor = RGBColor(213, 94, 0);
const SECOND: RGBColor = RGBColor(0, 114, 178);
const GOAL: RGBColor = RGBColor(130, 130, 130);

pub fn draw(starts: &Starts, file: &Path) -> Result<()> {
    let (mut svg, count) = (String::new(), starts.programs.len());
    {
        let page =
            SVGBackend::with_string(&mut svg, (SIZE.0, SIZE.1 * count as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        for (program, area) in starts.programs.iter().zip(page.split_evenly((count, 1))) {
            draw_program(program, &area)?;
        }
        page.present()?;
    }
    std::fs::write(file, svg).with_context(|| format!("cannot write {file:?}"))
}

fn draw_program(
    program: &Program,
    area: &DrawingArea<SVGBackend, plotters::coord::Shift>,
) -> Result<()> {
    let (first, second) = (&program.first.curve, &program.second.curve);
    let end = first.seconds.max(second.seconds);
    let top =
        first.points.iter().chain(&second.points).map(|&(_, speed)| speed).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(&program.name, ("sans-serif", 18))
        .margin(12)
        .x_label_area_size(36)
        .y_label_area_size(48)
        .build_cartesian_2d(0.0..end, 0.0..top * 1.05)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc("seconds since the start")
        .y_desc("times stock's speed")
        .draw()?;
    let goal = vec![(0.0, WARM * first.peak), (end, WARM * first.peak)];
    for (label, points, colour) in [
        ("first run", &first.points, FIRST),
        ("second run", &second.points, SECOND),
        ("90% of the first run's peak", &goal, GOAL),
    ] {
        let line =
            chart.draw_series(LineSeries::new(points.iter().copied(), colour.stroke_width(2)))?;
        line.label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .background_style(WHITE)
        .draw()?;
    Ok(())
}
