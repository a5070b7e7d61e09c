// Reading `b` backwards makes each block depend on another block of the task before.
extern "C" __global__ void node(const float* a, const float* b, const float* c, float* out, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) out[i] = 0.333f * (a[i] + b[n - 1 - i] + c[i]) + 1.f;
}

// The same, with a scalar for an update to change.
extern "C" __global__ void biased_node(
    const float* a, const float* b, const float* c, float* out, int n, float bias) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) out[i] = 0.333f * (a[i] + b[n - 1 - i] + c[i]) + bias;
}
