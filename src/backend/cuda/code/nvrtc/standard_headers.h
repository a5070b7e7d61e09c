// What device code can use of the standard headers, which NVRTC lacks. A line of four slashes begins a header, and
// gives its names. NVRTC itself declares the functions, `size_t`, `NULL` and `assert`.

//// stdint.h cstdint
// These are the types of <cuda/std/cstdint>, which a source may include too.
#define KERNWEAVE_INTEGERS(bits, type) \
    typedef signed type int##bits##_t, int_least##bits##_t, int_fast##bits##_t; \
    typedef unsigned type uint##bits##_t, uint_least##bits##_t, uint_fast##bits##_t; \
    namespace std { \
        using ::int##bits##_t; using ::int_least##bits##_t; using ::int_fast##bits##_t; \
        using ::uint##bits##_t; using ::uint_least##bits##_t; using ::uint_fast##bits##_t; \
    }
KERNWEAVE_INTEGERS(8, char)
KERNWEAVE_INTEGERS(16, short)
KERNWEAVE_INTEGERS(32, int)
KERNWEAVE_INTEGERS(64, long long)
typedef int64_t intptr_t, intmax_t;
typedef uint64_t uintptr_t, uintmax_t;
namespace std { using ::intptr_t; using ::intmax_t; using ::uintptr_t; using ::uintmax_t; using ::size_t; }
#ifndef INT8_MAX
#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807LL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ULL
#define INTPTR_MAX INT64_MAX
#define INTPTR_MIN INT64_MIN
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MAX INT64_MAX
#define INTMAX_MIN INT64_MIN
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define SIZE_MAX UINT64_MAX
#define INT8_C(value) value
#define UINT8_C(value) value
#define INT16_C(value) value
#define UINT16_C(value) value
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#endif

//// inttypes.h cinttypes
#include <stdint.h>
#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "lld"
#define PRIi64 "lli"
#define PRIu64 "llu"
#define PRIx64 "llx"

//// stddef.h cstddef
typedef decltype((char*)0 - (char*)0) ptrdiff_t;
namespace std { using ::size_t; using ::ptrdiff_t; typedef decltype(nullptr) nullptr_t; }
#ifndef offsetof
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type*)0)->member))
#endif

//// stdio.h cstdio
#include <stddef.h>
namespace std { using ::printf; }

//// stdlib.h cstdlib sys/types.h
#include <stddef.h>
typedef unsigned char u_char;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define RAND_MAX 2147483647
namespace std { using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free; }

//// string.h cstring memory.h
#include <stddef.h>
namespace std { using ::memcpy; using ::memset; }

//// limits.h climits
#ifndef INT_MAX
#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)
#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#ifdef __LP64__
#define LONG_MAX 9223372036854775807L
#else
#define LONG_MAX 2147483647L
#endif
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (LONG_MAX * 2UL + 1)
#define LLONG_MAX 9223372036854775807LL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ULL
#endif

//// float.h cfloat
#ifndef FLT_MAX
#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_10_EXP 38
#define FLT_EPSILON 1.1920928955078125e-7F
#define FLT_TRUE_MIN 1.401298464324817e-45F
#define FLT_MIN 1.1754943508222875e-38F
#define FLT_MAX 3.4028234663852886e38F
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_10_EXP 308
#define DBL_EPSILON 2.220446049250313e-16
#define DBL_TRUE_MIN 4.9406564584124654e-324
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e308
#endif

//// math.h cmath
#include <stdlib.h>
#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#endif
#ifndef NAN
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)HUGE_VALF)
#define HUGE_VALF __builtin_bit_cast(float, 0x7f800000)
#endif
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
// C++ takes an integer for a double, and mixed arguments for their common type.
namespace kernweave_math {
    template <bool, class> struct If {};
    template <class T> struct If<true, T> { typedef T Then; };
    template <class T> struct Kind { enum { is_float = 0, is_number = 0 }; };
    template <> struct Kind<float> { enum { is_float = 1, is_number = 1 }; };
    template <> struct Kind<double> : Kind<float> {};
    template <> struct Kind<int> { enum { is_float = 0, is_number = 1 }; };
    template <> struct Kind<unsigned> : Kind<int> {};
    template <> struct Kind<long> : Kind<int> {};
    template <> struct Kind<unsigned long> : Kind<int> {};
    template <> struct Kind<long long> : Kind<int> {};
    template <> struct Kind<unsigned long long> : Kind<int> {};
    template <class A, class B> using Double = typename If<Kind<A>::is_number && Kind<B>::is_number, double>::Then;
}
#define KERNWEAVE_USE(name) namespace std { using ::name; using ::name##f; }
#define KERNWEAVE_UNARY(name) \
    template <class A> __device__ inline kernweave_math::Double<A, A> name(A a) { return name((double)a); } \
    KERNWEAVE_USE(name)
#define KERNWEAVE_BINARY(name) \
    template <class A, class B> __device__ inline kernweave_math::Double<A, B> name(A a, B b) { \
        return name((double)a, (double)b); \
    } \
    KERNWEAVE_USE(name)
