/* A further interface that a gridder may have: plans that are more accurate than its epsilon.
 *
 * A gridder's errors scale with the visibilities. So its caller needs less than epsilon for an
 * image that is far fainter than its data, and for a CLEAN to a great depth. */
#ifndef FEEDHORN_INTERFACES_ACCURACY_H
#define FEEDHORN_INTERFACES_ACCURACY_H

#include "feedhorn/abi/base.h"

#define FH_ACCURACY_INTERFACE "accuracy"

typedef struct fh_accuracy_v1 {
  uint32_t size;
  /* Whether the user chose epsilon, and did not leave it to its default. */
  fh_status (*is_chosen)(void* self, int32_t* chosen);
  /* Plans made from now on keep to this error, of 1e-10 or more. Earlier plans, and the epsilon
   * that gridder.h reports, stay as they are. */
  fh_status (*plan_within)(void* self, double error);
} fh_accuracy_v1;

#endif
