//! Draws the race as SVG.

use crate::measure::Rounds;
use crate::race::Heat;

const LABEL_WIDTH: f64 = 190.0;
const PANEL_WIDTH: f64 = 250.0;
const LONGEST_BAR: f64 = 195.0;
const ROW_HEIGHT: f64 = 42.0;
const TOP: f64 = 58.0;
const TOOLS: [(&str, &str); 2] = [("Skidway", "#1f6feb"), ("Debezium", "#8c959f")];

type Panel = (&'static str, fn(&Rounds) -> f64);

const PANELS: [Panel; 3] = [
    ("Thousand rows a CPU-second", |rounds| rounds.rows_a_cpu_second()[1] / 1e3),
    ("Thousand rows a second", |rounds| rounds.rows_a_second()[1] / 1e3),
    ("Peak memory, MiB", Rounds::peak_mebibytes),
];

pub fn draw(heats: &[Heat]) -> String {
    let text = |x: f64, y: f64, text: &str| format!(r#"<text x="{x:.0}" y="{y:.0}">{text}</text>"#);
    let bar = |x: f64, y: f64, width: f64, colour: &str| {
        format!(r#"<rect x="{x:.0}" y="{y:.0}" width="{width:.1}" height="14" fill="{colour}"/>"#)
    };
    let (width, height) = (LABEL_WIDTH + 3.0 * PANEL_WIDTH, TOP + ROW_HEIGHT * heats.len() as f64);
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
    ];
    for (x, (tool, colour)) in [10.0, 100.0].into_iter().zip(TOOLS) {
        parts.extend([bar(x, 10.0, 14.0, colour), text(x + 19.0, 22.0, tool)]);
    }
    let rows = || (0..).map(|row| TOP + ROW_HEIGHT * f64::from(row)).zip(heats);
    parts.extend(
        rows().map(|(y, it)| text(10.0, y + 20.0, &format!("{}, {}", it.load.title, it.codec))),
    );
    for (column, (title, figure)) in (0..).zip(PANELS) {
        let x = LABEL_WIDTH + PANEL_WIDTH * f64::from(column);
        let figures = |heat: &Heat| [&heat.skidway, &heat.debezium].map(figure);
        let highest = heats.iter().flat_map(figures).fold(0.0, f64::max);
        parts.push(text(x, TOP - 12.0, title));
        for (y, heat) in rows() {
            for ((y, value), (_, colour)) in [y, y + 16.0].into_iter().zip(figures(heat)).zip(TOOLS)
            {
                let length = LONGEST_BAR * value / highest;
                let label = text(x + length + 5.0, y + 12.0, &format!("{value:.0}"));
                parts.extend([bar(x, y, length, colour), label]);
            }
        }
    }
    parts.join("\n") + "\n</svg>\n"
}
