// kernels.rs declares these, and has the same arithmetic for the host.

__device__ unsigned absorb(unsigned value, unsigned input) {
    const unsigned sum = value * 0x9e3779b1u + input;
    return sum << 13 | sum >> 19;
}

extern "C" __global__ void advance(unsigned count, unsigned salt, unsigned* chain) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) chain[i] = absorb(chain[i], salt);
}

extern "C" __global__ void mix(unsigned count, const unsigned* other, unsigned* chain) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) chain[i] = absorb(chain[i], other[i]);
}
