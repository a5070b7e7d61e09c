// kernels.rs declares these, and has the same arithmetic for the host.

static uint absorb(uint value, uint input) { return rotate(value * 0x9e3779b1u + input, 13u); }

kernel void advance(uint count, uint salt, global uint* chain) {
    const size_t i = get_global_id(0);
    if (i < count) chain[i] = absorb(chain[i], salt);
}

// `mix` is a built-in function of OpenCL C.
kernel void mix_chains(uint count, global const uint* other, global uint* chain) {
    const size_t i = get_global_id(0);
    if (i < count) chain[i] = absorb(chain[i], other[i]);
}
