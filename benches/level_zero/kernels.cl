// kernels.spv is made from this by
//     ocloc compile -q -spv_only -output_no_suffix -device tgllp -file kernels.cl
kernel void step_on(uint n, float a, uint turn, global const float* x, global float* y) {
    size_t i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + turn;
}
