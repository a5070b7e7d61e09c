//! Writes the plans for Graphviz.

use std::io::{self, Write};

use super::model::Model;
use super::picture::{
    CRITICAL_COLOUR, EDGE_COLOUR, Group, GroupKind, Item, ItemKind, Limits, Link, LinkKind,
    Picture, TEXT_COLOUR,
};

/// Graphviz's time grows much faster than the graph, and nobody reads more at a glance.
const LIMITS: Limits = Limits { nodes: 1000, links: 1500 };

pub(super) fn write(model: &Model, out: &mut impl Write) -> io::Result<()> {
    let picture = Picture::of(model, LIMITS);
    let font = format!(r#"fontname="Helvetica" fontcolor="{TEXT_COLOUR}""#);
    writeln!(out, "digraph kernweave {{")?;
    // The old ranking fails on clusters with edges in both directions.
    writeln!(out, "  graph [newrank=true ranksep=0.4 nodesep=0.3 pad=0.2]")?;
    writeln!(out, "  graph [{font} fontsize=11 labelloc=t labeljust=l]")?;
    writeln!(out, r#"  node [{font} fontsize=12 shape=box style="filled,rounded" height=0.35]"#)?;
    writeln!(out, r#"  edge [{font} fontsize=9 color="{EDGE_COLOUR}" arrowsize=0.7]"#)?;
    writeln!(out, r#"  label="{}\l""#, escape(&picture.caption, r"\l"))?;
    let mut clusters = 0;
    for graph in &picture.graphs {
        write_group(graph, 1, &mut clusters, out)?;
    }
    picture.links.iter().try_for_each(|link| write_link(link, out))?;
    writeln!(out, "}}")
}

fn write_group(
    group: &Group,
    depth: usize,
    clusters: &mut usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let (indent, [fill, border]) = ("  ".repeat(depth), group.kind.colours());
    let (size, dashes) = match group.kind {
        GroupKind::Graph => (14, ""),
        GroupKind::Lane => (12, ""),
        GroupKind::Batch => (10, ",dashed"),
    };
    writeln!(out, "{indent}subgraph cluster{clusters} {{")?;
    *clusters += 1;
    writeln!(
        out,
        r#"{indent}  graph [label="{}\l" fontsize={size} style="filled,rounded{dashes}" fillcolor="{fill}" color="{border}"]"#,
        escape(&group.lines, r"\l")
    )?;
    for item in &group.items {
        writeln!(out, "{indent}  {} [{}]", item.id, attributes(item))?;
    }
    for inner in &group.groups {
        write_group(inner, depth + 1, clusters, out)?;
    }
    writeln!(out, "{indent}}}")
}

fn attributes(item: &Item) -> String {
    let ([fill, border], label) = (item.colours(), escape(&item.lines, r"\n"));
    let shape = match item.kind {
        ItemKind::Kernel | ItemKind::Transfer => "",
        ItemKind::Join => " shape=ellipse fontsize=10",
        ItemKind::Barrier => " shape=hexagon style=filled fontsize=10 height=0.25 margin=0",
        ItemKind::Rest => " shape=note style=filled",
    };
    let critical = if item.is_critical { " penwidth=2" } else { "" };
    let end = if item.ends_batch { " peripheries=2" } else { "" };
    format!(r#"label="{label}" fillcolor="{fill}" color="{border}"{shape}{critical}{end}"#)
}

fn write_link(link: &Link, out: &mut impl Write) -> io::Result<()> {
    let mut attributes = Vec::new();
    if !link.lines.is_empty() {
        attributes.push(format!(r#"label=" {}\l""#, escape(&link.lines, r"\l ")));
    }
    attributes.extend(match link.kind {
        LinkKind::Dependency => None,
        LinkKind::Critical => Some(format!(r#"color="{CRITICAL_COLOUR}" penwidth=2.5 weight=4"#)),
        LinkKind::Order => Some("style=dotted arrowhead=none".to_owned()),
    });
    writeln!(out, "  {} -> {} [{}]", link.from, link.to, attributes.join(" "))
}

/// Graphviz reads entities in labels too.
fn escape(lines: &[String], line_break: &str) -> String {
    let escape =
        |line: &String| line.replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;");
    lines.iter().map(escape).collect::<Vec<_>>().join(line_break)
}
