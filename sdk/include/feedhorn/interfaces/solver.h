/* The role "solver": the x that minimises |A x - b|, for an operator A that the caller brings.
 * Vectors are doubles on the device, and work on them is ordered on the device's stream.
 *
 * Ranks hold consecutive runs of rows, in rank order; a run may be empty. The unknowns are those
 * that one rank owns, again in rank order, followed by those that all ranks share. A rank's x is
 * its own unknowns followed by all the shared ones. Every call is collective. */
#ifndef FEEDHORN_INTERFACES_SOLVER_H
#define FEEDHORN_INTERFACES_SOLVER_H

#include "feedhorn/abi/base.h"

#define FH_SOLVER_INTERFACE "solver"

/* This rank's rows of A. Where they add to a shared unknown, the solver sums over the ranks. */
typedef struct fh_linear_operator {
  uint32_t size;
  int64_t rows, own_columns, shared_columns;
  /* For each column, the sum of these rows' squared entries. NULL rules out column scaling. */
  const double* column_squares;
  /* NULL, or for each element of y and b the row that it stands for, counted within this rank.
   * It lets an operator reorder its rows, and a checkpoint move to another number of ranks. */
  const uint32_t* row_order;
  void* self;
  /* y = A x + keep y */
  fh_status (*multiply)(void* self, const double* x, double keep, double* y);
  /* t += A' y */
  fh_status (*add_transposed)(void* self, const double* y, double* t);
  /* NULL, or both of those in one pass over A. *squares, on the host, gets the new y . y */
  fh_status (*one_pass)(void* self, const double* x, double keep, double* y, double* t,
                        double* squares);
} fh_linear_operator;

typedef struct fh_least_squares {
  uint32_t size;
  const fh_linear_operator* matrix;
  const double* rhs;
  const double* start; /* NULL means zero */
  double* x;
  double* variances; /* NULL, or like x: gets the diagonal of inverse(A' A), perhaps estimated */
  /* On the host: [pair][2] unknowns, from 0, whose entries of that inverse are wanted. */
  const int64_t* pairs;
  int64_t pair_count;
  int64_t fixed_iterations; /* for timing: above 0, it replaces the stopping rules */
  /* Not in 0.1.0, so look at `size`. NULL, or like x: may get the variances' standard errors. */
  double* variance_errors;
} fh_least_squares;

typedef struct fh_solver_v1 {
  uint32_t size;
  /* The summary is a map, valid until the next call; docs/least-squares.md lists its keys. A solver
   * that misses its goal still fills x, and calls fh_host.mark_unconverged. */
  fh_status (*solve)(void* self, const fh_least_squares* problem, const fh_value** summary);
} fh_solver_v1;

#endif