KERNWEAVE_UNARY(acos) KERNWEAVE_UNARY(acosh) KERNWEAVE_UNARY(asin) KERNWEAVE_UNARY(asinh) KERNWEAVE_UNARY(atan)
KERNWEAVE_UNARY(atanh) KERNWEAVE_UNARY(cbrt) KERNWEAVE_UNARY(ceil) KERNWEAVE_UNARY(cos) KERNWEAVE_UNARY(cosh)
KERNWEAVE_UNARY(erf) KERNWEAVE_UNARY(erfc) KERNWEAVE_UNARY(exp) KERNWEAVE_UNARY(exp2) KERNWEAVE_UNARY(expm1)
KERNWEAVE_UNARY(fabs) KERNWEAVE_UNARY(floor) KERNWEAVE_UNARY(lgamma) KERNWEAVE_UNARY(log) KERNWEAVE_UNARY(log10)
KERNWEAVE_UNARY(log1p) KERNWEAVE_UNARY(log2) KERNWEAVE_UNARY(logb) KERNWEAVE_UNARY(nearbyint) KERNWEAVE_UNARY(rint)
KERNWEAVE_UNARY(round) KERNWEAVE_UNARY(sin) KERNWEAVE_UNARY(sinh) KERNWEAVE_UNARY(sqrt) KERNWEAVE_UNARY(tan)
KERNWEAVE_UNARY(tanh) KERNWEAVE_UNARY(tgamma) KERNWEAVE_UNARY(trunc)
KERNWEAVE_BINARY(atan2) KERNWEAVE_BINARY(copysign) KERNWEAVE_BINARY(fdim) KERNWEAVE_BINARY(fmax) KERNWEAVE_BINARY(fmin)
KERNWEAVE_BINARY(fmod) KERNWEAVE_BINARY(hypot) KERNWEAVE_BINARY(nextafter) KERNWEAVE_BINARY(pow)
KERNWEAVE_BINARY(remainder)
KERNWEAVE_USE(fma) KERNWEAVE_USE(frexp) KERNWEAVE_USE(ilogb) KERNWEAVE_USE(ldexp) KERNWEAVE_USE(llrint)
KERNWEAVE_USE(llround) KERNWEAVE_USE(lrint) KERNWEAVE_USE(lround) KERNWEAVE_USE(modf) KERNWEAVE_USE(nan)
KERNWEAVE_USE(remquo) KERNWEAVE_USE(scalbn)
namespace std { using ::isfinite; using ::isinf; using ::isnan; using ::signbit; }

//// algorithm
#include <stddef.h>
namespace std {
    template <class T> __device__ constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
    template <class T> __device__ constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
    template <class T> __device__ constexpr const T& clamp(const T& value, const T& low, const T& high) {
        return value < low ? low : high < value ? high : value;
    }
}

//// limits
// This and the next four come of the toolkit's libcu++. All of its namespace would bring rivals of NVRTC's functions.
#include <cuda/std/limits>
namespace std {
    using ::cuda::std::numeric_limits;
}

//// type_traits
#include <cuda/std/type_traits>
#if __cplusplus >= 201703
#define KERNWEAVE_TEST(name) namespace std { using ::cuda::std::name; using ::cuda::std::name##_v; }
#else
#define KERNWEAVE_TEST(name) namespace std { using ::cuda::std::name; }
#endif
#define KERNWEAVE_TYPE(name) namespace std { using ::cuda::std::name; using ::cuda::std::name##_t; }
KERNWEAVE_TEST(is_arithmetic) KERNWEAVE_TEST(is_array) KERNWEAVE_TEST(is_base_of) KERNWEAVE_TEST(is_class)
KERNWEAVE_TEST(is_const) KERNWEAVE_TEST(is_convertible) KERNWEAVE_TEST(is_enum) KERNWEAVE_TEST(is_floating_point)
KERNWEAVE_TEST(is_integral) KERNWEAVE_TEST(is_pointer) KERNWEAVE_TEST(is_reference) KERNWEAVE_TEST(is_same)
KERNWEAVE_TEST(is_signed) KERNWEAVE_TEST(is_trivially_copyable) KERNWEAVE_TEST(is_unsigned) KERNWEAVE_TEST(is_void)
KERNWEAVE_TYPE(common_type) KERNWEAVE_TYPE(conditional) KERNWEAVE_TYPE(decay) KERNWEAVE_TYPE(enable_if)
KERNWEAVE_TYPE(make_signed) KERNWEAVE_TYPE(make_unsigned) KERNWEAVE_TYPE(remove_const) KERNWEAVE_TYPE(remove_cv)
KERNWEAVE_TYPE(remove_pointer) KERNWEAVE_TYPE(remove_reference) KERNWEAVE_TYPE(underlying_type)
namespace std {
    using ::cuda::std::bool_constant; using ::cuda::std::false_type; using ::cuda::std::integral_constant;
    using ::cuda::std::true_type; using ::cuda::std::void_t;
}

//// utility
#include <cuda/std/utility>
namespace std {
    using ::cuda::std::declval; using ::cuda::std::index_sequence; using ::cuda::std::integer_sequence;
    using ::cuda::std::make_index_sequence; using ::cuda::std::make_pair; using ::cuda::std::pair;
    using ::cuda::std::swap;
}

//// array
#include <cuda/std/array>
namespace std {
    using ::cuda::std::array;
}

//// tuple
#include <cuda/std/tuple>
namespace std {
    using ::cuda::std::get; using ::cuda::std::make_tuple; using ::cuda::std::tie; using ::cuda::std::tuple;
}

//// cuda.h
// The rest of it is for the host.
#include <stdlib.h>
#define CUDA_VERSION (1000 * __CUDACC_VER_MAJOR__ + 10 * __CUDACC_VER_MINOR__)

//// cuda_runtime.h cuda_runtime_api.h
// nvcc reads these with every source.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#if __has_include(<library_types.h>)
#include <library_types.h>
#endif

//// assert.h cassert stdbool.h cstdbool time.h ctime device_launch_parameters.h device_functions.h math_functions.h
