// Visibilities of one Stokes parameter that are in memory, with the gridder's plans for them.
#pragma once

#include <memory>

#include "feedhorn/gridder.hpp"
#include "feedhorn/kinds.hpp"
#include "field_images.hpp"
#include "setup.hpp"

namespace feedhorn::imaging {

struct Gridders {
  explicit Gridders(Host host);

  Gridder whole;
  std::unique_ptr<Facets> facets;  ///< null if the gridder has none
};

struct Forming {
  std::vector<FieldImages>& fields;
  bool add;  ///< to the images of earlier chunks
  fh_facet_design design;
  const std::vector<uint8_t>& wanted_facets;  ///< of all fields in order
};

/// All but `add` and the counts is collective.
class HeldData {
 public:
  HeldData(const Context& context, const Gridders& gridders, const Setup& setup);

  void add(size_t bin, Visibilities data);
  void clear();

  void form_dirty(const Forming& forming);
  /// Of the data less the model, whose part in the image is degridded unless `directly`.
  void form_residual(const Forming& forming, const Components& model, bool directly);

  int64_t packets = 0, rows = 0, samples = 0;

 private:
  /// For each bin and packet. A bin without any stands for V = 1.
  using Values = std::vector<std::vector<Tensor>>;

  bool anyone_has(size_t bin) const;
  const Gridder::Plan& plan(size_t bin);
  std::vector<Tensor> less_model(size_t bin, const Components& model, const Window& own,
                                 bool directly);
  void form(const Forming& forming, const Values& values, Layers FieldImages::* product);
  void form_facets(const Forming& forming, const Values& values,
                   Layers FieldImages::* product) const;

  Context context_;
  const Gridders& gridders_;
  const Setup& setup_;
  std::vector<std::vector<Visibilities>> held_;
  std::vector<Gridder::Plan> plans_;
};

}  // namespace feedhorn::imaging
