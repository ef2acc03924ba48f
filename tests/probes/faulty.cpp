// A plugin that breaks the ABI's rules, in the role and the way that two variables name.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "feedhorn/abi/plugin.h"
#include "feedhorn/abi/stage.h"
#include "feedhorn/description.hpp"
#include "feedhorn/interfaces/fft.h"
#include "feedhorn/interfaces/reduce.h"

namespace {

std::string variable(const char* name, const char* fallback) {
  return std::getenv(name) == nullptr ? fallback : std::getenv(name);
}

bool has_fault(const char* fault) { return variable("FAULT", "") == fault; }

/// Succeeds without doing anything, and so gives wrong sums and transforms.
template <class... Arguments>
fh_status pretend(Arguments... /*arguments*/) {
  return FH_OK;
}

fh_status create(const fh_host* host, const fh_value* /*parameters*/, void** self) {
  *self = const_cast<fh_host*>(host);
  if (has_fault("create-throws")) throw std::logic_error("thrown on purpose");
  return has_fault("create-fails") ? FH_FAILED : FH_OK;
}

void destroy(void* self) {
  const auto* host = static_cast<const fh_host*>(self);
  if (host->has_failed(host) != 0) std::fputs("faulty: no clean-up after a failure\n", stderr);
}

fh_status finish(void* /*self*/, const fh_outlet* /*outlet*/, int32_t* next) {
  if (has_fault("finish-throws")) throw 7;
  *next = FH_NEXT_DONE;
  return FH_OK;
}

const void* find_interface(const char* name, uint32_t /*revision*/) {
  static const fh_stage_v1 stage{sizeof(stage), pretend, pretend, pretend, finish, pretend};
  static const fh_fft_v1 fft{sizeof(fft), pretend, pretend, [](void*, void*) {}};
  static const fh_reduce_v1 reduce{sizeof(reduce), pretend, pretend};
  const std::string role = variable("FAULTY_ROLE", "stage");
  if (role != name || has_fault("no-interface")) return nullptr;
  if (role == "fft") return &fft;
  return role == "reduce" ? static_cast<const void*>(&reduce) : &stage;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const fh_plugin* feedhorn_plugin() {
  using namespace feedhorn;
  if (has_fault("entry-throws")) throw std::logic_error("thrown on purpose");
  if (has_fault("entry-aborts")) std::abort();
  static const Value description =
      Description{.name = "faulty",
                  .role = variable("FAULTY_ROLE", "stage"),
                  .summary = "Misbehaves",
                  .priority = 99,
                  .parameters = {Parameter::integer("count", "Unused")
                                     .at_least(1)
                                     .by_default(has_fault("bad-default") ? 0 : 1)}}
          .value();
  static const ValueView view(description);
  static const fh_plugin plugin{
      sizeof(fh_plugin), FH_ABI_REVISION + (has_fault("too-new") ? 1U : 0U),
      view.get(),        has_fault("no-create") ? nullptr : create,
      destroy,           find_interface};
  return &plugin;
}
