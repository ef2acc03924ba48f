/* A format plugin that holds visibilities. docs/plugins.md lists the keys of both maps. */
#ifndef FEEDHORN_INTERFACES_VISIBILITY_FILE_H
#define FEEDHORN_INTERFACES_VISIBILITY_FILE_H

#include "feedhorn/abi/base.h"

#define FH_VISIBILITY_FILE_INTERFACE "visibility-file"

/* Rows of one window, as stored, in the caller's host memory. */
typedef struct fh_raw_rows {
  uint32_t size;
  int32_t bits;   /* of each real number in values and weights: 32 or 64 */
  int64_t window; /* a position in the list that select returned */
  int64_t first_row, rows;
  double* uvw;   /* [row][3], metres */
  void* values;  /* complex [row][channel][correlation] */
  void* weights; /* the same shape; zero or less where flagged */
} fh_raw_rows;

typedef struct fh_visibility_file_v1 {
  uint32_t size;
  /* Picks this rank's part of the cross-correlation rows of one field.
   * *summary is valid until the next call. */
  fh_status (*select)(void* self, const fh_value* selection, const fh_value** summary);
  /* May be called from any one thread at a time. */
  fh_status (*read)(void* self, const fh_raw_rows* rows);
} fh_visibility_file_v1;

#endif
