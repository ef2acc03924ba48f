/* A stage in plain C, on the ABI alone: it multiplies visibilities by a gain. */
#include <stdlib.h>
#include <string.h>

#include "feedhorn/abi/device.h"
#include "feedhorn/abi/plugin.h"
#include "feedhorn/abi/stage.h"

#define VALUE(...) (&(const fh_value){.size = sizeof(fh_value), __VA_ARGS__})
#define TEXT(words) VALUE(.type = FH_TEXT, .text = (words))
#define KEYS(...) .keys = ((const char* const[]){__VA_ARGS__})
#define ITEMS(...) .items = ((const fh_value* const[]){__VA_ARGS__})
#define LIST_OF_ONE(item) VALUE(.type = FH_LIST, .count = 1, ITEMS(item))
#define GAIN                                                                 \
  VALUE(.type = FH_MAP, .count = 4, KEYS("name", "type", "help", "default"), \
        ITEMS(TEXT("gain"), TEXT("real"), TEXT("The factor"), VALUE(.type = FH_REAL, .real = 1)))
#define DESCRIPTION                                                                     \
  VALUE(.type = FH_MAP, .count = 6,                                                     \
        KEYS("name", "role", "summary", "inputs", "output", "parameters"),              \
        ITEMS(TEXT("c-gain"), TEXT("stage"), TEXT("Multiplies visibilities by a gain"), \
              LIST_OF_ONE(TEXT("visibilities")), TEXT("visibilities"), LIST_OF_ONE(GAIN)))

enum { MOST_TENSORS = 16 };

typedef struct stage {
  const fh_host* host;
  fh_service device;
  double gain;
  const fh_value* plan_items[2];
  fh_value plan;
} stage;

static fh_status create(const fh_host* host, const fh_value* parameters, void** self) {
  fh_service device = {.size = sizeof(fh_service)};
  const fh_status status = host->service(host, "device", FH_DEVICE_INTERFACE, 1, &device);
  if (status != FH_OK) return status;
  stage* it = malloc(sizeof(stage));
  if (it == NULL) return host->fail(host, FH_FAILED, "out of memory");
  /* Parameters arrive in the order of their declarations. */
  *it = (stage){.host = host, .device = device, .gain = parameters->items[0]->real};
  *self = it;
  return FH_OK;
}

static fh_status configure(void* self, const fh_value* inputs, const fh_value** plan) {
  static const char* const keys[] = {"header", "repeatable"};
  static const fh_value yes = {.size = sizeof(fh_value), .type = FH_BOOL, .integer = 1};
  stage* it = self;
  it->plan_items[0] = inputs->items[0];
  it->plan_items[1] = &yes;
  it->plan = *VALUE(.type = FH_MAP, .count = 2, .keys = keys, .items = it->plan_items);
  *plan = &it->plan;
  return FH_OK;
}

/* Gives the tensor a new buffer, since other stages may share its present one. */
static fh_status scale(const stage* it, fh_tensor* values) {
  const fh_device_v1* device = it->device.table;
  const void* from = (const char*)values->buffer->data + values->byte_offset;
  const int64_t numbers = 2 * values->shape[0] * values->shape[1];
  __atomic_fetch_add(it->device.calls, 1, __ATOMIC_RELAXED);
  const fh_status status = device->allocate(it->device.self, numbers * values->type_bits / 16,
                                            FH_MEMORY_DEVICE, &values->buffer);
  values->byte_offset = 0;
  for (int64_t i = 0; status == FH_OK && i < numbers; ++i) {
    if (values->type_bits == 64) {
      ((float*)values->buffer->data)[i] = ((const float*)from)[i] * (float)it->gain;
    } else {
      ((double*)values->buffer->data)[i] = ((const double*)from)[i] * it->gain;
    }
  }
  return status;
}

static fh_status process(void* self, uint32_t input, const fh_packet* packet,
                         const fh_outlet* outlet) {
  const stage* it = self;
  (void)input;
  if (packet->count > MOST_TENSORS) return it->host->fail(it->host, FH_FAILED, "too many tensors");
  for (uint32_t i = 0; i < packet->count; ++i) {
    if (strcmp(packet->tensors[i]->name, "values") != 0) continue;
    fh_tensor values = *packet->tensors[i];
    values.size = sizeof(fh_tensor);
    fh_status status = scale(it, &values);
    if (status != FH_OK) return status;
    const fh_tensor* tensors[MOST_TENSORS];
    for (uint32_t j = 0; j < packet->count; ++j) tensors[j] = j == i ? &values : packet->tensors[j];
    status = outlet->emit(
        outlet, &(fh_packet){sizeof(fh_packet), packet->count, tensors, packet->meta, NULL});
    values.buffer->release(values.buffer);
    return status;
  }
  return FH_OK;
}

static fh_status finish(void* self, const fh_outlet* outlet, int32_t* next) {
  (void)self, (void)outlet;
  *next = FH_NEXT_DONE;
  return FH_OK;
}

static fh_status prepare(void* self, const fh_value* requests) {
  (void)self, (void)requests;
  return FH_OK;
}

static fh_status start_again(void* self) {
  (void)self;
  return FH_OK;
}

static const void* find_interface(const char* name, uint32_t revision) {
  static const fh_stage_v1 table = {sizeof(fh_stage_v1), configure, prepare, process, finish,
                                    start_again};
  return strcmp(name, FH_STAGE_INTERFACE) == 0 && revision == 1 ? &table : NULL;
}

static const fh_plugin plugin = {sizeof(fh_plugin), 1, DESCRIPTION, create, free, find_interface};

__attribute__((visibility("default"))) const fh_plugin* feedhorn_plugin(void) { return &plugin; }
