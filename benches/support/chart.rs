//! One SVG picture of the main comparisons: a panel for each, with a bar for each variant.

use std::fmt::Write;

use super::report::{Row, Table, size, time};

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 480;
const MARGIN: usize = 16;
const LINE: usize = 20;
const LABEL_WIDTH: usize = 96;
const LONGEST_BAR: f64 = 280.0;

/// The variants that are cablewatch's own, which get the strong colour.
const OURS: [&str; 7] = ["ours", "table", "memo", "portable", "pool", "recv", "recv_with"];

const STYLE: &str = "text{font:13px sans-serif;fill:#1f2328}.title{font-weight:bold}\
    .label{text-anchor:end}.bar{fill:#afb8c1}.ours{fill:#0969da}";

/// Draws the comparisons that asked to be charted, if the run measured any.
pub(super) fn draw(tables: &[Table]) -> Option<String> {
    let panels: Vec<_> = tables.iter().filter(|table| rows(table).next().is_some()).collect();
    if panels.is_empty() {
        return None;
    }
    let (mut body, mut top) = (String::new(), MARGIN);
    for side_by_side in panels.chunks(COLUMNS) {
        for (column, table) in side_by_side.iter().enumerate() {
            draw_panel(&mut body, table, MARGIN + column * PANEL_WIDTH, top);
        }
        top += LINE * (2 + side_by_side.iter().map(|table| rows(table).count()).max()?);
    }
    let (width, height) = (COLUMNS * PANEL_WIDTH + 2 * MARGIN, top + LINE);
    Some(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}">
<style>{STYLE}</style>
<rect width="100%" height="100%" fill="white"/>
{body}<text x="{MARGIN}" y="{top}">Times are for one operation. Shorter is better. Blue bars are cablewatch. Each panel has its own scale.</text>
</svg>
"#
    ))
}

fn rows(table: &Table) -> impl Iterator<Item = &Row> {
    table.charted.iter().filter_map(|variant| table.row(variant))
}

fn draw_panel(svg: &mut String, table: &Table, left: usize, top: usize) {
    let figure = |row: &Row| match table.resident_title.is_some() {
        true => {
            row.resident.map_or((0.0, "not measured".into()), |bytes| (bytes as f64, size(bytes)))
        }
        false => (row.time.median, time(row.time.median)),
    };
    let largest = rows(table).map(|row| figure(row).0).fold(1.0, f64::max);
    let title = table.resident_title.as_ref().unwrap_or(&table.title);
    _ = writeln!(svg, r#"<text class="title" x="{left}" y="{}">{title}</text>"#, top + 12);
    for (row, line) in rows(table).zip(1..) {
        let (x, y) = (left + LABEL_WIDTH, top + line * LINE);
        let (amount, text) = figure(row);
        let length = LONGEST_BAR * amount / largest;
        let class = if OURS.contains(&row.name) { "ours" } else { "bar" };
        let (label_x, value_x, text_y) = (x - 6, x as f64 + length + 6.0, y + 12);
        _ = writeln!(svg, r#"<text class="label" x="{label_x}" y="{text_y}">{}</text>"#, row.name);
        _ = writeln!(
            svg,
            r#"<rect class="{class}" x="{x}" y="{y}" width="{length:.1}" height="15"/>"#
        );
        _ = writeln!(svg, r#"<text x="{value_x:.1}" y="{text_y}">{text}</text>"#);
    }
}
