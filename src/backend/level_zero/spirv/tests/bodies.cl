// Common instructions, and one of Intel's. To make bodies.spv again:
// ocloc compile -q -spv_only -output_no_suffix -device tgllp -file bodies.cl

typedef struct { float scale; int steps[2]; } Settings;

constant float weights[3] = {0.25f, 0.5f, 0.25f};

__attribute__((noinline)) float blend(float4 v, long mode) {
    switch (mode) {
        case 1: return sqrt(v.x);
        case 1L << 40: return dot(v.wzyx, v);
        default: return v.y > 0 ? v.z : -v.w;
    }
}

kernel void smooth(global float* x, global int* count, Settings settings) {
    local float tile[64];
    size_t i = get_global_id(0);
    float sum = 0;
    for (int step = 0; step < settings.steps[1]; step++) {
        sum += weights[step % 3] * blend(vload4(i, x), step);
    }
    tile[get_local_id(0)] = intel_sub_group_shuffle(sum, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = tile[i & 63] / settings.scale;
    atomic_add(count, (int)sum);
}
