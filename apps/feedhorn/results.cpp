#include "results.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string_view>

namespace feedhorn::app {
namespace {

template <class Real>
void append(const fh_tensor& tensor, std::vector<double>& to) {
  const int64_t parts = tensor.type_code == FH_TYPE_COMPLEX ? 2 : 1;
  const int64_t count =
      std::reduce(tensor.shape, tensor.shape + tensor.rank, parts, std::multiplies());
  const auto* values = reinterpret_cast<const Real*>(static_cast<const char*>(tensor.buffer->data) +
                                                     tensor.byte_offset);
  to.insert(to.end(), values, values + count);
}

}  // namespace

core::Observer Results::observer() {
  return [this](const core::Node& maker, const core::HeldPacket& packet) {
    const bool is_figure = maker.header.value("kind", "") == "figures";
    const core::HeldPacket::View view(packet);
    for (const fh_tensor* tensor : std::span(view.get()->tensors, view.get()->count)) {
      if (is_figure && std::string_view(tensor->name) != "results") continue;
      const int bits = tensor->type_bits / (tensor->type_code == FH_TYPE_COMPLEX ? 2 : 1);
      if (tensor->type_code != FH_TYPE_FLOAT && tensor->type_code != FH_TYPE_COMPLEX) continue;
      if (bits == 32 || bits == 64)
        (bits == 32 ? append<float> : append<double>)(*tensor,
                                                      reals_[maker.id + ":" + tensor->name]);
    }
  };
}

std::optional<double> Results::difference_from(const Results& first,
                                               const core::World& world) const {
  const bool alike = std::ranges::equal(reals_, first.reals_, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.size() == b.second.size();
  });
  // A rank without packets has no lists; the others all have the same.
  const auto lists = static_cast<size_t>(world.max(static_cast<double>(reals_.size())));
  if (world.max(alike ? 0 : 1) > 0 || lists == 0) return std::nullopt;
  std::vector<double> sums(2 * lists);
  double* sum = sums.data();
  for (const auto& [name, values] : reals_) {
    const std::vector<double>& reference = first.reals_.at(name);
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(values[i]) && std::isnan(reference[i])) continue;
      if (std::isinf(values[i]) && values[i] == reference[i]) continue;
      sum[0] += (values[i] - reference[i]) * (values[i] - reference[i]);
      sum[1] += reference[i] * reference[i];
    }
    sum += 2;
  }
  world.all_reduce(sums, FH_SUM);
  double largest = 0;
  for (size_t i = 0; i < sums.size(); i += 2) {
    const double difference = sums[i] == 0 ? 0 : std::sqrt(sums[i] / sums[i + 1]);
    if (!std::isfinite(difference)) return std::nullopt;
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace feedhorn::app
