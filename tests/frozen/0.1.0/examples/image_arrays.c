/* Images visibilities that are in memory with the shipped recipe, and reads the image from memory.
 */
#include <complex.h>
#include <math.h>
#include <stdio.h>

#include "feedhorn/run.h"

enum { ROWS = 500, SIZE = 64 };

int main(void) {
  /* A source of 3 Jy, 5 pixels east and 9 north of the centre, at a wavelength of 1 m. */
  const double turn = 2 * acos(-1);
  const double pixel = turn / 360 / 60;
  const double frequency = 299792458;
  static double uvw[ROWS][3];
  static float complex values[ROWS];
  static float weights[ROWS];
  for (int row = 0; row < ROWS; ++row) {
    uvw[row][0] = 2.0 * row * cos(row);
    uvw[row][1] = 2.0 * row * sin(row);
    values[row] = 3 * cexp(I * turn * pixel * (5 * uvw[row][0] + 9 * uvw[row][1]));
    weights[row] = 1;
  }
  const int64_t samples[] = {ROWS, 1};
  const fh_array* arrays[] = {
      &(fh_array){sizeof(fh_array), FH_TYPE_FLOAT, 64, "uvw", uvw, 2, (int64_t[]){ROWS, 3}},
      &(fh_array){sizeof(fh_array), FH_TYPE_FLOAT, 64, "frequencies", &frequency, 1, &samples[1]},
      &(fh_array){sizeof(fh_array), FH_TYPE_COMPLEX, 64, "values", values, 2, samples},
      &(fh_array){sizeof(fh_array), FH_TYPE_FLOAT, 32, "weights", weights, 2, samples}};

  fh_run* run = fh_run_open("image");
  fh_run_set(run, "size", "64");
  fh_run_set(run, "scale", "1arcmin");
  fh_run_replace(run, "read-visibilities",
                 "{\"kind\": \"visibilities\", \"stokes\": [\"I\"], \"frame\": \"J2000\", "
                 "\"ra\": 0, \"dec\": 0.9, \"frequency\": 299792458, \"bandwidth\": 1e6, "
                 "\"shortest_baseline\": 2, \"longest_baseline\": 1000}");
  fh_run_give(run, "read-visibilities", arrays, 4, NULL);
  fh_run_keep(run, "make-image");
  const int status = fh_run_execute(run, 0);
  if (status == 0) {
    const float* image = fh_run_array(run, "make-image", 0, "dirty")->data;
    int peak = 0;
    for (int at = 0; at < SIZE * SIZE; ++at) peak = image[at] > image[peak] ? at : peak;
    printf("%.2f Jy/beam at x = %d, y = %d\n", image[peak], peak % SIZE, peak / SIZE);
  } else {
    fprintf(stderr, "%s\n", fh_run_error(run));
  }
  fh_run_close(run);
  return status;
}
