/* The role "fft": unnormalised transforms on the device. A backend has the local interface
 * (batched and strided), the distributed one, or both. */
#ifndef FEEDHORN_INTERFACES_FFT_H
#define FEEDHORN_INTERFACES_FFT_H

#include "feedhorn/abi/base.h"

#define FH_FFT_INTERFACE "fft"

/* The forward kernel is exp(-2 pi i k n / N). A real transform has N / 2 + 1 complex values along
 * its last axis, and FH_FFT_COMPLEX_TO_REAL may overwrite its input. */
enum { FH_FFT_FORWARD, FH_FFT_BACKWARD, FH_FFT_REAL_TO_COMPLEX, FH_FFT_COMPLEX_TO_REAL };

typedef struct fh_fft_spec {
  uint32_t size;
  int32_t kind;
  int32_t bits; /* of a real number: 32 or 64 */
  int32_t rank; /* 1 to 3 */
  int64_t shape[3];
  int64_t batch;
  /* In elements: between neighbours on the last axis, and between transforms (0: packed). */
  int64_t input_stride, input_distance;
  int64_t output_stride, output_distance;
  int32_t in_place;   /* complex transforms only */
  int32_t concurrent; /* CPU: the caller's threads execute at once, so use no more threads */
  int64_t executions; /* a guess, so that the backend can judge how long to plan */
} fh_fft_spec;

typedef struct fh_fft_v1 {
  uint32_t size;
  fh_status (*plan)(void* self, const fh_fft_spec* spec, void** plan);
  /* Ordered on the device's stream. Both arrays must be aligned to 16 bytes. */
  fh_status (*execute)(void* self, void* plan, void* input, void* output);
  void (*release)(void* self, void* plan);
} fh_fft_v1;

#define FH_DISTRIBUTED_FFT_INTERFACE "distributed-fft"

/* A complex array of rows x columns, split over all ranks by rows, before and after. */
typedef struct fh_slab_spec {
  uint32_t size;
  int32_t bits;
  int64_t rows, columns;
} fh_slab_spec;

/* The backend chooses the slabs, in rank order, and owns their memory. Some may be empty. */
typedef struct fh_slab {
  uint32_t size; /* set by the caller */
  int64_t first_row, rows;
  void* data; /* [row][column] */
} fh_slab;

/* All calls are collective. */
typedef struct fh_distributed_fft_v1 {
  uint32_t size;
  fh_status (*plan)(void* self, const fh_slab_spec* spec, fh_slab* slab, void** plan);
  /* In place; kind is FH_FFT_FORWARD or FH_FFT_BACKWARD. */
  fh_status (*execute)(void* self, void* plan, int32_t kind);
  void (*release)(void* self, void* plan);
} fh_distributed_fft_v1;

#endif
