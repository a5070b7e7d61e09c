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

#[kernel]
fn sums_a_warp_without_a_name(block: Block, y: Out<usize>) {
    y[0] = block.warp_sum(|t| t.local());
}

#[kernel]
fn sums_a_warp_in_some_threads(block: Block) {
    block.threads(|_| {
        let total = block.warp_sum(|t| t.local());
    });
}

#[kernel]
fn sums_a_warp_without_a_block(at: Thread) {
    let total = at.warp_sum(|t| t.local());
}

#[kernel]
fn broadcasts_without_a_lane(block: Block) {
    let first = block.warp_broadcast(|t| t.local());
}

#[kernel]
fn sums_flags(block: Block) {
    let _count = block.warp_sum(|t| t.lane() == 0);
}

#[kernel]
fn sums_two_warps_at_once(block: Block) {
    let (a, b) = (block.warp_sum(|t| t.local()), block.warp_max(|t| t.local()));
}

#[kernel]
fn sums_a_warp_from_a_thread(block: Block, y: Out<usize>) {
    block.threads(|t| y[t.index()] = t.warp_sum(t.local()));
}

#[kernel]
fn broadcasts_with_the_lane_last(block: Block) {
    let first = block.warp_broadcast(|t| t.local(), 0);
}

fn main() {}
