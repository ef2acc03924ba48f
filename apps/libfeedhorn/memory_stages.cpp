#include "memory_stages.hpp"

#include "catalogue.hpp"
#include "failure.hpp"
#include "feedhorn/device.hpp"
#include "feedhorn/stage.hpp"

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
      : device_(host.service<Device>()),
        stream_(current_streams->given.at(parameters["stream"].text())) {}

  StagePlan configure(const std::vector<Value>& /*inputs*/) override {
    const Value header = read_map(stream_.header, "its header");
    if (header["kind"].type() != FH_TEXT) throw BadInput("its header needs a \"kind\"");
    return {.header = header, .repeatable = true};
  }

  Next finish(const Outlet& outlet) override {
    if (next_ == stream_.packets.size()) return Next::kDone;
    const StoredStream::Packet& given = stream_.packets[next_++];
    Packet packet;
    packet.meta = read_map(given.meta, "a packet's meta");
    for (const StoredArray& stored : given.arrays) {
      const fh_array& array = stored.get();
      packet.set(array.name, {device_.upload(array.data, stored.bytes()),
                              DataType{array.type_code, array.type_bits},
                              Shape(array.shape, array.shape + array.rank)});
    }
    outlet.emit(packet);
    return Next::kMore;
  }

  void rewind() override { next_ = 0; }

 private:
  Device device_;
  const StoredStream& stream_;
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
