#include "memory_stages.hpp"

#include "catalogue.hpp"
#include "failure.hpp"
#include "feedhorn/device.hpp"
#include "feedhorn/kinds.hpp"
#include "feedhorn/stage.hpp"
#include "given_visibilities.hpp"
#include "host_memory.hpp"

namespace feedhorn::library {
namespace {

/// A plugin is created from its parameters alone, and those cannot hold a pointer.
thread_local Streams* current_streams = nullptr;

Value read_map(const std::string& text, const std::string& what) {
  try {
    const core::Json json = core::parse_json(text);
    if (!json.is_object()) throw core::Failure("expected a JSON object");
    return Value::copy_of(core::AbiValue(json).get());
  } catch (const core::Failure& failure) {
    throw BadInput(failure.within(what).what());
  }
}

std::string write_map(const Value& map) {
  return core::to_text(core::to_json(ValueView(map).get()));
}

Parameter stream_parameter() { return Parameter::text("stream", "The id of the emitting stage"); }

class FromMemory : public Stage {
 public:
  static Description describe() {
    return {.name = kFromMemory,
            .summary = "Emits the calling program's arrays",
            .device = "any",
            .output = "any",
            .parameters = {stream_parameter()}};
  }

  FromMemory(Host host, const Value& parameters)
      : host_(host),
        device_(host.service<Device>()),
        stream_(current_streams->given.at(parameters["stream"].text())) {}

  StagePlan configure(const std::vector<Value>& /*inputs*/) override {
    header_ = read_map(stream_.header, "its header");
    if (header_["kind"].type() != FH_TEXT) throw BadInput("its header needs a \"kind\"");
    if (gives_visibilities())
      detail::blame_on("its header", [&] { check_visibility_header(header_); });
    if (header_["kind"] == "filterbank" || header_["kind"] == "voltages") check_time_order();
    return {.header = header_, .repeatable = true};
  }

  Next finish(const Outlet& outlet) override {
    if (next_ == stream_.packets.size()) return Next::kDone;
    const Packet given = in_host_memory(next_++);
    Packet packet;
    packet.meta = given.meta;
    for (const auto& [name, tensor] : given.tensors())
      packet.set(name,
                 {device_.upload(tensor.raw(), tensor.bytes()), tensor.type(), tensor.shape()});
    outlet.emit(packet);
    return Next::kMore;
  }

  void rewind() override { next_ = 0; }

 private:
  bool gives_visibilities() const { return header_["kind"].text() == kind::kVisibilities; }

  /// Later stages take a jump for lost data, and do not expect one backwards.
  void check_time_order() const {
    int64_t end = INT64_MIN;
    for (size_t index = 0; index < stream_.packets.size(); ++index) {
      const Value meta = in_host_memory(index).meta;
      detail::blame_on("packet " + std::to_string(index), [&] {
        const int64_t first = meta["first_sample"].integer();
        if (first < end || __builtin_add_overflow(first, meta["samples"].integer(), &end))
          throw BadInput("'first_sample' must not lie before the end of the packet before");
      });
    }
  }

  Packet in_host_memory(size_t index) const {
    const std::string name = "packet " + std::to_string(index);
    Packet packet;
    packet.meta = read_map(stream_.packets[index].meta, "the meta of " + name);
    for (const StoredArray& array : stream_.packets[index].arrays)
      packet.set(array.get().name, host_view(array.get()));
    if (gives_visibilities())
      detail::blame_on(name, [&] { packet = with_bad_samples_flagged(host_, packet, header_); });
    return packet;
  }

  Host host_;
  Device device_;
  const StoredStream& stream_;
  Value header_;
  size_t next_ = 0;
};

class ToMemory : public Stage {
 public:
  static Description describe() {
    return {.name = kToMemory,
            .summary = "Keeps arrays for the calling program",
            .inputs = {"any"},
            .parameters = {stream_parameter()}};
  }

  ToMemory(Host /*host*/, const Value& parameters)
      : stream_(current_streams->kept.at(parameters["stream"].text())) {}

  StagePlan configure(const std::vector<Value>& inputs) override {
    stream_.header = write_map(inputs[0]);
    return {};
  }

  /// Copies, so that the devices and their memory can go when the run ends.
  void process(int /*input*/, const Packet& packet, const Outlet& /*outlet*/) override {
    StoredStream::Packet& kept = stream_.packets.emplace_back();
    kept.meta = write_map(packet.meta);
    for (const auto& [name, tensor] : packet.tensors()) {
      const fh_tensor view = tensor.view(name.c_str());
      kept.arrays
          .emplace_back(fh_array{sizeof(fh_array), view.type_code, view.type_bits, view.name,
                                 tensor.raw(), view.rank, view.shape})
          .copy_data();
    }
  }

 private:
  StoredStream& stream_;
};

}  // namespace

StoredArray::StoredArray(const fh_array& array) : bytes_(array.type_bits / 8U), array_(array) {
  if (array.size < offsetof(fh_array, shape) + sizeof(void*) || array.name == nullptr)
    throw core::Failure("an array lacks its size member or its name");
  name_ = array.name;
  const auto require = [&](bool condition, const char* what) {
    if (!condition) throw core::Failure("the array '" + name_ + "' " + what);
  };
  require(array.type_bits > 0 && array.type_bits % 8 == 0, "has no type of whole bytes");
  require(array.rank == 0 || (array.rank > 0 && array.shape != nullptr), "has no shape");
  shape_.assign(array.shape, array.shape + array.rank);
  for (const int64_t length : shape_) {
    require(length >= 0 && !__builtin_mul_overflow(bytes_, length, &bytes_),
            "has an impossible shape");
  }
  require(array.data != nullptr || bytes_ == 0, "has no data");
  array_.name = name_.c_str();
  array_.shape = shape_.data();
}

void StoredArray::copy_data() {
  const auto* first = static_cast<const std::byte*>(array_.data);
  data_.assign(first, first + bytes_);
  array_.data = data_.data();
}

void add_memory_stages(core::Catalogue& catalogue, Streams& streams) {
  catalogue.add_built_in(*detail::entry_point<FromMemory, Stage>());
  catalogue.add_built_in(*detail::entry_point<ToMemory, Stage>());
  current_streams = &streams;
}

}  // namespace feedhorn::library
