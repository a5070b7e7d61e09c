// Each kind of parameter. To make signatures.spv again:
// ocloc compile -q -spv_only -output_no_suffix -device pvc -file signatures.cl

typedef struct { char tag; long value; short tail; } Padded;
typedef struct __attribute__((packed)) { char tag; long value; short tail; } Packed;
typedef struct { char tag; float3 at; Packed parts[3]; int last; } Nested;
typedef struct __attribute__((aligned(32))) { int value; } Aligned;

kernel void nothing() {}
kernel void buffers(global float* x, constant int* table) {}
kernel void numbers(uchar a, short b, int c, ulong d, float e, double f) {}
kernel void vectors(float3 a, uchar2 b) {}
kernel void structs(Padded a, Packed b, Nested c, Aligned d) {}
kernel void image(read_only image2d_t a) {}
kernel void sampler(sampler_t a) {}
kernel void local_first(local int* a, int b) {}

__attribute__((reqd_work_group_size(8, 4, 2)))
kernel void tiled(global float* x, local float* tile) {}
