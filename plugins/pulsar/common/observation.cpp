#include "pulsar/common/observation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "pulsar/common/voltages.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr std::array kOrderNames{"time,channel,polarisation", "channel,time,polarisation",
                                 "channel,polarisation,time"};

template <class Names>
size_t position_in(const Names& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw Error("a stream's header has the unknown value " + name);
  return found - names.begin();
}

std::string text_or_none(const Value& value) { return value.is_null() ? "" : value.text(); }
bool is_set(const Value& value) { return !value.is_null() && value.boolean(); }

const float* floats_or_none(const Packet& packet, const char* name, int64_t count) {
  for (const auto& [key, tensor] : packet.tensors()) {
    if (key != name) continue;
    if (tensor.count() != count) throw Error(fmt::format("a packet has too few or many {}", name));
    return tensor.data<float>();
  }
  return nullptr;
}

}  // namespace

Encoding encoding_named(const std::string& name) {
  return static_cast<Encoding>(position_in(kEncodingNames, name));
}

Observation Observation::of(const Value& header) {
  Observation it;
  it.kind = header["kind"].text();
  it.origin = text_or_none(header["origin"]);
  it.source = text_or_none(header["source"]);
  it.telescope = text_or_none(header["telescope"]);
  it.receiver = text_or_none(header["receiver"]);
  it.backend = text_or_none(header["backend"]);
  if (header.has("ra")) it.ra = header["ra"].real();
  if (header.has("dec")) it.dec = header["dec"].real();
  it.circular_feeds = is_set(header["circular_feeds"]);
  it.cards = header["cards"];
  it.start = {header["start_day"].integer(), header["start_seconds"].real()};
  it.barycentric = is_set(header["barycentric"]);
  it.sample_time = header["sample_time"].real();
  if (header.has("samples")) it.samples = header["samples"].integer();
  for (const Value& frequency : header["frequencies"].items()) {
    it.frequencies.push_back(frequency.real());
  }
  it.channel_width = header["channel_width"].real();
  it.share = {header["first_channel"].integer(), header["channels"].integer()};
  if (header.has("dm")) it.dm = header["dm"].real();
  it.polarisations = static_cast<int>(header["polarisations"].integer());
  it.coding = {static_cast<int>(header["bits"].integer()),
               encoding_named(header["encoding"].text()), is_set(header["high_bits_first"])};
  if (it.is_voltages()) {
    it.order = static_cast<Order>(position_in(kOrderNames, header["order"].text()));
    it.complex = header["complex"].boolean();
    it.centred = header["centred"].boolean();
  } else {
    it.products = header["products"].text();
  }
  return it;
}

Value Observation::header() const {
  Value header = Value::map();
  header.set("kind", kind).set("origin", origin).set("source", source);
  header.set("telescope", telescope).set("receiver", receiver).set("backend", backend);
  header.set("ra", ra).set("dec", dec).set("circular_feeds", circular_feeds);
  header.set("start_day", start.day).set("start_seconds", start.seconds);
  header.set("barycentric", barycentric).set("sample_time", sample_time);
  if (!cards.is_null()) header.set("cards", cards);
  if (samples) header.set("samples", *samples);
  header.set("frequencies", frequencies).set("channel_width", channel_width);
  header.set("first_channel", share.first).set("channels", share.count);
  if (dm) header.set("dm", *dm);
  header.set("polarisations", polarisations).set("bits", coding.bits);
  header.set("encoding", kEncodingNames.at(static_cast<size_t>(coding.encoding)));
  header.set("high_bits_first", coding.high_bits_first);
  if (!is_voltages()) return header.set("products", products);
  header.set("order", kOrderNames.at(static_cast<size_t>(order)));
  return header.set("complex", complex).set("centred", centred);
}

Observation input_of(const Value& header, const std::vector<std::string>& kinds) {
  const std::string given = text_or_none(header["kind"]);
  if (std::ranges::count(kinds, given) == 0) {
    std::string wanted;
    for (const std::string& name : kinds) wanted += (wanted.empty() ? "" : " or ") + name;
    throw BadInput(fmt::format("it reads {}, but its input is {}", wanted, given));
  }
  return Observation::of(header);
}

Voltages Voltages::of(const Observation& stream, const Packet& packet) {
  const Tensor& data = packet["data"];
  Voltages it{.data = static_cast<const uint8_t*>(data.raw()),
              .first_sample = packet.meta["first_sample"].integer(),
              .samples = packet.meta["samples"].integer(),
              .channels = stream.share.count,
              .polarisations = stream.polarisations,
              .parts = stream.complex ? 2 : 1,
              .coding = stream.coding};
  const auto stored = static_cast<int64_t>(data.bytes()) * 8 / it.coding.bits;
  if (stored < it.samples * it.channels * stream.codes()) {
    throw Error("a packet of voltages is smaller than its header gives");
  }
  const bool by_time = stream.order == Order::kTimeChannelPol;
  const bool planar = stream.order == Order::kChannelPolTime;
  it.channel_step = by_time ? stream.codes() : stored / std::max<int64_t>(it.channels, 1);
  it.polarisation_step = planar ? it.channel_step / it.polarisations : it.parts;
  it.time_step = planar ? it.parts : stream.codes() * (by_time ? it.channels : 1);
  return it;
}

Spectra Spectra::of(const Observation& stream, const Packet& packet) {
  Spectra it{.data = static_cast<const uint8_t*>(packet["data"].raw()),
             .first_sample = packet.meta["first_sample"].integer(),
             .samples = packet.meta["samples"].integer(),
             .channels = stream.share.count,
             .polarisations = stream.polarisations,
             .intensity_terms = stream.intensity_terms(),
             .coding = stream.coding};
  if (static_cast<int64_t>(packet["data"].bytes()) != it.samples * it.row_bytes()) {
    throw Error("a packet of spectra does not have the size that its header gives");
  }
  it.scales = floats_or_none(packet, "scales", it.columns());
  if (it.scales != nullptr) it.offsets = packet["offsets"].data<float>();
  it.weights = floats_or_none(packet, "weights", it.channels);
  return it;
}

}  // namespace feedhorn::pulsar
