#include <complex>

#include "feedhorn/device.hpp"
#include "feedhorn/kinds.hpp"
#include "feedhorn/stage.hpp"

using namespace feedhorn;

class Plugin : public Stage {
 public:
  static Description describe() {
    return {.name = "template-name",
            .summary = "Multiplies visibilities by a gain",
            .inputs = {kind::kVisibilities},
            .output = kind::kVisibilities,
            .parameters = {Parameter::real("gain", "The factor").by_default(1.0)}};
  }

  Plugin(Host host, const Value& parameters)
      : device_(host.service<Device>()), gain_(parameters["gain"].real()) {}

  // The dry run. Say `repeatable` only if the same input gives the same output again.
  StagePlan configure(const std::vector<Value>& inputs) override {
    return {.header = inputs[0], .repeatable = true};
  }

  void process(int /*input*/, const Packet& packet, const Outlet& outlet) override {
    const Visibilities data = Visibilities::of(packet);
    const Tensor values =
        data.bits() == 32 ? scaled<float>(data.values) : scaled<double>(data.values);
    outlet.emit(Packet(packet).set("values", values));
  }

 private:
  // Other stages may share the input, so the result needs a tensor of its own.
  template <class Real>
  Tensor scaled(const Tensor& values) const {
    Tensor result = device_.tensor(values.type(), values.shape());
    const auto* from = values.data<std::complex<Real>>();
    auto* to = result.data<std::complex<Real>>();
    for (int64_t i = 0, n = values.count(); i < n; ++i) to[i] = from[i] * static_cast<Real>(gain_);
    return result;
  }

  Device device_;
  double gain_;
};

FEEDHORN_PLUGIN(Plugin, Stage)
