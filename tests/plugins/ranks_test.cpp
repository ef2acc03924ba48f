// One conformance suite for each collective service, over all its backends. They run here on one
// rank, and again under mpirun.
#include "common/ranks.hpp"

#include <array>
#include <numeric>

#include "feedhorn/fft.hpp"
#include "feedhorn/gridder.hpp"
#include "feedhorn/reduce.hpp"
#include "feedhorn/units.hpp"
#include "machine.hpp"
#include "support/on_each_device.hpp"
#include "support/solved_case.hpp"

namespace feedhorn::test {
namespace {

class Collectives : public OnEachDevice {
 protected:
  static bool launched() { return core::launcher_rank() >= 0; }
  static bool on_gpu() { return GetParam() == std::string("cuda"); }

  static std::vector<Value> reduce_backends() {
    std::vector<Value> backends = {
        "mpi-ireduce", "shm-ring", Value::map({{"plugin", "shm-ring"}, {"chunk", "4KiB"}}),
        Value::map({{"plugin", "shm-ring"}, {"chunk", "4KiB"}, {"ranks_per_node", 2}}),
        Value::map({{"plugin", "shm-ring"}, {"ranks_per_node", 1}})};
    if (on_gpu()) backends.emplace_back("nccl");
    return backends;
  }

  static std::vector<std::string> fft_backends() {
    if (on_gpu()) return {"cufft"};
    return launched() ? std::vector<std::string>{"fftw", "fftw-mpi"}
                      : std::vector<std::string>{"fftw"};
  }

  template <class Real>
  void expect_right_sums(int64_t count) {
    const Ranks ranks(host());
    const auto reduce = host().service<Reduce>();
    constexpr int kBits = 8 * sizeof(Real);
    std::vector<Real> own(count);
    std::vector<Real> right(count);
    // Exact in either precision, and lost if double were summed as float.
    const double offset = kBits == 64 ? 0x1p-40 : 0;
    for (int64_t i = 0; i < count; ++i) {
      own[i] = static_cast<Real>(static_cast<double>(i % 97 * (ranks.rank + 1)) + offset);
      right[i] = static_cast<Real>(
          static_cast<double>(i % 97 * ranks.count * (ranks.count + 1)) / 2 + offset * ranks.count);
    }
    // Uneven parts, the first rank's empty.
    Counts parts(ranks.count);
    const auto cut = [&](int64_t rank) {
      return ranks.count == 1 ? rank * count
                              : count * rank * (rank - 1) / (ranks.count * (ranks.count - 1));
    };
    for (int rank = 0; rank < ranks.count; ++rank) parts[rank] = cut(rank + 1) - cut(rank);
    const int root = ranks.count - 1;

    // All three are under way at once, and are awaited out of order.
    const std::array arrays{device().array_of(own), device().array_of(own), device().array_of(own)};
    const std::array requests{reduce.start_to_root(arrays[0].data(), kBits, count, root),
                              reduce.start_to_all(arrays[1].data(), kBits, count),
                              reduce.start_scatter(arrays[2].data(), kBits, parts)};
    const std::array results{Share{0, ranks.rank == root ? count : 0}, Share{0, count},
                             Share{cut(ranks.rank), cut(ranks.rank + 1) - cut(ranks.rank)}};
    for (const size_t i : {1, 2, 0}) {
      reduce.wait(requests.at(i));
      const Share mine = results.at(i);
      EXPECT_TRUE(device().download(arrays.at(i).data() + mine.first, mine.count) ==
                  std::vector(right.begin() + mine.first, right.begin() + mine.end()))
          << "kind " << i << ", " << count << " values of " << kBits << " bits";
    }
  }

