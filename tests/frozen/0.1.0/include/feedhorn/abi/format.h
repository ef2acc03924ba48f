/* The role "format": one instance for each open file, created with the parameter "path".
 * create returns FH_UNAVAILABLE for a file of another format. Interfaces that read data belong
 * to the stream kinds. */
#ifndef FEEDHORN_ABI_FORMAT_H
#define FEEDHORN_ABI_FORMAT_H

#include "feedhorn/abi/base.h"

#define FH_FORMAT_INTERFACE "format"

typedef struct fh_format_v1 {
  uint32_t size;
  /* A map for people to read, valid until the next call. It works on any valid header. */
  fh_status (*inspect)(void* self, const fh_value** summary);
} fh_format_v1;

#endif
