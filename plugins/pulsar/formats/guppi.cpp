// GUPPI raw voltages: blocks that each have a header of cards.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/text.hpp"
#include "pulsar/formats/sample_file.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr int64_t kCard = 80;
constexpr int64_t kCardsAtOnce = 128;
constexpr int64_t kSector = 512;
constexpr double kNotableLoss = 0.01;
constexpr int64_t kLargestBlock = int64_t{1} << 34;
constexpr std::array kChannelMajorFormats{"", "1SFA", "1SFA_OLD", "GUPPI"};
/// Every block must agree with the first on these.
constexpr std::array kFixedKeys{"OBSNCHAN", "NPOL",    "NBITS",    "TBIN",     "OBSFREQ",
                                "OBSBW",    "CHAN_BW", "STT_IMJD", "STT_SMJD", "STT_OFFS"};

bool is_card(std::string_view text) {
  return text.size() >= kCard && text[0] > ' ' && text[8] == '=' &&
         printable(text.substr(0, kCard)) == text.substr(0, kCard);
}

struct Block {
  Fields fields;
  int64_t data = 0, bytes = 0;

  int64_t end() const { return data + bytes; }
  bool padded() const { return fields.real("DIRECTIO", 0) != 0; }
};

/// Nothing if the file ends first, or goes on with zeros, as it may after a crash.
std::optional<Block> parse_block(ByteSource& source, int64_t offset) {
  Block block{Fields(source.name())};
  std::string cards;
  for (int64_t count = 0; count <= int64_t{Fields::kMostKeys}; ++count) {
    const int64_t within = count % kCardsAtOnce * kCard;
    if (within == 0) cards = source.text(offset + count * kCard, kCardsAtOnce * kCard);
    if (within + kCard > std::ssize(cards)) return std::nullopt;
    const std::string_view card = std::string_view(cards).substr(within, kCard);
    if (card.find_first_not_of('\0') == std::string_view::npos) return std::nullopt;
    if (trimmed(card.substr(0, 8)) == "END") {
      block.data = offset + round_up((count + 1) * kCard, block.padded() ? kSector : 1);
      return block;
    }
    if (card[8] == '=') {
      block.fields.set_card(card.substr(0, 8), card.substr(9));
    } else if (count == 0 || printable(card) != card) {
      break;
    }
  }
  source.refuse(fmt::format("there is no valid GUPPI header at byte {}", offset));
}

Block first_block(ByteSource& source) {
  std::optional<Block> block = parse_block(source, 0);
  if (!block) throw NoSamples(source, "it has no whole block: it ends inside its first header");
  return *block;
}

class GuppiFile : public SampleFile {
 public:
  GuppiFile(std::shared_ptr<ByteSource> source, bool plain)
      : SampleFile(std::move(source)), first_(first_block(*bytes).fields) {
    Observation& it = observation;
    it.kind = kind::kVoltages;
    first_.read_setup(it);
    first_.read_position("RA_STR", "DEC_STR", it);
    read_band();
    read_layout(plain);
    check_observation();
    overlap = first_.integer("OVERLAP", 0, kLargestBlock, 0);
    const std::optional<Block> block = whole_block(0);
    if (!block) throw NoSamples(*bytes, "it has no whole block");
    read_packet_size(*block);
    const double before = packet_samples_ * static_cast<double>(packet_of(first_));
    if (before * it.sample_time > 1e10) first_.refuse("PKTIDX is more than 300 years of data");
    it.start = first_.start() + before * it.sample_time;

    // Finds the end of the time axis, and any fault, before the work begins.
    if (!bytes->size()) return;
    while (next_stretch()) {
    }
    it.samples = at_.end;
    at_ = {};
  }

  std::optional<Stretch> next(int64_t /*wanted*/) override { return next_stretch(); }
  void rewind() override { at_ = {}; }

