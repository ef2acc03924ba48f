
#include <numeric>

#include "support/on_each_device.hpp"

namespace feedhorn::test {
namespace {

class Devices : public OnEachDevice {};
FEEDHORN_ON_EACH_DEVICE(Devices);

TEST_P(Devices, CopiesOfAnySizeComeBackUnchanged) {
  for (const int64_t count : {0, 1, 1000, 5'000'003}) {
    std::vector<uint32_t> values(count);
    std::iota(values.begin(), values.end(), 7);
    const Array<uint32_t> first = device().array_of(values);
    const Array<uint32_t> second = device().array<uint32_t>(count);
    device().copy(second.data(), first.data(), first.bytes(), FH_COPY_ON_DEVICE);
    device().zero(first.data(), first.bytes());
    EXPECT_TRUE(device().download(second.data(), count) == values);
    EXPECT_TRUE(device().download(first.data(), count) == std::vector<uint32_t>(count));
    device().copy(first.data(), values.data(), first.bytes(), FH_COPY_TO_DEVICE);
    EXPECT_TRUE(device().download(first.data(), count) == values);
  }
}

TEST_P(Devices, AnUploadWaitsForQueuedWorkOnTheBlockThatItReuses) {
  const std::vector<uint8_t> ones(64 << 20, 1);
  void* block = nullptr;
  {
    const Buffer earlier = device().allocate(ones.size());
    block = earlier->data;
    for (int i = 0; i < 20; ++i) device().zero(block, ones.size());
  }
  const Array<uint8_t> later = device().array_of(ones);
  EXPECT_EQ(later.data(), block);
  EXPECT_TRUE(device().download(later.data(), later.size()) == ones);
}

TEST_P(Devices, MemoryIsCountedUntilTheLastReferenceGoes) {
  Tensor shared;
  {
    const Tensor tensor = device().tensor(DataType::of<float>(), {256, 1024});
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.raw()) % 64, 0);
    shared = Tensor::share(tensor.view("x"));
  }
  EXPECT_EQ(device().info().used, 1 << 20);
  EXPECT_THROW(shared.data<double>(), Error);
  shared = {};
  EXPECT_EQ(device().info().used, 0);
  EXPECT_EQ(device().info().peak, 1 << 20);
}

TEST_P(Devices, PinnedMemoryIsHostMemory) {
  const Buffer pinned = device().allocate(8 << 20, FH_MEMORY_PINNED);
  EXPECT_EQ(pinned->device_type, FH_DEVICE_CPU);
  std::fill_n(static_cast<uint8_t*>(pinned->data), pinned->bytes, 9);
  const Buffer copy = device().upload(pinned->data, pinned->bytes);
  EXPECT_EQ(device().download(static_cast<uint8_t*>(copy->data) + copy->bytes - 1, 1)[0], 9);
}

TEST_P(Devices, AnImpossibleAllocationIsAnErrorAndTheDeviceGoesOn) {
  EXPECT_THROW(device().allocate(uint64_t{1} << 55), Error);
  EXPECT_EQ(device().download(device().zeroed_array<int>(1).data(), 1)[0], 0);
}

}  // namespace
}  // namespace feedhorn::test
