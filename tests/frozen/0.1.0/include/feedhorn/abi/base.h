/* Statuses and values: the vocabulary of every other ABI header.
 *
 * Rules of the whole ABI: a struct begins with its size and grows only at the end; pointers given
 * to a call are valid for that call unless it says otherwise; text is UTF-8 and ends in NUL. */
#ifndef FEEDHORN_ABI_BASE_H
#define FEEDHORN_ABI_BASE_H

#include <stdint.h>

#define FH_ABI_REVISION 1

/* Anything but FH_OK comes with a message, given to fh_host.fail. */
typedef int32_t fh_status;
enum {
  FH_OK = 0,
  FH_FAILED = 1,
  FH_BAD_INPUT = 2,  /* the user can mend it: usage, recipe or data */
  FH_UNAVAILABLE = 3 /* this plugin cannot serve here, but another may */
};

enum { FH_NULL, FH_BOOL, FH_INTEGER, FH_REAL, FH_TEXT, FH_LIST, FH_MAP };

/* A read-only tree with JSON's shape, so that no plugin needs a parser. */
typedef struct fh_value {
  uint32_t size;
  uint32_t type;
  int64_t integer; /* FH_BOOL, FH_INTEGER */
  double real;
  const char* text;
  uint64_t count;                      /* FH_LIST, FH_MAP */
  const struct fh_value* const* items; /* FH_LIST, FH_MAP */
  const char* const* keys;             /* FH_MAP */
} fh_value;

#endif