 private:
  void read_band() {
    const int64_t channels = first_.integer("OBSNCHAN", 1, kMostChannels);
    const double from_band = first_.real("OBSBW", 0) / static_cast<double>(channels);
    double width = first_.real("CHAN_BW", from_band);
    if (width == 0) width = from_band;
    if (width == 0) first_.refuse("its header gives neither CHAN_BW nor OBSBW");
    if (width * from_band < 0) {
      first_.refuse("OBSBW and CHAN_BW have opposite signs, so the sideband is unknown");
    }
    if (from_band != 0 && std::abs(from_band / width - 1) > 1e-3) {
      warn(
          "OBSBW is not OBSNCHAN times CHAN_BW; CHAN_BW is used, and if it or OBSNCHAN is wrong "
          "the pulse is lost");
    }
    set_band(channels, first_.real("OBSFREQ") - width * static_cast<double>(channels - 1) / 2,
             width);
    const double critical = 1 / std::abs(observation.channel_width);
    const double given = first_.real("TBIN", critical);
    observation.complex = channels > 1 || std::abs(2 * given / critical - 1) > 1e-3;
    observation.centred = observation.complex;
    set_sample_time(first_, "TBIN", 1);
  }

  void read_layout(bool plain) {
    const auto bits = static_cast<int>(first_.integer("NBITS", 1, 32, 8));
    if (bits != 2 && bits != 4 && bits != 8 && bits != 16) {
      first_.refuse(fmt::format("NBITS is {}, not 2, 4, 8 or 16", bits));
    }
    observation.coding = {bits, bits == 2 ? Encoding::kNegatedOffset : Encoding::kSigned, bits < 8};
    const int64_t polarisations = first_.integer("NPOL", 1, 4);
    if (polarisations == 3) first_.refuse("NPOL is 3, not 1, 2 or 4");
    observation.polarisations = polarisations == 1 ? 1 : 2;
    if (first_.real("NANTS", 1) > 1) {
      first_.refuse(
          fmt::format("it holds {} antennas (NANTS), not one beam", first_.text("NANTS")));
    }
    const std::string format = upper_case(first_.text("PKTFMT"));
    if (format == "SIMPLE" && !plain) return;
    observation.order = Order::kChannelTimePol;
    if (!plain && std::ranges::count(kChannelMajorFormats, format) == 0) {
      first_.refuse(fmt::format(
          "the layout of PKTFMT {} is unknown; if it is [channel][time][polarisation], give "
          "layout=plain",
          first_.text("PKTFMT")));
    }
  }

  int64_t channel_bits() const { return observation.codes() * observation.coding.bits; }
  int64_t samples_in(const Block& block) const {
    return block.bytes * 8 / (observation.channels() * channel_bits());
  }
  static int64_t packet_of(const Fields& fields) {
    return fields.integer("PKTIDX", 0, kMostSamples, 0);
  }

  std::optional<Block> whole_block(int64_t offset) const {
    std::optional<Block> block = parse_block(*bytes, offset);
    if (!block) return block;
    block->bytes = block->fields.integer("BLOCSIZE", 1, kLargestBlock);
    if (block->bytes % (observation.channels() * divide_up(channel_bits(), 8)) != 0) {
      bytes->refuse(fmt::format("BLOCSIZE {} is no whole number of samples in each of {} channels",
                                block->bytes, observation.channels()));
    }
    if (overlap >= samples_in(*block) || overlap * channel_bits() % 8 != 0) {
      bytes->refuse(fmt::format("OVERLAP {} does not suit blocks of {} samples", overlap,
                                samples_in(*block)));
    }
    if (bytes->available(block->data, block->bytes) < block->bytes) return std::nullopt;
    return block;
  }

  /// With DIRECTIO, some writers pad the data too.
  int64_t after(const Block& block) const {
    if (!block.padded() || is_card(bytes->text(block.end(), kCard))) return block.end();
    return block.data + round_up(block.bytes, kSector);
  }

  struct Steps {
    int64_t count = 0, least = 0;  ///< the least that is not zero
  };

  /// Of PKTIDX between blocks. Of a pipe only the first is known.
  Steps packet_steps(const Block& first) const {
    Steps steps;
    for (std::optional<Block> block = first; block && (bytes->size() || steps.count == 0);
         ++steps.count) {
      const int64_t offset = after(*block);
      const int64_t before = packet_of(block->fields);
      block = bytes->size() ? whole_block(offset) : parse_block(*bytes, offset);
      if (!block) break;
      const int64_t step = std::abs(packet_of(block->fields) - before);
      if (step > 0 && (steps.least == 0 || step < steps.least)) steps.least = step;
    }
    return steps;
  }

