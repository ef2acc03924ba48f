/* The role "device": memory, and one stream that orders all work on it. */
#ifndef FEEDHORN_ABI_DEVICE_H
#define FEEDHORN_ABI_DEVICE_H

#include "feedhorn/abi/data.h"

#define FH_DEVICE_INTERFACE "device"

typedef struct fh_device_info {
  uint32_t size; /* set by the caller */
  int32_t type;
  int32_t index;
  void* stream;    /* cudaStream_t, or NULL on a CPU */
  uint64_t budget; /* bytes that the run should stay within */
  uint64_t used;   /* bytes in buffers now */
  uint64_t peak;
} fh_device_info;

/* FH_MEMORY_PINNED is host memory that the device copies at full speed. */
enum { FH_MEMORY_DEVICE, FH_MEMORY_PINNED };
enum { FH_COPY_TO_DEVICE, FH_COPY_TO_HOST, FH_COPY_ON_DEVICE };

typedef struct fh_device_v1 {
  uint32_t size;
  fh_status (*info)(void* self, fh_device_info* info);
  /* Uninitialised pooled memory with one reference. Any thread may call it. */
  fh_status (*allocate)(void* self, uint64_t bytes, int32_t memory, fh_buffer** buffer);
  /* A new buffer holding a copy of host memory. It overlaps work already on the stream. Any thread
   * may call it. */
  fh_status (*upload)(void* self, const void* from, uint64_t bytes, fh_buffer** buffer);
  /* Ordered on the stream; returns when the host's side has been read or filled. */
  fh_status (*copy)(void* self, void* to, const void* from, uint64_t bytes, int32_t direction);
  fh_status (*zero)(void* self, void* data, uint64_t bytes);
  /* Makes the stream wait for a native event. */
  fh_status (*wait)(void* self, void* event);
  fh_status (*synchronize)(void* self);
} fh_device_v1;

#endif
