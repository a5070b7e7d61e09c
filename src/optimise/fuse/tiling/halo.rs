//! Finds how far the values that a tile needs can have come, by following them back through the launch.
//!
//! Each axis is followed by itself, and with the tile's position: a ghost cell that copies its neighbour widens no halo.

use std::ops::Range;

use super::areas::extend;
use super::draft::Draft;

/// An estimate is made for tiles of this size.
const PROBE: i64 = 8;

impl Draft<'_> {
    /// Gives the cells that a tile with these needs. Those of a periodic axis go on past its ends.
    fn window_of(&self, axis: usize, tile: Range<i64>) -> Range<i64> {
        let mut needed =
            Vec::from_iter(self.fields.iter().map(|it| (!it.is_dead).then(|| tile.clone())));
        let (size, mut window) = (self.grid.size[axis], Some(tile.clone()));
        for (piece, fields) in self.pieces.iter().rev() {
            let (uses, mut own) = (piece.uses.iter().zip(fields), None);
            for (_, field) in uses.clone().filter(|it| it.0.writes) {
                field
                    .map_or(Some(tile.clone()), |it| needed[it].clone())
                    .into_iter()
                    .for_each(|it| extend(&mut own, it));
            }
            let Some(own) = own else { continue };
            let laps = if self.grid.is_periodic[axis] {
                own.start.div_euclid(size)..=(own.end - 1).div_euclid(size)
            } else {
                0..=0
            };
            for (used, field) in uses.filter_map(|(used, field)| used.field.as_ref().zip(*field)) {
                for ((cells, distance), lap) in used.distances[axis]
                    .iter()
                    .flat_map(|it| laps.clone().map(move |lap| (it, lap * size)))
                {
                    let read = own.start.max(cells.start + lap) + distance
                        ..own.end.min(cells.end + lap) + distance;
                    if !read.is_empty() {
                        extend(&mut needed[field], read.clone());
                        extend(&mut window, read);
                    }
                }
            }
        }
        window.expect("it began as the tile")
    }

    /// `tiles` gives the first cell of each.
    fn halo_of(&self, axis: usize, len: i64, tiles: impl Iterator<Item = i64>) -> [i64; 2] {
        tiles.fold([0; 2], |[before, after], start| {
            let window = self.window_of(axis, start..self.grid.size[axis].min(start + len));
            [before.max(start - window.start), after.max(window.end - start - len)]
        })
    }

    pub fn estimate_halo(&self) -> [[i64; 2]; 3] {
        [0, 1, 2].map(|axis| {
            let last = (self.grid.size[axis] - PROBE).max(0);
            self.halo_of(
                axis,
                PROBE,
                [0, last / 2, last].into_iter().filter(|_| axis < self.grid.axes),
            )
        })
    }

    /// Widens a `halo` until it serves all tiles. `None` if the `window` then has no cell left for its tile.
    pub fn exact_halo(&self, axis: usize, window: i64, mut halo: [i64; 2]) -> Option<[i64; 2]> {
        let uses = self.pieces.iter().flat_map(|it| &it.0.uses).filter_map(|it| it.field.as_ref());
        let mut edges = Vec::from_iter(
            uses.flat_map(|it| &it.distances[axis]).flat_map(|it| [it.0.start, it.0.end]),
        );
        edges.sort_unstable();
        edges.dedup();
        loop {
            let len = Some(window - halo[0] - halo[1]).filter(|&it| it > 0)?;
            // Tiles whose windows lie between the same two edges all need the same.
            let (count, near) = ((self.grid.size[axis] - 1) / len + 1, window / len + 2);
            let tiles =
                edges.iter().flat_map(|it| it / len - near..=it / len + near).chain([0, count - 1]);
            let tiles =
                std::collections::BTreeSet::from_iter(tiles.filter(|it| (0..count).contains(it)));
            let needed = self.halo_of(axis, len, tiles.into_iter().map(|it| it * len));
            if needed[0] <= halo[0] && needed[1] <= halo[1] {
                return Some(halo);
            }
            halo = [halo[0].max(needed[0]), halo[1].max(needed[1])];
        }
    }
}
