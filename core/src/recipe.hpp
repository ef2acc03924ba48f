// Recipes: their variables, the backends they bind and the stages they wire.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "json.hpp"

namespace feedhorn::core {

class Outputs;

/// As the writer of an output.
inline constexpr const char* kRunReport = "the run report";

/// What a recipe and the command line say about one role.
struct Binding {
  std::string plugin = "auto";
  Json parameters = Json::object();
  /// Parameters written without knowing the plugin: it gets only those that it declares.
  Json hints = Json::object();
};
using Bindings = std::map<std::string, Binding>;

/// Reads a recipe's "use" object.
Bindings parse_bindings(const Json& use);

struct StageSpec {
  std::string id;
  std::string plugin;
  std::vector<std::string> from;  ///< empty: the stage before, if the plugin takes an input
  Json parameters;
};

class Recipe {
 public:
  /// A recipe file, a run report, or the name of a shipped recipe.
  static Recipe load(const std::string& name_or_path);
  static std::vector<std::string> shipped_names();

  Recipe(std::string name, Json document);

  /// Each is "name=value"; a name given several times gets a list.
  void assign(const std::vector<std::string>& assignments);
  /// Each is "role=plugin" or "role.key=value".
  void use(const std::vector<std::string>& choices);

  const std::string& name() const { return name_; }
  /// Keeps outputs from replacing the file that the recipe came from. A run's report may replace
  /// the report that it repeats.
  void protect_file(Outputs& outputs) const;
  /// With the assignments as the variables' defaults, and the choices in "use".
  const Json& document() const { return document_; }

  Bindings bindings() const;
  std::vector<StageSpec> stages() const;

 private:
  void validate();
  // `bytes` counts what has been put in so far, which has a limit.
  Json substitute(const Json& value, size_t& bytes) const;
  Json substitute_text(const std::string& text, size_t& bytes) const;
  Json variable(const std::string& name, size_t& bytes) const;

  std::string name_;
  std::string file_;  ///< empty if the recipe came as text
  bool is_from_report_ = false;
  Json document_;
  /// Role -> keys written in the recipe for a plugin that the command line then replaced.
  std::map<std::string, std::vector<std::string>> inherited_keys_;
};

}  // namespace feedhorn::core
