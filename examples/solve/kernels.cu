// One iteration of conjugate gradient in three ordinary kernels. kernels.rs declares them.

constexpr unsigned BLOCK = 256, WARP = 32, WHOLE_WARP = 0xffffffff;

enum Status : unsigned { RUNNING, CONVERGED, OUT_OF_ITERATIONS, INDEFINITE, OVERFLOWED };

struct State {
    double alpha, beta, r_dot_z, r_norm, b_norm, tolerance;
    unsigned long long iterations, max_iterations;
    Status status;
    unsigned finished_blocks;
};

__device__ size_t thread_index() { return (size_t)blockIdx.x * BLOCK + threadIdx.x; }
__device__ size_t thread_count() { return (size_t)gridDim.x * BLOCK; }

// Sums over each run of `team` threads, a power of two within a warp. All of them get the sum.
__device__ double team_sum(double value, unsigned team) {
    for (unsigned distance = team / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

// Leaves the block's two sums in its first thread.
__device__ void block_sum(double2& sums) {
    __shared__ double2 of_warp[BLOCK / WARP];
    sums = {team_sum(sums.x, WARP), team_sum(sums.y, WARP)};
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = sums;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (unsigned warp = 1; warp < BLOCK / WARP; warp++)
        sums = {sums.x + of_warp[warp].x, sums.y + of_warp[warp].y};
}

// Leaves the grid's two sums in the one thread for which it returns true. Every block has read the
// state by then, so that thread may change it.
//
// The last block to finish adds up all the blocks' sums in a fixed order. Unlike atomic additions,
// that gives the same bits on every run.
__device__ bool grid_sum(double2& sums, double2* partials, State* state) {
    __shared__ bool is_last;
    block_sum(sums);
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = sums;
        __threadfence();
        // The count wraps to zero, ready for the next kernel.
        is_last = atomicInc(&state->finished_blocks, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!is_last) return false;

    sums = {0, 0};
    for (unsigned block = threadIdx.x; block < gridDim.x; block += BLOCK)
        sums = {sums.x + partials[block].x, sums.y + partials[block].y};
    block_sum(sums);
    return threadIdx.x == 0;
}

extern "C" __global__ void aim(unsigned n, const double* __restrict__ inverse_diagonal,
                               const double* __restrict__ r, double* __restrict__ p,
                               const State* __restrict__ state) {
    if (state->status != RUNNING) return;
    const double beta = state->beta;
    for (size_t i = thread_index(); i < n; i += thread_count())
        p[i] = r[i] * inverse_diagonal[i] + beta * p[i];
}

extern "C" __global__ void multiply(unsigned n, unsigned team,
                                    const unsigned* __restrict__ row_starts,
                                    const unsigned* __restrict__ columns,
                                    const double* __restrict__ values, const double* __restrict__ p,
                                    double* __restrict__ q, double2* partials, State* state) {
    if (state->status != RUNNING) return;
    const unsigned member = threadIdx.x % team, rows_per_block = BLOCK / team;
    double2 sums = {0, 0};
    // A block's threads loop together, because `team_sum` needs whole warps.
    for (size_t first = (size_t)blockIdx.x * rows_per_block; first < n;
         first += (size_t)gridDim.x * rows_per_block) {
        const size_t row = first + threadIdx.x / team;
        double product = 0;
        if (row < n)
            for (size_t k = (size_t)row_starts[row] + member; k < row_starts[row + 1]; k += team)
                product += values[k] * p[columns[k]];
        product = team_sum(product, team);
        if (row < n && member == 0) {
            q[row] = product;
            sums.x += p[row] * product;
        }
    }
    if (!grid_sum(sums, partials, state)) return;

    const double p_dot_q = sums.x;
    state->alpha = state->r_dot_z / p_dot_q;
    if (!isfinite(p_dot_q)) state->status = OVERFLOWED;
    else if (p_dot_q <= 0) state->status = INDEFINITE;
}

extern "C" __global__ void advance(unsigned n, const double* __restrict__ inverse_diagonal,
                                   const double* __restrict__ p, const double* __restrict__ q,
                                   double* __restrict__ x, double* __restrict__ r,
                                   double2* partials, State* state) {
    if (state->status != RUNNING) return;
    const double alpha = state->alpha;
    double2 sums = {0, 0};
    for (size_t i = thread_index(); i < n; i += thread_count()) {
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        sums = {sums.x + r[i] * inverse_diagonal[i] * r[i], sums.y + r[i] * r[i]};
    }
    if (!grid_sum(sums, partials, state)) return;

    const double r_dot_z = sums.x, r_dot_r = sums.y;
    state->beta = r_dot_z / state->r_dot_z;
    state->r_dot_z = r_dot_z;
    state->r_norm = sqrt(r_dot_r);
    state->iterations += 1;
    if (state->r_norm <= state->tolerance * state->b_norm) state->status = CONVERGED;
    else if (state->iterations >= state->max_iterations) state->status = OUT_OF_ITERATIONS;
}
