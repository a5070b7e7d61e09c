// The steps of the programs on grids. This follows `by_hand.cu`, and uses its macros.
#define CELL(w, h) \
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * (w) + x; \
    if (x >= (w) || y >= (h)) return

// FDTD

KERNEL update_ey(int w, int h, IN(float) hz, OUT(float) ey) { CELL(w, h); if (y > 0) ey[c] -= 0.5f * (hz[c] - hz[c - w]); }
KERNEL update_ex(int w, int h, IN(float) hz, OUT(float) ex) { CELL(w, h); if (x > 0) ex[c] -= 0.5f * (hz[c] - hz[c - 1]); }

KERNEL update_hz(int w, int h, IN(float) ex, IN(float) ey, OUT(float) hz) {
    CELL(w, h);
    if (x < w - 1 && y < h - 1) hz[c] -= 0.7f * (ex[c + 1] - ex[c] + ey[c + w] - ey[c]);
}

KERNEL excite(int c, float value, OUT(float) hz) { hz[c] += value; }

// Burgers' equation

// The launch covers the boundary too, which keeps each warp's accesses aligned.
KERNEL advance(int w, int h, float dt, float viscosity, IN(float) u, IN(float) v, OUT(float) u_new, OUT(float) v_new) {
    CELL(w, h);
    if (x == 0 || y == 0 || x == w - 1 || y == h - 1) return;
    const float u_carried = u[c] * (u[c] - u[c - 1]) + v[c] * (u[c] - u[c - w]);
    const float v_carried = u[c] * (v[c] - v[c - 1]) + v[c] * (v[c] - v[c - w]);
    const float u_spread = u[c - 1] + u[c + 1] + u[c - w] + u[c + w] - 4.0f * u[c];
    const float v_spread = v[c - 1] + v[c + 1] + v[c - w] + v[c + w] - 4.0f * v[c];
    u_new[c] = u[c] + dt * (viscosity * u_spread - u_carried);
    v_new[c] = v[c] + dt * (viscosity * v_spread - v_carried);
}

KERNEL bound_rows(int n, float inflow, OUT(float) u, OUT(float) v) {
    EACH(j, n - 1) {
        if (j == 0) return;
        const int last = (n - 1) * n + j;
        const float u_inside = u[last - n], v_inside = v[last - n];
        u[j] = v[j] = inflow;
        u[last] = u_inside;
        v[last] = v_inside;
    }
}

KERNEL bound_columns(int n, float inflow, OUT(float) u, OUT(float) v) {
    EACH(i, n) {
        const int last = i * n + n - 1;
        const float u_inside = u[last - 1], v_inside = v[last - 1];
        u[i * n] = v[i * n] = inflow;
        u[last] = u_inside;
        v[last] = v_inside;
    }
}

KERNEL copy_back(int fours, int n, IN(float) u_new, IN(float) v_new, OUT(float) u, OUT(float) v) {
    EACH(i, fours) {
        if (4 * i + 4 <= n) {
            const float4 a = ((const float4*)u_new)[i], b = ((const float4*)v_new)[i];
            ((float4*)u)[i] = a;
            ((float4*)v)[i] = b;
        } else {
            for (int k = 4 * i; k < n; k++) u[k] = u_new[k], v[k] = v_new[k];
        }
    }
}

// Multigrid

// This is the index of a cell in an array that has ghost cells.
__device__ int padded(int w, int x, int y) { return (y + 1) * (w + 2) + x + 1; }

__device__ float laplacian(IN(float) u, int p, int pitch) {
    return (u[p - pitch] - u[p]) + (u[p + pitch] - u[p]) + (u[p - 1] - u[p]) + (u[p + 1] - u[p]);
}

KERNEL set_ghosts(int n, OUT(float) u) {
    EACH(k, n) {
        const int top = padded(n, k, 0), bottom = padded(n, k, n - 1), left = padded(n, 0, k), right = padded(n, n - 1, k);
        const float inside[] = {u[top], u[bottom], u[left], u[right]};
        u[top - (n + 2)] = -inside[0];
        u[bottom + (n + 2)] = -inside[1];
        u[left - 1] = -inside[2];
        u[right + 1] = -inside[3];
    }
}

KERNEL jacobi(int w, int h, float area, IN(float) f, IN(float) u, OUT(float) next) {
    CELL(w, h);
    const int p = padded(w, x, y);
    next[p] = u[p] + 0.2f * (laplacian(u, p, w + 2) - area * f[c]);
}

KERNEL residual(int w, int h, float per_area, IN(float) f, IN(float) u, OUT(float) r) {
    CELL(w, h);
    r[c] = f[c] - laplacian(u, padded(w, x, y), w + 2) * per_area;
}

KERNEL restrict_to(int w, int h, IN(float2) fine, OUT(float) coarse) {
    CELL(w, h);
    const float2 upper = fine[2 * y * w + x], lower = fine[(2 * y + 1) * w + x];
    coarse[c] = 0.25f * ((upper.x + upper.y) + (lower.x + lower.y));
}

