//! Draws the start of one graph.

use std::collections::{BTreeMap, BTreeSet};

use super::{Group, GroupKind, Id, Item, ItemKind, Limits, Link, LinkKind, words};
use crate::trace::model::{Graph, Model, count};

/// With more, each task names its lane: Graphviz fails on hundreds of boxes side by side.
const MOST_LANE_BOXES: usize = 64;

pub(super) struct Drawing {
    pub group: Group,
    pub links: Vec<Link>,
    pub nodes: usize,
    pub tasks: usize,
}

/// An item, and where it stands.
struct Placed {
    lane: Option<u32>,
    batch: Option<u32>,
    step: Option<u32>,
    item: Item,
}

/// The nodes are in a topological order, so any first few have all that they wait for.
pub(super) fn draw(model: &Model, index: usize, limits: Limits) -> Drawing {
    let graph = &model.graphs[index];
    let within_links = graph.edges.get(limits.links).map_or(usize::MAX, |edge| edge.to as usize);
    let mut nodes = graph.nodes.len().min(limits.nodes).min(within_links);
    let (mut placed, links) = loop {
        let (placed, links) = first_nodes(graph, index, nodes);
        // Barriers add links of their own.
        if links.len() <= limits.links {
            break (placed, links);
        }
        nodes = nodes * 9 / 10;
    };
    let tasks = graph.nodes[..nodes].iter().filter(|node| node.task.is_some()).count();
    if tasks < graph.task_count() {
        let lines = vec![format!("{} not drawn", count(graph.task_count() - tasks, "later task"))];
        let item = plain_item(Id::Rest { graph: index }, ItemKind::Rest, lines);
        placed.push(Placed { lane: None, batch: None, step: None, item });
    }
    let mut group = new_group(GroupKind::Graph, words::of_graph(model, graph));
    arrange(graph, placed, &mut group);
    Drawing { group, links, nodes, tasks }
}

fn first_nodes(graph: &Graph, index: usize, nodes: usize) -> (Vec<Placed>, Vec<Link>) {
    let id = |node| Id::Node { graph: index, node };
    let on_path = |node| graph.critical.nodes.binary_search(&node).ok();
    let tasks = graph.nodes[..nodes].iter().zip(0..).map(|(node, at)| {
        let kind = match (node.task, &*node.kind) {
            (None, _) => ItemKind::Join,
            (_, "copy" | "fill") => ItemKind::Transfer,
            _ => ItemKind::Kernel,
        };
        let mut item = plain_item(id(at), kind, words::of_node(node));
        item.is_critical = on_path(at).is_some();
        item.ends_batch = node.batch.is_some_and(|n| graph.batches[n as usize].last == Some(at));
        Placed { lane: node.lane, batch: node.batch, step: node.step, item }
    });
    let edges = graph.edges.iter().take_while(|edge| (edge.to as usize) < nodes).map(|edge| {
        let is_critical = on_path(edge.from).is_some_and(|at| on_path(edge.to) == Some(at + 1));
        let kind = if is_critical { LinkKind::Critical } else { LinkKind::Dependency };
        Link { from: id(edge.from), to: id(edge.to), kind, lines: words::of_edge(graph, edge) }
    });
    let (mut placed, mut links) = (tasks.collect(), edges.collect());
    add_barriers(graph, index, nodes == graph.nodes.len() && nodes > 0, &mut placed, &mut links);
    (placed, links)
}

