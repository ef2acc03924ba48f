#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <optional>

#include "common/text.hpp"
#include "feedhorn/stage.hpp"
#include "pulsar/search/channels/blocks.hpp"
#include "pulsar/search/condition/bandpass.hpp"

namespace feedhorn::pulsar::search {
namespace {

std::optional<int64_t> channel_in(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (!number || !(*number >= 0 && *number < 1e9) || *number != std::floor(*number))
    return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::vector<bool> mask_of(const Value& ranges, const Observation& stream) {
  std::vector<bool> mask(stream.channels());
  for (const Value& range : ranges.items()) {
    const std::string_view text = range.text();
    const size_t dash = text.find_first_of("-:");
    const std::optional<int64_t> first = channel_in(text.substr(0, dash));
    const std::optional<int64_t> last =
        dash == std::string_view::npos ? first : channel_in(text.substr(dash + 1));
    if (!first || !last || *last < *first || *last >= stream.channels()) {
      throw BadInput(fmt::format("mask: '{}' is not a channel or a range within the 0-{} of {}",
                                 text, stream.channels() - 1, stream.origin));
    }
    std::fill(mask.begin() + *first, mask.begin() + *last + 1, true);
  }
  if (std::ranges::count(mask, false) == 0) throw BadInput("mask: no channel is left");
  return mask;
}

class Condition : public Stage {
 public:
  static Description describe() {
    return {
        .name = "condition",
        .summary = "Flattens the bandpass, and leaves out masked and bad channels",
        .device = FEEDHORN_DEVICE,
        .inputs = {kind::kFilterbank},
        .output = kind::kFilterbank,
        .parameters = {
            Parameter::boolean("normalise", "false passes the stream on untouched")
                .by_default(true),
            Parameter::text("mask", "Channels to leave out, from 0 in the file's order: 0-15,300")
                .list()
                .optional(),
            Parameter::boolean("flag", "Leave out channels that stand out from their neighbours")
                .by_default(true),
            Parameter::boolean("zero_dm", "Take each spectrum's mean off it").by_default(false)}};
  }

  Condition(Host host, Value parameters) : context_(host), parameters_(std::move(parameters)) {}

  StagePlan configure(const std::vector<Value>& inputs) override {
    const bool zero_dm = parameters_["zero_dm"].boolean();
    if (!parameters_["normalise"].boolean()) {
      if (zero_dm || parameters_.has("mask"))
        throw BadInput("mask and zero_dm need normalise=true");
      return {.header = inputs[0], .repeatable = true};
    }
    Observation stream = whole_band_of(inputs[0]);
    origin_ = stream.origin;
    if (zero_dm && stream.channels() == 1) {
      throw BadInput(origin_ + ": zero_dm would leave nothing of a single channel");
    }
    mask_ = mask_of(parameters_["mask"], stream);
    cutter_.emplace(context_, inputs[0]);
    stream.coding = {8, Encoding::kUnsigned};
    stream.polarisations = 1;
    stream.products = products::kIntensity;
    Value header = stream.header().set("rest_level", static_cast<int>(kRestLevel));
    // The filter takes the noise out of the lowest DMs, where anything left would then seem bright.
    if (zero_dm)
      header.set("least_noise", 0.7 * kNoiseLevel * std::sqrt(std::ranges::count(mask_, false)));
    return {.header = header, .memory_bytes = cutter_->memory_bytes(), .repeatable = true};
  }

  void process(int /*input*/, const Packet& packet, const Outlet& outlet) override {
    if (!cutter_) return outlet.emit(packet);
    cutter_->add(packet, [&](const Block& block) { emit(block, outlet); });
  }

  Next finish(const Outlet& outlet) override {
    if (cutter_) cutter_->flush([&](const Block& block) { emit(block, outlet); });
    held_ = {};
    if (bandpass_) report(bandpass_->flagged_fractions());
    return Next::kDone;
  }

  void rewind() override { bandpass_.reset(); }

 private:
  void emit(const Block& block, const Outlet& outlet) {
    if (!bandpass_) bandpass_.emplace(context_, mask_, parameters_["flag"].boolean());
    const Tensor bytes = context_.device.tensor({}, {block.samples, block.channels});
    // A buffer that returns to the pool is busy until all kernels queued so far have run. If the
    // next upload gets the last one, it thus need not wait for this block's.
    if (context_.stream != nullptr) held_ = bytes;
    bandpass_->condition(block, parameters_["zero_dm"].boolean(), bytes.data<uint8_t>());
    outlet.emit(sample_packet(bytes, block.first_sample, block.samples));
  }

  void report(const std::vector<double>& flagged) const {
    std::vector<int64_t> channels;
    for (int64_t c = 0; c < std::ssize(flagged); ++c) {
      if (flagged[c] >= 0.5) channels.push_back(c);
    }
    const double fraction = std::reduce(flagged.begin(), flagged.end()) / std::ssize(flagged);
    context_.host.record("flagged_channels", channels);
    context_.host.record("flagged_fraction", fraction);
    if (fraction > 0.5) {
      context_.host.warn(fmt::format("{}: {:.0f}% of the data are masked, flagged or without noise",
                                     origin_, 100 * fraction));
    }
  }

  Context context_;
  Value parameters_;
  std::string origin_;
  std::vector<bool> mask_;
  std::optional<BlockCutter> cutter_;
  std::optional<Bandpass> bandpass_;
  Tensor held_;
};

}  // namespace
}  // namespace feedhorn::pulsar::search

FEEDHORN_PLUGIN(feedhorn::pulsar::search::Condition, feedhorn::Stage)
