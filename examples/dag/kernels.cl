// kernels.rs declares these. Unsigned sums wrap, so their order does not matter.

#define GROUP 32

// One work-group a task. `values` is the address of the buffer that `parents` indexes.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void evaluate(uint position, ulong values, uint count, global const uint* parents,
              global uint* value) {
    local uint sums[GROUP];
    const uint item = get_local_id(0);
    uint sum = 0;
    for (size_t i = item; i < count; i += GROUP) sum += ((global const uint*)values)[parents[i]];
    sums[item] = sum;
    for (uint distance = GROUP / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < distance) sums[item] += sums[item + distance];
    }
    if (item == 0) *value = position + 31 * sums[0];
}

kernel void add_up(uint count, global const uint* values, global uint* total) {
    const size_t i = get_global_id(0);
    if (i < count) atomic_add(total, values[i]);
}