KERNEL prolong(int w, int h, IN(float) coarse, OUT(float) fine) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h) return;
    const int p = padded(w / 2, x / 2, y / 2), pitch = w / 2 + 2;
    fine[padded(w, x, y)] += 0.5f * coarse[p] + 0.25f * (coarse[y & 1 ? p + pitch : p - pitch] + coarse[x & 1 ? p + 1 : p - 1]);
}

// Corners

#define PIXEL(dx, dy) image[min(max(y + (dy), 0), h - 1) * w + min(max(x + (dx), 0), w - 1)]

KERNEL to_grey(int n, IN(float3) colours, OUT(float) grey) { EACH(i, n) grey[i] = 0.299f * colours[i].x + 0.587f * colours[i].y + 0.114f * colours[i].z; }

KERNEL sobel_x(int w, int h, IN(float) image, OUT(float) slope) {
    CELL(w, h);
    slope[c] = (PIXEL(1, -1) - PIXEL(-1, -1)) + 2.0f * (PIXEL(1, 0) - PIXEL(-1, 0)) + (PIXEL(1, 1) - PIXEL(-1, 1));
}

KERNEL sobel_y(int w, int h, IN(float) image, OUT(float) slope) {
    CELL(w, h);
    slope[c] = (PIXEL(-1, 1) - PIXEL(-1, -1)) + 2.0f * (PIXEL(0, 1) - PIXEL(0, -1)) + (PIXEL(1, 1) - PIXEL(1, -1));
}

KERNEL multiply_pixels(int n, IN(float) a, IN(float) b, OUT(float) ab) { EACH(i, n) ab[i] = a[i] * b[i]; }

KERNEL sum_window(int w, int h, IN(float) image, OUT(float) sums) {
    CELL(w, h);
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += PIXEL(dx, dy);
    sums[c] = sum;
}

KERNEL respond(int n, IN(float) xx, IN(float) yy, IN(float) xy, OUT(float) response) {
    EACH(i, n) {
        const float trace = xx[i] + yy[i];
        response[i] = xx[i] * yy[i] - xy[i] * xy[i] - 0.04f * trace * trace;
    }
}

// Lattice Boltzmann

// The loop is unrolled, so that the lattice's tables become constants.
#define DIRECTIONS(k) _Pragma("unroll") for (int k = 0; k < 9; k++)
#define VELOCITIES const int cx[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[] = {0, 0, 1, 0, -1, 1, 1, -1, -1}

KERNEL collide(int w, int h, float omega, IN(unsigned char) solid, OUT(float) f) {
    CELL(w, h);
    VELOCITIES;
    if (solid[c]) return;
    float own[9], density = 0, px = 0, py = 0;
    DIRECTIONS(k) {
        own[k] = f[k * w * h + c];
        density += own[k];
        if (cx[k]) px += cx[k] * own[k];
        if (cy[k]) py += cy[k] * own[k];
    }
    const float inverse = 1.0f / density, ux = px * inverse, uy = py * inverse, rest = 1.0f - 1.5f * (ux * ux + uy * uy);
    DIRECTIONS(k) {
        const float weight = k == 0 ? 4.0f / 9 : k < 5 ? 1.0f / 9 : 1.0f / 36, along = cx[k] * ux + cy[k] * uy;
        f[k * w * h + c] = own[k] + omega * (weight * density * (rest + along * (3.0f + 4.5f * along)) - own[k]);
    }
}

KERNEL stream(int w, int h, IN(float) from, OUT(float) to) {
    CELL(w, h);
    VELOCITIES;
    const int columns[] = {x == 0 ? w - 1 : x - 1, x, x == w - 1 ? 0 : x + 1};
    const int rows[] = {y == 0 ? h - 1 : y - 1, y, y == h - 1 ? 0 : y + 1};
    float arrived[9];
    DIRECTIONS(k) arrived[k] = from[(k * h + rows[1 - cy[k]]) * w + columns[1 - cx[k]]];
    DIRECTIONS(k) to[k * w * h + c] = arrived[k];
}

KERNEL bounce_back(int w, int h, IN(unsigned char) solid, OUT(float) f) {
    CELL(w, h);
    if (!solid[c]) return;
    const int opposite[] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    float arrived[9];
    DIRECTIONS(k) arrived[k] = f[k * w * h + c];
    DIRECTIONS(k) if (k > 0) f[k * w * h + c] = arrived[opposite[k]];
}

// Heat

// A thread walks through eight planes with its column in registers. `across` blocks cover a row.
KERNEL conduct(int n, unsigned across, float rate, IN(float) t, OUT(float) next) {
    const int x = blockIdx.x % across * blockDim.x + threadIdx.x, y = blockIdx.x / across * blockDim.y + threadIdx.y;
    if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
    const int first = 1 + 8 * blockIdx.y, plane = n * n;
    int c = first * plane + y * n + x;
    float before = t[c - plane], here = t[c];
#pragma unroll
    for (int z = first; z < first + 8; z++, c += plane) {
        if (z >= n - 1) return;
        const float after = t[c + plane];
        next[c] = here + rate * (before + after + t[c - n] + t[c + n] + t[c - 1] + t[c + 1] - 6.0f * here);
        before = here;
        here = after;
    }
}