  /// PKTSIZE may be absent, or left from before channels or bits were dropped.
  void read_packet_size(const Block& block) {
    if (!first_.has("PKTIDX")) return;
    const auto hop = static_cast<double>(samples_in(block) - overlap);
    const double as_bytes = static_cast<double>(first_.integer("PKTSIZE", 0, kLargestBlock, 0)) /
                            static_cast<double>(observation.channels() * observation.codes());
    const double per_block = first_.real("PIPERBLK", 0);
    packet_samples_ = per_block >= 1 ? hop / per_block : as_bytes * 8 / observation.coding.bits;
    const Steps steps = packet_steps(block);
    counted_ = steps.least > 0;
    if (steps.count > 0 && !counted_) warn("PKTIDX does not move, so lost blocks cannot be seen");
    if (!counted_) return;
    const auto least = static_cast<double>(steps.least);
    const double blocks = packet_samples_ * least / hop;
    const bool expected = packet_samples_ == 0 || (per_block < 1 && least * as_bytes == hop);
    // Some blocks may be lost between all that remain, but hardly most of a long file.
    const bool fits =
        std::abs(blocks - std::round(blocks)) < 1e-9 && (blocks < 3.5 || steps.count < 3);
    if (fits && !expected) return;
    if (!expected)
      warn(fmt::format("PKTSIZE does not suit PKTIDX; a step of {} is taken as one block",
                       steps.least));
    packet_samples_ = hop / least;
  }

  int64_t first_sample_of(const Block& block) const {
    for (const char* key : kFixedKeys) {
      if (block.fields.real(key, 0) != first_.real(key, 0)) {
        bytes->refuse(fmt::format("{} changes from {} to {} in block {}", key, first_.text(key),
                                  block.fields.text(key), at_.blocks));
      }
    }
    if (at_.blocks == 0) return 0;
    if (!counted_) return at_.end - overlap;
    const double first = std::round(
        packet_samples_ * static_cast<double>(packet_of(block.fields) - packet_of(first_)));
    if (first < static_cast<double>(at_.end - overlap) || first > double{kMostSamples}) {
      bytes->refuse(fmt::format("PKTIDX {} of block {} does not follow from the block before",
                                block.fields.text("PKTIDX"), at_.blocks));
    }
    return static_cast<int64_t>(first);
  }

  std::optional<Stretch> next_stretch() {
    while (bytes->available(at_.offset, 1) == 1) {
      bytes->forget_before(at_.offset);
      const std::optional<Block> block = whole_block(at_.offset);
      if (!block) {
        warn(fmt::format("the file is cut short in its last block; the {} before it are used",
                         at_.blocks));
        break;
      }
      const int64_t first = first_sample_of(*block);
      const int64_t repeated = std::max<int64_t>(0, at_.end - first);
      at_ = {after(*block), first + samples_in(*block), at_.blocks + 1};
      // The recorder fills a block of which no packet arrived with zeros.
      if (block->fields.real("DROPBLK", 0) >= 1) continue;
      if (block->fields.real("DROPBLK", 0) > kNotableLoss)
        warn("some blocks lack over 1% of their packets (DROPBLK), whose zeros count as data");
      const bool by_channel = observation.order == Order::kChannelTimePol;
      const int64_t step_bits = channel_bits() * (by_channel ? 1 : observation.channels());
      return Stretch{first + repeated, samples_in(*block) - repeated,
                     block->data + repeated * step_bits / 8,
                     by_channel ? block->bytes / observation.channels() : 0};
    }
    return std::nullopt;
  }

  struct Position {
    int64_t offset = 0, end = 0, blocks = 0;
  };

  Fields first_;
  double packet_samples_ = 0;  ///< for each step of PKTIDX
  bool counted_ = false;       ///< PKTIDX gives the place of each block
  Position at_;
};

}  // namespace

constexpr FileFormat kGuppi{
    "guppi", "GUPPI raw voltages",
    [](ByteSource& source) {
      const std::string card = source.text(0, kCard);
      return is_card(card) && !card.starts_with("SIMPLE  =");
    },
    [](ByteSource& source) {
      Block block = first_block(source);
      block.fields.set("header_bytes", std::to_string(block.data));
      return block.fields;
    },
    [](const std::shared_ptr<ByteSource>& source, bool plain) -> std::unique_ptr<SampleFile> {
      return std::make_unique<GuppiFile>(source, plain);
    }};

}  // namespace feedhorn::pulsar
