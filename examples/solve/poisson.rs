//! The problem to solve when no file is given.

use anyhow::Result;

use crate::matrix::{Entry, Matrix};

/// The five-point Laplacian on a `side` × `side` grid whose boundary is held at zero.
pub fn generate(side: u32) -> Result<Matrix> {
    let mut entries = Vec::new();
    for row in 0..side * side {
        let (x, y) = (row % side, row / side);
        let stencil = [
            (y > 0).then(|| (row - side, -1.0)),
            (x > 0).then(|| (row - 1, -1.0)),
            Some((row, 4.0)),
            (x + 1 < side).then(|| (row + 1, -1.0)),
            (y + 1 < side).then(|| (row + side, -1.0)),
        ];
        entries.extend(stencil.into_iter().flatten().map(|(column, value)| Entry {
            row,
            column,
            value,
        }));
    }
    Matrix::new(side * side, entries)
}
