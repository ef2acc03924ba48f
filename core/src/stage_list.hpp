// Changes to a recipe's stages that keep its wiring whole.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "catalogue.hpp"
#include "recipe.hpp"

namespace feedhorn::core {

/// In it, every stage has its "id", and its "from" if it reads another.
class StageList {
 public:
  /// `outline` gives the id, plugin and sources of each of the stages.
  StageList(const Catalogue& catalogue, Json stages, std::vector<StageSpec> outline);

  /// The new stage reads `anchor`. Stages that read `anchor` read the new one instead, if they
  /// take its kind of stream. Several stages after one anchor run in the order given.
  void insert_after(const std::string& anchor, Json stage, StageSpec outline);
  void append(Json stage, StageSpec outline);
  /// The new stage has the id of the old one, and its sources unless it names others.
  void replace(const std::string& id, Json stage, StageSpec outline);
  /// Stages that read it read its source instead.
  void drop(const std::string& id);
  void set(const std::string& id, const Json& keys);

  bool has(const std::string& id) const;
  Json stages() const;

 private:
  struct Entry {
    Json keys;
    StageSpec outline;
  };

  std::vector<std::string> ids() const;
  std::vector<Entry>::iterator find(const std::string& id);
  std::vector<std::string> input_kinds(const StageSpec& stage) const;
  const Json& description(const StageSpec& stage) const;
  void read_by_default(StageSpec& stage, const std::string& source) const;
  void give_free_id(StageSpec& stage) const;

  const Catalogue& catalogue_;
  std::vector<Entry> entries_;
  /// By anchor: the stage inserted last that took over its readers.
  std::map<std::string, std::string> successors_;
};

}  // namespace feedhorn::core