  /// A plane wave must become one spike, and return.
  template <class Real>
  void expect_right_transform(int64_t rows, int64_t columns) {
    const Ranks ranks(host());
    const auto fft = host().service<DistributedFft>();
    const DistributedFft::Plan plan = fft.plan(8 * sizeof(Real), rows, columns);
    int64_t next = 0;
    for (const Share slab :
         ranks.all_gather(std::vector{Share{plan.slab.first_row, plan.slab.rows}})) {
      EXPECT_TRUE(slab.count == 0 || slab.first == next);
      next += slab.count;
    }
    EXPECT_EQ(next, rows);
    const auto size = static_cast<double>(rows * columns);
    std::vector<std::complex<Real>> wave;
    std::vector<Complex> spike;
    for (int64_t row = plan.slab.first_row; row < plan.slab.first_row + plan.slab.rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const double turns =
            static_cast<double>(row * (rows - 1) * columns + column * 2 * rows) / size;
        wave.emplace_back(std::polar(1.0, units::kTurn * turns));
        spike.emplace_back(row == rows - 1 && column == 2 ? size : 0);
      }
    }
    auto* data = static_cast<std::complex<Real>*>(plan.slab.data);
    const double tolerance = (sizeof(Real) == 4 ? 2e-6 : 1e-12) * size;
    device().copy(data, wave.data(), wave.size() * sizeof(wave[0]), FH_COPY_TO_DEVICE);
    for (const int32_t kind : {FH_FFT_FORWARD, FH_FFT_BACKWARD}) {
      fft.execute(plan, kind);
      const std::vector<Complex> found =
          converted<Complex>(device().download(data, std::ssize(wave)));
      for (size_t i = 0; i < found.size(); ++i) {
        EXPECT_LE(
            std::abs(found[i] - (kind == FH_FFT_FORWARD ? spike[i] : size * Complex(wave[i]))),
            tolerance);
      }
    }
  }
};
FEEDHORN_ON_EACH_DEVICE(Collectives);

TEST_P(Collectives, Comm) {
  const Ranks ranks(host());
  EXPECT_EQ(ranks.rank, std::max(0, core::launcher_rank()));
  EXPECT_EQ(ranks.reduced(ranks.rank + 1, FH_SUM), ranks.count * (ranks.count + 1) / 2);
  EXPECT_EQ(ranks.reduced(ranks.rank, FH_MIN), 0);
  EXPECT_EQ(ranks.reduced(ranks.rank, FH_MAX), ranks.count - 1);
  int value = ranks.rank;
  ranks.comm.broadcast(&value, sizeof(value), ranks.count - 1);
  EXPECT_EQ(value, ranks.count - 1);
  EXPECT_THROW(ranks.comm.broadcast(&value, sizeof(value), ranks.count), Error);
  EXPECT_EQ(ranks.comm.split(ranks.rank % 2).info().rank, ranks.rank / 2);
  EXPECT_EQ(ranks.comm.split(FH_COLOUR_OF_NODE).info().ranks, ranks.comm.info().node_ranks);

  // Each rank sends rank r exactly r values.
  Counts sent(ranks.count);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<int> outgoing;
  std::vector<int> right;
  for (int peer = 0; peer < ranks.count; ++peer) {
    outgoing.insert(outgoing.end(), peer, 100 * ranks.rank + peer);
    right.insert(right.end(), ranks.rank, 100 * peer + ranks.rank);
  }
  EXPECT_EQ(ranks.exchange(outgoing, sent, ranks.incoming(sent)), right);
}

TEST_P(Collectives, Reduce) {
  if (!launched()) GTEST_SKIP() << "runs under mpirun";
  for (const Value& backend : reduce_backends()) {
    SCOPED_TRACE(core::json_text(ValueView(backend).get()));
    start(Value::map({{"reduce", backend}}));
    for (const int64_t count : {0, 1, 33, 40'003}) {
      expect_right_sums<float>(count);
      expect_right_sums<double>(count);
    }
  }
}

TEST_P(Collectives, DistributedFft) {
  for (const std::string& backend : fft_backends()) {
    SCOPED_TRACE(backend);
    start(Value::map({{"fft", backend}}));
    for (const auto& [rows, columns] : {std::pair(4, 3), {14, 9}, {64, 48}}) {
      expect_right_transform<float>(rows, columns);
      expect_right_transform<double>(rows, columns);
    }
  }
}

TEST_P(Collectives, GriddersUnderEveryStrategy) {
  // 27 rows leave some of five ranks without any, and the second case takes many batches.
  const std::array cases{Solved({.width = 40, .height = 27, .rows = 90}),
                         Solved({.rows = 60, .w_reach = 4000})};
  const auto expect_right = [&](const char* gridder, const char* strategy, const std::string& fft,
                                const Value& reduce) {
    for (const double epsilon : {1e-4, 1e-6, 1e-9}) {
      const Value choice =
          Value::map({{"plugin", gridder}, {"strategy", strategy}, {"epsilon", epsilon}});
      const Value use = Value::map({{"gridder", choice}, {"fft", fft}, {"reduce", reduce}});
      SCOPED_TRACE(core::json_text(ValueView(use).get()));
      const Host host = start(use, {}, 1);
      for (const Solved& solved : cases) solved.expect_within(host, epsilon);
    }
  };
  const Value plain = launched() ? "mpi-ireduce" : "auto";
  expect_right("direct", "auto", "auto", plain);
  expect_right("wstack", "rows", "auto", "auto");
  expect_right("wstack", "planes", "auto", plain);
  for (const std::string& fft : fft_backends())
    expect_right("wstack", "slab-reduce", fft, launched() ? "shm-ring" : "auto");
  if (launched() && on_gpu()) expect_right("wstack", "slab-reduce", "cufft", "nccl");
}

}  // namespace
}  // namespace feedhorn::test
