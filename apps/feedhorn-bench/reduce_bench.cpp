// Times the reduce service, and sets the time beside that of the bytes that any sum must move.
#include <cmath>

#include "bandwidth.hpp"
#include "cases.hpp"
#include "feedhorn/reduce.hpp"
#include "timing.hpp"

namespace feedhorn::bench {
namespace {

/// Sums `count` floats in device memory, and gives the times and the largest error.
Value time_reduction(Host host, int32_t kind, int64_t count, int repeats) {
  const Ranks ranks(host);
  const auto device = host.service<Device>();
  const auto reduce = host.service<Reduce>();
  // Small whole numbers, so that any order of summing is exact.
  const auto value = [](int64_t index) { return static_cast<float>(index % 1021); };
  std::vector<float> own(count);
  for (int64_t i = 0; i < count; ++i) own[i] = value(i) + static_cast<float>(ranks.rank);
  Counts parts(ranks.count);
  for (int rank = 0; rank < ranks.count; ++rank)
    parts[rank] = Share::of(count, rank, ranks.count).count;

  const Array<float> data = device.array<float>(count);
  std::vector<double> times;
  for (int run = 0; run <= repeats; ++run) {
    device.copy(data.data(), own.data(), data.bytes(), FH_COPY_TO_DEVICE);
    device.synchronize();
    times.push_back(seconds_on(ranks, [&] {
      reduce.wait(kind == FH_REDUCE_TO_ROOT  ? reduce.start_to_root(data.data(), 32, count, 0)
                  : kind == FH_REDUCE_TO_ALL ? reduce.start_to_all(data.data(), 32, count)
                                             : reduce.start_scatter(data.data(), 32, parts));
      device.synchronize();
    }));
  }
  const Share mine = kind == FH_REDUCE_SCATTER
                         ? ranks.share(count)
                         : Share{0, kind == FH_REDUCE_TO_ALL || ranks.rank == 0 ? count : 0};
  const std::vector<float> sums = device.download(data.data() + mine.first, mine.count);
  double error = 0;
  for (int64_t i = 0; i < mine.count; ++i) {
    const double wrong =
        std::abs(sums[i] - ranks.count * (value(mine.first + i) + (ranks.count - 1) / 2.0));
    error = std::isnan(wrong) ? HUGE_VAL : std::max(error, wrong);
  }
  return summary_of(times).set("error", ranks.reduced(error, FH_MAX));
}

}  // namespace

Value run_reduce(Host host, const Options& options) {
  const int64_t count = 64'000'000 / (options.shrink * options.shrink);
  const int ranks = Ranks(host).count;
  const double bandwidth = measure_bandwidth(host, 4 * count * ranks);
  Value result = Value::map({{"bytes", 4 * count}, {"bandwidth", bandwidth}});
  for (const auto& [name, kind] : {std::pair("to_root", FH_REDUCE_TO_ROOT),
                                   {"to_all", FH_REDUCE_TO_ALL},
                                   {"scatter", FH_REDUCE_SCATTER}}) {
    Value timing = time_reduction(host, kind, count, options.repeats);
    // Every rank's array is read, and every copy of the sum is written.
    const int arrays = ranks + (kind == FH_REDUCE_TO_ALL ? ranks : 1);
    const double floor = static_cast<double>(4 * count * arrays) / bandwidth;
    result.set(name, timing.set("share_of_bandwidth", floor / timing["seconds"].real()));
  }
  return result;
}

}  // namespace feedhorn::bench
