// launches.rs declares these. None uses `double`, which some devices lack.

// A `uint3` would take 16 bytes.
typedef struct { uint x, y, z; } Size;

kernel void number_cells(Size size, global uint* cells) {
    uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x < size.x && y < size.y && z < size.z)
        cells[(z * size.y + y) * size.x + x] += 1 + x + 1000 * y + 1000000 * z;
}

kernel void report_shape(global uint* shape) {
    if (get_global_id(0) | get_global_id(1) | get_global_id(2)) return;
    for (uint axis = 0; axis < 3; axis++)
        shape[axis] = get_num_groups(axis), shape[3 + axis] = get_local_size(axis);
}

kernel void reverse(uint n, global uint* x, local uint* staged) {
    for (uint i = get_local_id(0); i < n; i += get_local_size(0)) staged[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (uint i = get_local_id(0); i < n; i += get_local_size(0)) x[i] = staged[n - 1 - i];
}

typedef struct { ulong bits_of_scale; int offsets[3]; uchar tag[4]; } Settings;

kernel void echo(uchar flag, Settings settings, char tiny, short small, long large,
                 global Settings* echoed, global long* numbers) {
    *echoed = settings;
    numbers[0] = flag, numbers[1] = tiny, numbers[2] = small, numbers[3] = large;
}

kernel void add_bias(global const uint* bias, global uint* x, global uint* old) {
    if (old) *old = *x;
    *x += bias ? *bias : 1000;
}

kernel void add_through(uint n, global const ulong* table) {
    for (uint i = 0; i < n; i++) ((global uint*)table[1])[i] += ((global const uint*)table[0])[i];
}

// OpenCL C has no bfloat16, which is the upper half of a float. Ties round to even.
kernel void scale_to_bf16(uint n, ushort scale, ushort shift, global const half* x,
                          global ushort* y) {
    size_t i = get_global_id(0);
    if (i >= n) return;
    float product = vload_half(i, x) * vload_half(0, (private const half*)&scale);
    uint bits = as_uint(product + as_float((uint)shift << 16));
    y[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
