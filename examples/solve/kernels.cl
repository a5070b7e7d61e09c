// One iteration of conjugate gradient in three ordinary kernels. kernels.rs declares them.
//
// Sums are taken in the same order as in kernels.cu. They go through local memory, because the size
// of a sub-group differs between devices.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define GROUP 256
#define WIDEST_TEAM 32
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))

enum { RUNNING, CONVERGED, OUT_OF_ITERATIONS, INDEFINITE, OVERFLOWED };

typedef struct {
    double alpha, beta, r_dot_z, r_norm, b_norm, tolerance;
    ulong iterations, max_iterations;
    uint status;
    atomic_uint finished_groups;
} State;

// Sums over each run of `team` work-items, a power of two. The first of them gets the sum.
static double team_sum(double value, uint team, local double* slots) {
    const uint item = get_local_id(0), member = item & (team - 1);
    slots[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = team / 2; distance > 0; distance /= 2) {
        if (member < distance) slots[item] += slots[item + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return slots[item];
}

// The first work-item gets the group's two sums. A barrier must come before `slots` is used again.
static double2 group_sum(double2 sums, local double2* slots) {
    const uint item = get_local_id(0);
    slots[item] = sums;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = WIDEST_TEAM / 2; distance > 0; distance /= 2) {
        if (item % WIDEST_TEAM < distance) slots[item] += slots[item + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    sums = slots[item];
    if (item == 0)
        for (uint first = WIDEST_TEAM; first < GROUP; first += WIDEST_TEAM) sums += slots[first];
    return sums;
}

// Leaves the grid's two sums in the one work-item for which it returns true. Every group has read
// the state by then, so that work-item may change it.
//
// The last group to finish adds up all the groups' sums in a fixed order. Unlike atomic additions,
// that gives the same bits on every run.
static bool grid_sum(private double2* sums, global double2* partials, global State* state,
                     local double2* slots, local uint* is_last) {
    const uint item = get_local_id(0), groups = get_num_groups(0);
    const double2 of_group = group_sum(*sums, slots);
    if (item == 0) {
        partials[get_group_id(0)] = of_group;
        global atomic_uint* finished = &state->finished_groups;
        *is_last = atomic_fetch_add_explicit(finished, 1u, memory_order_acq_rel,
                                             memory_scope_device) == groups - 1;
        // Ready for the next kernel.
        if (*is_last)
            atomic_store_explicit(finished, 0u, memory_order_relaxed, memory_scope_device);
    }
    work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_scope_device);
    if (!*is_last) return false;

    double2 share = 0;
    for (uint group = item; group < groups; group += GROUP) share += partials[group];
    *sums = group_sum(share, slots);
    return item == 0;
}

// Ends a kernel whose last branch only some work-items take. Where barriers can be skipped, PoCL 7.1
// otherwise sends the whole group the way of its first work-item.
static void rejoin(void) { barrier(CLK_LOCAL_MEM_FENCE); }

KERNEL void aim(uint n, global const double* restrict inverse_diagonal,
                global const double* restrict r, global double* restrict p,
                global const State* restrict state) {
    if (state->status != RUNNING) return;
    const double beta = state->beta;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
        p[i] = r[i] * inverse_diagonal[i] + beta * p[i];
}

KERNEL void multiply(uint n, uint team, global const uint* restrict row_starts,
                     global const uint* restrict columns, global const double* restrict values,
                     global const double* restrict p, global double* restrict q,
                     global double2* partials, global State* state) {
    local double products[GROUP];
    local double2 slots[GROUP];
    local uint is_last;
    if (state->status != RUNNING) return;
    const uint item = get_local_id(0), member = item % team, rows_per_group = GROUP / team;
    double2 sums = 0;
    // A group's work-items loop together, because all must reach the barriers of `team_sum`.
    for (size_t first = get_group_id(0) * rows_per_group; first < n;
         first += get_num_groups(0) * rows_per_group) {
        const size_t row = first + item / team;
        double product = 0;
        if (row < n)
            for (size_t k = (size_t)row_starts[row] + member; k < row_starts[row + 1]; k += team)
                product += values[k] * p[columns[k]];
        product = team_sum(product, team, products);
        if (row < n && member == 0) {
            q[row] = product;
            sums.x += p[row] * product;
        }
    }
    if (grid_sum(&sums, partials, state, slots, &is_last)) {
        const double p_dot_q = sums.x;
        state->alpha = state->r_dot_z / p_dot_q;
        if (!isfinite(p_dot_q)) state->status = OVERFLOWED;
        else if (p_dot_q <= 0) state->status = INDEFINITE;
    }
    rejoin();
}

KERNEL void advance(uint n, global const double* restrict inverse_diagonal,
                    global const double* restrict p, global const double* restrict q,
                    global double* restrict x, global double* restrict r, global double2* partials,
                    global State* state) {
    local double2 slots[GROUP];
    local uint is_last;
    if (state->status != RUNNING) return;
    const double alpha = state->alpha;
    double2 sums = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        sums += (double2)(r[i] * inverse_diagonal[i] * r[i], r[i] * r[i]);
    }
    if (grid_sum(&sums, partials, state, slots, &is_last)) {
        const double r_dot_z = sums.x, r_dot_r = sums.y;
        state->beta = r_dot_z / state->r_dot_z;
        state->r_dot_z = r_dot_z;
        state->r_norm = sqrt(r_dot_r);
        state->iterations += 1;
        if (state->r_norm <= state->tolerance * state->b_norm) state->status = CONVERGED;
        else if (state->iterations >= state->max_iterations) state->status = OUT_OF_ITERATIONS;
    }
    rejoin();
}
