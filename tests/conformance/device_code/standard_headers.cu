#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <type_traits>
#include <cuda.h>
#include <cuda_runtime.h>
#include "device_launch_parameters.h"

struct Pair { uint8_t small; std::int64_t large; };
static_assert(sizeof(uintptr_t) == 8 && sizeof(uint) == 4, "");
static_assert(std::is_same<std::uint32_t, unsigned>::value && std::is_signed<ptrdiff_t>::value, "");
__constant__ float bounds[] = {-FLT_MAX, FLT_MAX};

using namespace std;

extern "C" __global__ void use_headers(double* x) {
    assert(x != NULL);
    if (std::isnan(x[0])) std::printf("%f\n", x[0]);
    const int nine = (int)x[0];
    const float half = (float)x[1];
    uint32_t bits;
    std::memcpy(&bits, &half, sizeof bits);
    const double all[] = {
        M_PI, FLT_EPSILON, FLT_MIN, bounds[1], DBL_EPSILON, DBL_MIN, DBL_MAX, -INFINITY, HUGE_VAL, (double)isnan(NAN * half),
        INT_MIN, UINT_MAX, (double)INT64_MIN, (double)(offsetof(Pair, large) - UINT64_C(3)), (double)bits,
        sqrt(nine), std::fabs(-half), fmax(half, nine), std::floor(half), (double)std::abs(-nine),
        std::max(half, 2.0f), (double)min(nine, 3), (double)std::clamp(nine, 0, 4), std::numeric_limits<float>::lowest(),
    };
    for (size_t k = 0; k < sizeof all / sizeof *all; k++) x[k] = all[k];
}
