/* The role "predictor": visibilities of point and Gaussian sources, with gridder.h's signs.
 *
 * A source is a row of doubles: l, m and n - 1; a Gaussian's major and minor FWHM and its position
 * angle, in radians; the flux; the reference frequency; 1 for a logarithmic spectrum or else 0; and
 * up to 8 further terms of the spectrum. docs/prediction.md gives the formulas. */
#ifndef FEEDHORN_INTERFACES_PREDICTOR_H
#define FEEDHORN_INTERFACES_PREDICTOR_H

#include "feedhorn/interfaces/gridder.h"

#define FH_PREDICTOR_INTERFACE "predictor"

typedef struct fh_sky {
  uint32_t size;
  int64_t sources, columns;
  const double* table; /* in host memory */
  double epsilon;      /* the relative L2 error allowed */
} fh_sky;

typedef struct fh_predictor_v1 {
  uint32_t size;
  fh_status (*load)(void* self, const fh_sky* sky, void** model);
  /* visibilities += factor * model, on the device. The block's weights are not used. */
  fh_status (*add)(void* self, void* model, const fh_sample_block* block, int32_t bits,
                   double factor, void* visibilities);
  void (*release)(void* self, void* model);
} fh_predictor_v1;

#endif
