/* libfeedhorn: runs a recipe inside another program, with arrays in and out of memory.
 *
 * Open a run, describe it, execute it once, read its results and close it. A mistake in the
 * description shows when it is executed. One thread at a time may use a run. */
#ifndef FEEDHORN_RUN_H
#define FEEDHORN_RUN_H

#include "feedhorn/abi/data.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct fh_run fh_run;

/* A compact row-major array in host memory. */
typedef struct fh_array {
  uint32_t size;
  uint16_t type_code; /* FH_TYPE_FLOAT and so on */
  uint16_t type_bits; /* of a whole element: 64 for a pair of floats */
  const char* name;
  const void* data;
  int32_t rank;
  const int64_t* shape;
} fh_array;

/* A shipped recipe's name, a file, or the JSON text of a recipe. NULL if memory has run out. */
fh_run* fh_run_open(const char* recipe);

/* As name=value on the command line. */
void fh_run_set(fh_run* run, const char* name, const char* value);
/* As --use: `role` may also be "role.key". */
void fh_run_use(fh_run* run, const char* role, const char* value);

/* The caller stands in for the stage with this id. `header` is the JSON text of that stage's
 * stream header, with its "kind". */
void fh_run_replace(fh_run* run, const char* stage, const char* header);
/* The next packet of a replaced stage. `meta` is the JSON text of a map, or NULL. The arrays' data
 * must stay as they are until fh_run_execute has returned. */
void fh_run_give(fh_run* run, const char* stage, const fh_array* const* arrays, uint32_t count,
                 const char* meta);
/* Keeps what this stage emits. If any stage is kept, only those that lead to one are run. */
void fh_run_keep(fh_run* run, const char* stage);

/* Returns what `feedhorn run` would exit with. 0 threads means all cores that may be used. */
int32_t fh_run_execute(fh_run* run, int32_t threads);

/* What these three return is valid until the run is closed. */

/* Why the status was 1 or 2; otherwise empty. */
const char* fh_run_error(const fh_run* run);
/* The run report as JSON text, with each kept stage's header and packets under "kept". */
const char* fh_run_report(const fh_run* run);
/* An array of a kept stage's packet, counted from 0; NULL if there is none. */
const fh_array* fh_run_array(const fh_run* run, const char* stage, uint64_t packet,
                             const char* name);

void fh_run_close(fh_run* run);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