/// Links each barrier to its neighbours on its lane, or on every lane.
fn add_barriers(
    graph: &Graph,
    index: usize,
    is_whole: bool,
    placed: &mut Vec<Placed>,
    links: &mut Vec<Link>,
) {
    let drawn_batches: BTreeSet<_> = placed.iter().filter_map(|placed| placed.batch).collect();
    let mut last_steps: BTreeMap<Option<u32>, u32> = BTreeMap::new();
    for task in placed.iter() {
        for lane in [task.lane, None] {
            let last = last_steps.entry(lane).or_default();
            *last = task.step.unwrap_or(0).max(*last);
        }
    }
    for (number, barrier) in graph.barriers.iter().enumerate() {
        let is_among_drawn = last_steps.get(&barrier.lane).is_some_and(|&last| barrier.step < last)
            && barrier.batch.is_none_or(|batch| drawn_batches.contains(&batch));
        if is_whole || is_among_drawn {
            let label = match barrier.after.as_deref() {
                None => "barrier",
                Some("runs") => "barrier after given runs",
                Some(_) => "barrier on all lanes",
            };
            let id = Id::Barrier { graph: index, barrier: number };
            let item = plain_item(id, ItemKind::Barrier, vec![label.to_owned()]);
            placed.push(Placed {
                lane: barrier.lane,
                batch: barrier.batch,
                step: Some(barrier.step),
                item,
            });
        }
    }
    placed.sort_by_key(|placed| placed.step);

    let waits_for_lanes = |id| match id {
        Id::Barrier { barrier, .. } => graph.barriers[barrier].after.as_deref() != Some("runs"),
        _ => false,
    };
    let (mut queue_barrier, mut last_on_lane) = (None, BTreeMap::new());
    let mut link =
        |from, to| links.push(Link { from, to, kind: LinkKind::Order, lines: Vec::new() });
    for Placed { lane, item, .. } in placed.iter().filter(|placed| placed.step.is_some()) {
        let is_barrier = |id| matches!(id, Id::Barrier { .. });
        match lane {
            Some(lane) => {
                let previous = last_on_lane.insert(lane, item.id).or(queue_barrier);
                if let Some(previous) = previous.filter(|&id| is_barrier(id) || is_barrier(item.id))
                {
                    link(previous, item.id);
                }
            }
            None => {
                let lasts = std::mem::take(&mut last_on_lane).into_values();
                lasts.filter(|_| waits_for_lanes(item.id)).for_each(|last| link(last, item.id));
                queue_barrier = Some(item.id);
            }
        }
    }
}

/// Lanes hold batches, but a batch that spans lanes holds them.
fn arrange(graph: &Graph, placed: Vec<Placed>, whole: &mut Group) {
    let lanes: BTreeSet<_> = placed.iter().filter_map(|placed| placed.lane).collect();
    let mut cells: BTreeMap<(Option<u32>, u32, u32), Vec<Item>> = BTreeMap::new();
    for Placed { lane, batch, item, .. } in placed {
        match lane.zip(batch) {
            Some((lane, batch)) => {
                let spanning = graph.batches[batch as usize].lane.is_none().then_some(batch);
                cells.entry((spanning, lane, batch)).or_default().push(item);
            }
            None => whole.items.push(item),
        }
    }
    let batch_group = |number: u32| {
        let signal =
            if graph.batches[number as usize].signals_host { ", signals the host" } else { "" };
        new_group(GroupKind::Batch, vec![format!("batch {number}{signal}")])
    };
    let lane_group = |number: u32| {
        let lane = &graph.lanes[number as usize];
        let copy = if lane.copy { " (copies)" } else { "" };
        new_group(GroupKind::Lane, vec![format!("{}{copy}", lane.name)])
    };
    for ((spanning, lane, batch), items) in cells {
        let (outer, inner) = match spanning {
            Some(_) => (batch_group(batch), lane_group(lane)),
            None => (lane_group(lane), batch_group(batch)),
        };
        let inner = Group { items, ..inner };
        if whole.groups.last().is_none_or(|last| last.lines != outer.lines) {
            whole.groups.push(outer);
        }
        let Some(outer) = whole.groups.last_mut() else { continue };
        if spanning.is_some() && lanes.len() > MOST_LANE_BOXES {
            outer.items.extend(inner.items.into_iter().map(|mut item| {
                item.lines.extend_from_slice(&inner.lines);
                item
            }));
        } else {
            outer.groups.push(inner);
        }
    }
}

fn new_group(kind: GroupKind, lines: Vec<String>) -> Group {
    Group { kind, lines, items: Vec::new(), groups: Vec::new() }
}

fn plain_item(id: Id, kind: ItemKind, lines: Vec<String>) -> Item {
    Item { id, kind, lines, is_critical: false, ends_batch: false }
}
