/* The role "comm": the ranks of a run. Every call is collective and works on host memory. */
#ifndef FEEDHORN_ABI_COMM_H
#define FEEDHORN_ABI_COMM_H

#include "feedhorn/abi/base.h"

#define FH_COMM_INTERFACE "comm"

/* A group of ranks. The group of all ranks is 0; split makes others. */
typedef int64_t fh_group;

typedef struct fh_group_info {
  uint32_t size; /* set by the caller */
  int32_t rank;
  int32_t ranks;
  int32_t node_rank; /* among the group's ranks that share memory with this one */
  int32_t node_ranks;
  int64_t native; /* MPI_Comm_c2f of the communicator, or -1 without MPI */
} fh_group_info;

enum { FH_SUM, FH_MIN, FH_MAX };

/* The colour that splits a group by shared memory. Other colours are 0 or more. */
enum { FH_COLOUR_OF_NODE = -1 };

typedef struct fh_comm_v1 {
  uint32_t size;
  /* Not collective. */
  fh_status (*info)(void* self, fh_group group, fh_group_info* info);
  /* Ranks of one colour form a new group, in their old order. */
  fh_status (*split)(void* self, fh_group group, int32_t colour, fh_group* part);
  fh_status (*broadcast)(void* self, fh_group group, void* data, uint64_t bytes, int32_t root);
  fh_status (*all_reduce)(void* self, fh_group group, double* values, uint64_t count,
                          int32_t operation);
  /* Both buffers are packed in rank order; the counts are bytes for each rank. */
  fh_status (*all_to_all_v)(void* self, fh_group group, const void* send,
                            const uint64_t* send_bytes, void* receive,
                            const uint64_t* receive_bytes);
  /* Not collective, and valid after the instance has gone. If the process has peers, this prints
   * the message of one of the ranks that call it, calls last_act on that rank, ends them all and
   * does not return. */
  void (*abort)(int32_t exit_status, const char* message, void (*last_act)(void));
} fh_comm_v1;

#endif
