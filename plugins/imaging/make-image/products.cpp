#include "products.hpp"

#include <algorithm>

#include "imaging/kernels/kernels.hpp"
#include "verifier.hpp"

namespace feedhorn::imaging {
namespace {

/// The weighted sum of the bins' PSFs round the centre, fitted.
Beam fit_to_psf(const Context& context, const Setup& setup, const FieldImages& main,
                const std::vector<double>& bin_weights) {
  const int64_t size = setup.grid.width;
  const int64_t reach = std::min<int64_t>(128, size - 1 - size / 2);
  const int64_t side = 2 * reach + 1;
  const int64_t corner = size / 2 - reach;
  const int64_t first = std::max(corner, main.own.y);
  const int64_t rows = std::min(corner + side, main.own.y + main.own.height) - first;
  std::vector<double> middle(side * side);
  std::vector<double> band(std::max<int64_t>(rows, 0) * size);
  for (size_t bin = 0; bin < bin_weights.size() && rows > 0; ++bin) {
    if (bin_weights[bin] == 0) continue;
    read_pixels(context, main.psf[bin], (first - main.own.y) * size, rows * size, band.data());
    for (int64_t at = 0; at < rows * side; ++at)
      middle[(first - corner) * side + at] +=
          bin_weights[bin] * band[at / side * size + corner + at % side];
  }
  Ranks(context.host).comm.all_reduce(middle);
  if (!std::isfinite(middle[reach * side + reach])) {
    throw BadInput(
        "the sums overflow single precision; scale the weights down, or ask for an epsilon below "
        "1e-6");
  }
  if (setup.beam) return *setup.beam;
  if (const std::optional<Beam> beam = fit_beam(middle, side, reach, reach)) return *beam;
  context.host.warn(
      "no ellipse fits the main lobe of the PSF; the beam is set from the longest baseline");
  const double width =
      std::clamp(1 / (setup.longest_baseline() * setup.grid.pixel), 1.0, static_cast<double>(size));
  return {width, width, 0};
}

Tensor component_table(const Device& device, const Setup& setup,
                       const Deconvolution& deconvolution) {
  std::vector<Source> sources;
  for (int64_t i = 0; i < deconvolution.model().size(); ++i) {
    const Component component = deconvolution.model()[i];
    Source& source = sources.emplace_back(source_of(setup.grid, component.x, component.y));
    source.major = source.minor = component.sigma / kSigmasInWidth * setup.grid.pixel;
    source.spectrum = deconvolution.fit().spectrum(component.fluxes);
  }
  const SourceTable table(sources);
  return device.tensor_of(table.cells.data(), {table.rows, table.columns});
}

}  // namespace

void normalise(const Context& context, const BinSums& sums, std::vector<FieldImages>& fields) {
  const std::vector<double> factors = sums.factors();
  for (FieldImages& field : fields) {
    for (const Layers* layers : {&field.dirty, &field.psf, &field.residual}) {
      for (size_t bin = 0; bin < layers->size(); ++bin)
        scale(context, (*layers)[bin], factors[bin]);
    }
  }
}

Packet make_products(const Context& context, const Setup& setup, const BinSums& sums,
                     const std::vector<FieldImages>& fields, const Deconvolution* deconvolution,
                     const Part& part) {
  const FieldImages& field = fields[part.field];
  std::vector<double> bin_weights = sums.fractions();
  for (size_t bin = 0; part.bin && bin < bin_weights.size(); ++bin)
    bin_weights[bin] = bin == *part.bin ? 1 : 0;
  const auto combined = [&](const Layers& layers) {
    if (part.bin || layers.size() == 1) return layers[part.bin.value_or(0)];
    Tensor sum = context.device.zeros(layers[0].type(), layers[0].shape());
    for (size_t bin = 0; bin < layers.size(); ++bin)
      add_multiple(context, sum, layers[bin], bin_weights[bin]);
    return sum;
  };
  const double weight = part.bin ? sums.weights[*part.bin] : sums.total_weight;
  // An empty bin borrows the beam of all bins.
  const Beam beam =
      fit_to_psf(context, setup, fields[0], weight > 0 ? bin_weights : sums.fractions());

  Packet packet;
  packet.meta = Value::map({{"first_row", field.own.y - field.window.y},
                            {"sum_of_weights", weight},
                            {"beam", Value::map({{"major", beam.major * setup.grid.pixel},
                                                 {"minor", beam.minor * setup.grid.pixel},
                                                 {"angle", beam.angle}})}});
  packet.set("dirty", combined(field.dirty));
  if (part.field == 0) packet.set("psf", combined(field.psf));
  if (deconvolution == nullptr) return packet;

  const auto rendered = [&](const std::optional<Beam>& convolved_with) {
    return upload_image(context.device,
                        deconvolution->model().render(field.own, bin_weights, convolved_with,
                                                      context.host.threads()),
                        field.own.width, setup.grid.bits);
  };
  packet.set("residual", combined(field.residual))
      .set("model", rendered({}))
      .set("image", rendered(beam));
  add_multiple(context, packet["image"], packet["residual"], 1);
  if (part.field == 0 && !part.bin)
    packet.set("components", component_table(context.device, setup, *deconvolution));
  return packet;
}

}  // namespace feedhorn::imaging
