//! The chart of `docs/performance.md`, drawn from that page's tables so that each figure stands once.
//!
//! A table is drawn if one of its columns starts with "Against". Each of its rows that has a name and
//! a ratio there is a bar.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use crate::workspace;

const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";

const WIDTH: usize = 720;
const ROW: usize = 18;
const BARS_LEFT: f64 = 320.0;
const LONGEST_BAR: f64 = 270.0;
const LONGEST_LABEL: usize = 50;
/// The greys can be read on either background, for a page whose theme is not the system's.
const STYLE: &str = "text{font:12px system-ui,sans-serif;fill:#636c76}.heading{font-weight:600}\
    .label{text-anchor:end}rect{fill:#3987d6}line{stroke:#c9731c;stroke-width:1.5}\
    @media(prefers-color-scheme:dark){text{fill:#9198a1}}";

#[derive(Debug, PartialEq)]
struct Bar {
    heading: String,
    label: String,
    /// How many times better than the best peer.
    ratio: f64,
    /// The measure, unless it is work per CPU-second.
    remark: &'static str,
}

/// Draws the chart anew.
pub fn write() -> Result<()> {
    Ok(fs::write(workspace().join(CHART), draw(&fs::read_to_string(workspace().join(PAGE))?)?)?)
}

fn bars(page: &str) -> Vec<Bar> {
    let (mut bars, mut heading, mut header) = (Vec::new(), "", Vec::new());
    for line in page.lines() {
        heading = line.strip_prefix("## ").unwrap_or(heading);
        let cells = Vec::from_iter(line.trim_matches('|').split('|').map(str::trim));
        if !line.starts_with('|') {
            header.clear();
        } else if header.is_empty() {
            header = cells;
        } else {
            bars.extend(bar(heading, &header, &cells));
        }
    }
    bars
}

fn bar(heading: &str, header: &[&str], cells: &[&str]) -> Option<Bar> {
    let cell = |title| cells.get(header.iter().position(|it| it.starts_with(title))?);
    let ratio: f64 = cell("Against")?.split_once('×')?.0.parse().ok()?;
    let (ratio, remark) = match cell("Measure") {
        Some(&"p99") => (1.0 / ratio, " in p99 latency"),
        Some(measure) if measure.ends_with("per second") => (ratio, " on the clock"),
        _ => (ratio, ""),
    };
    let mut label = cells.first().filter(|name| !name.is_empty())?.replace('`', "");
    while label.chars().count() > LONGEST_LABEL {
        label.truncate(label.rfind(", ").or(label.rfind(": ")).or(label.rfind(' '))?);
    }
    Some(Bar { heading: heading.replace('`', ""), label, ratio, remark })
}

fn draw(page: &str) -> Result<String> {
    let bars = bars(page);
    ensure!(!bars.is_empty(), "{PAGE} has no table with a column that starts with \"Against\"");
    let unit = LONGEST_BAR / bars.iter().map(|bar| bar.ratio).fold(1.0, f64::max);
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let (mut shapes, mut y) = (String::new(), 2 * ROW);
    for group in bars.chunk_by(|a, b| a.heading == b.heading) {
        y += ROW;
        let (label_end, heading) = (BARS_LEFT - 8.0, escaped(&group[0].heading));
        writeln!(shapes, r#"<text class="heading label" x="{label_end}" y="{y}">{heading}</text>"#)?;
        for Bar { label, ratio, remark, .. } in group {
            y += ROW;
            let (label, top, length) = (escaped(label), y - 10, ratio * unit);
            let figure_start = BARS_LEFT + length.max(unit) + 6.0;
            write!(shapes, r#"<text class="label" x="{label_end}" y="{y}">{label}</text>"#)?;
            write!(shapes, r#"<rect x="{BARS_LEFT}" y="{top}" width="{length:.0}" height="12" rx="2"/>"#)?;
            writeln!(shapes, r#"<text x="{figure_start:.0}" y="{y}">{ratio:.2}×{remark}</text>"#)?;
        }
        y += ROW / 3;
    }
    let (title, height) = ("Sluicebox against the best peer, per CPU-second unless marked", y + ROW / 2);
    let (par, line_top, legend) = (BARS_LEFT + unit, 2 * ROW + 12, 2 * ROW + 6);
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<style>{STYLE}</style>
<text class="heading" x="50%" y="{ROW}" text-anchor="middle">{title}</text>
{shapes}<line x1="{par:.0}" x2="{par:.0}" y1="{line_top}" y2="{y}"/>
<text x="{par:.0}" y="{legend}" text-anchor="middle">the best peer</text>
</svg>
"#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_shows_the_tables_as_they_are() {
        let [page, chart] = [PAGE, CHART].map(|name| fs::read_to_string(workspace().join(name)).unwrap());
        assert!(draw(&page).unwrap() == chart, "{CHART} is out of date; run `cargo xtask chart`");
    }

    #[test]
    fn only_named_ratios_are_bars_and_longer_is_always_better() {
        let page = "## Up\n\n| Workload | Measure | Against the best |\n|---|---|---|\n\
            | `a`: one | p99 | 0.5× |\n| | p50 | 0.1× |\n| b | records per second | 3× |\n| c | none | |\n\n\
            | Case | Share |\n|---|---|\n| d | 2× |\n";
        let bar =
            |label: &str, ratio, remark| Bar { heading: "Up".into(), label: label.into(), ratio, remark };
        assert_eq!(bars(page), [bar("a: one", 2.0, " in p99 latency"), bar("b", 3.0, " on the clock")]);
    }
}
