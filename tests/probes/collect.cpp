#include <fstream>
#include <utility>

#include "feedhorn/comm.hpp"
#include "feedhorn/device.hpp"
#include "feedhorn/stage.hpp"

namespace feedhorn {
namespace {

/// It runs on the device of the run, so the host must move its input there.
class Collect : public Stage {
 public:
  static Description describe() {
    return {.name = "collect",
            .summary = "Records the numbers on two inputs, and passes on those of its last pass",
            .device = "any",
            .inputs = {"numbers", "numbers"},
            .output = "numbers",
            .parameters = {
                Parameter::integer("replays", "How often to ask for the input again").by_default(0),
                Parameter::integer("failing_rank", "Throws at its first packet").by_default(-1),
                Parameter::path("path", "A file to write at the first packet").optional(),
                Parameter::choice("ending", {"done", "throw", "unconverged"}, "How to finish")
                    .by_default("done")}};
  }

  Collect(Host host, Value parameters)
      : host_(host),
        parameters_(std::move(parameters)),
        replays_left_(parameters_["replays"].integer()) {}

  StagePlan configure(const std::vector<Value>& /*inputs*/) override {
    if (parameters_.has("path")) temporary_ = host_.output(parameters_["path"].text());
    return {.replay = replays_left_ > 0, .repeatable = true};
  }

  void process(int input, const Packet& packet, const Outlet& outlet) override {
    const int64_t number =
        host_.service<Device>().download(packet["numbers"].data<int64_t>(), 1)[0];
    seen_.push_back(Value::list({input, number}));
    if (!temporary_.empty()) std::ofstream(temporary_) << "new";
    if (rank() == parameters_["failing_rank"].integer()) throw BadInput("one rank is unhappy");
    if (replays_left_ == 0 && input == 0) outlet.emit(packet);
  }

  void keep_step(int input, const Outlet& /*outlet*/) override {
    seen_.push_back(Value::list({input, "empty"}));
  }

  Next finish(const Outlet& /*outlet*/) override {
    if (replays_left_ > 0) {
      --replays_left_;
      return Next::kReplay;
    }
    host_.record("seen", seen_);
    if (parameters_["ending"].text() == "throw") throw std::logic_error("broken on purpose");
    if (parameters_["ending"].text() == "unconverged") host_.mark_unconverged("no convergence");
    return Next::kDone;
  }

 private:
  int rank() const { return host_.service<Comm>().info().rank; }

  Host host_;
  Value parameters_;
  int64_t replays_left_;
  std::string temporary_;
  Value seen_;
};

}  // namespace
}  // namespace feedhorn

FEEDHORN_PLUGIN(feedhorn::Collect, feedhorn::Stage)
