/* Buffers, tensors and packets: what flows between stages. */
#ifndef FEEDHORN_ABI_DATA_H
#define FEEDHORN_ABI_DATA_H

#include "feedhorn/abi/base.h"

/* Device types and type codes have DLPack's numbers. */
enum { FH_DEVICE_CPU = 1, FH_DEVICE_CUDA = 2 };
enum { FH_TYPE_INT = 0, FH_TYPE_UINT = 1, FH_TYPE_FLOAT = 2, FH_TYPE_COMPLEX = 5 };

/* Reference-counted memory. retain and release may be called from any thread. */
typedef struct fh_buffer {
  uint32_t size;
  int32_t device_type;
  int32_t device_index;
  void* data; /* aligned to 64 bytes or more */
  uint64_t bytes;
  void (*retain)(struct fh_buffer* buffer);
  void (*release)(struct fh_buffer* buffer);
} fh_buffer;

/* A compact row-major array inside a buffer. */
typedef struct fh_tensor {
  uint32_t size;
  uint16_t type_code;
  uint16_t type_bits; /* of a whole element: 64 for a pair of floats */
  const char* name;
  fh_buffer* buffer;
  uint64_t byte_offset;
  int32_t rank;
  const int64_t* shape;
} fh_tensor;

/* A packet lives as long as its buffers: whoever keeps a tensor retains its buffer. Once emitted,
 * the data are shared and must not be changed. */
typedef struct fh_packet {
  uint32_t size;
  uint32_t count;
  const fh_tensor* const* tensors;
  const fh_value* meta; /* a map */
  /* NULL when the data are ready in the order of the device's stream; otherwise a native event
   * (cudaEvent_t) that the host makes that stream wait for. */
  void* ready;
} fh_packet;

#endif
