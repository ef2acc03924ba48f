/* The role "reduce": sums of large arrays on the device, over all ranks and in place. */
#ifndef FEEDHORN_INTERFACES_REDUCE_H
#define FEEDHORN_INTERFACES_REDUCE_H

#include "feedhorn/abi/base.h"

#define FH_REDUCE_INTERFACE "reduce"

enum {
  FH_REDUCE_TO_ROOT,
  FH_REDUCE_TO_ALL,
  FH_REDUCE_SCATTER /* each rank gets the sum of its own part, where that part lies */
};

/* Wherever a rank does not receive the sum, its array may hold anything afterwards. */
typedef struct fh_reduction {
  uint32_t size;
  int32_t kind;
  int32_t bits; /* 32 or 64 */
  int32_t root; /* FH_REDUCE_TO_ROOT */
  void* data;
  uint64_t count;
  const uint64_t* parts; /* FH_REDUCE_SCATTER: the length for each rank; they add up to count */
} fh_reduction;

/* All ranks start the same reductions in the same order. Several may be under way at once. */
typedef struct fh_reduce_v1 {
  uint32_t size;
  /* Begins after the work that is on the device's stream. Leave the array alone until wait. */
  fh_status (*start)(void* self, const fh_reduction* reduction, void** request);
  /* Later work on the stream sees the sum. Ends the request. */
  fh_status (*wait)(void* self, void* request);
} fh_reduce_v1;

#endif
