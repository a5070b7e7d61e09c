// kernels.rs declares these. Unsigned sums wrap, so their order does not matter.

// One warp a task.
extern "C" __global__ void evaluate(unsigned position, const unsigned* values, unsigned count,
                                    const unsigned* parents, unsigned* value) {
    unsigned sum = 0;
    for (size_t i = threadIdx.x; i < count; i += 32) sum += values[parents[i]];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(0xffffffff, sum, distance);
    if (threadIdx.x == 0) *value = position + 31 * sum;
}

extern "C" __global__ void add_up(unsigned count, const unsigned* values, unsigned* total) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) atomicAdd(total, values[i]);
}
