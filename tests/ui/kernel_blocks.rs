use kernweave::prelude::*;

#[kernel]
fn nests(block: Block) {
    block.threads(|_| {
        let total = block.sum(|t| t.local());
    });
}

#[kernel]
fn cooperates_without_a_block(at: Thread) {
    let total = at.sum(|t| t.local());
}

#[kernel]
fn assigns_to_the_blocks_variable(block: Block) {
    let mut total = 0;
    block.threads(|t| total += t.local());
}

#[kernel]
fn leaves_the_blocks_loop(block: Block) {
    loop {
        block.threads(|_| break);
    }
}

#[kernel]
fn shares_too_late(block: Block) {
    block.threads(|_| {
        let tile = block.shared([0; 4]);
    });
}

#[kernel]
fn shares_without_a_name(block: Block, y: Out<u32>) {
    y[0] = block.shared([0; 4])[0];
}

#[kernel]
fn reads_a_neighbours_value(block: Block, y: Out<u32>) {
    let own = block.per_thread(0);
    block.threads(|t| y[0] = own[t.local() + 1]);
}

#[kernel]
fn asks_for_a_barrier(block: Block) {
    block.sync();
}

fn main() {}
