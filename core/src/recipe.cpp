#include "recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "failure.hpp"
#include "machine.hpp"
#include "outputs.hpp"
#include "wording.hpp"

namespace feedhorn::core {
namespace {

namespace fs = std::filesystem;

constexpr int kRecipeVersion = 1;
constexpr size_t kMaxStages = 1000;
constexpr size_t kMaxSubstitutedBytes = size_t{16} << 20;

fs::path shipped_folder() { return install_prefix() / "share" / "feedhorn" / "recipes"; }

void require(bool condition, const std::string& message) {
  if (!condition) throw Failure(message);
}

void allow_only(const Json& object, const std::vector<std::string>& keys, const std::string& what) {
  for (const std::string& key : keys_of(object)) {
    if (std::ranges::count(keys, key) == 0) throw Failure(unknown_name(what, key, keys));
  }
}

std::pair<std::string, std::string> split_assignment(const std::string& text, const char* form) {
  const size_t equals = text.find('=');
  require(equals != std::string::npos && equals > 0,
          fmt::format("expected {}, got '{}'", form, text));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

/// Removes a key and returns its text.
std::string take_text(Json& object, const char* key, const std::string& fallback) {
  const Json value = object.value(key, Json(fallback));
  require(value.is_string(), fmt::format("\"{}\" must be text, not {}", key, to_text(value)));
  object.erase(key);
  return value;
}

StageSpec parse_stage(Json stage) {
  require(stage.is_object(), "it must be an object");
  StageSpec spec;
  spec.plugin = take_text(stage, "plugin", "");
  require(!spec.plugin.empty(), "it has no \"plugin\" key; its keys: " + join(keys_of(stage)));
  spec.id = take_text(stage, "id", "");
  const Json from = stage.value("from", Json::array());
  for (const Json& id : from.is_array() ? from : Json::array({from})) {
    require(id.is_string(), "\"from\" must be a stage's id or a list of them");
    spec.from.push_back(id);
  }
  stage.erase("from");
  spec.parameters = std::move(stage);
  return spec;
}

}  // namespace

Bindings parse_bindings(const Json& use) {
  Bindings bindings;
  for (const auto& [role, choice] : use.items()) {
    Json entry = choice.is_object() ? choice : Json{{"plugin", choice}};
    if (entry.value("plugin", Json()).is_null()) entry.erase("plugin");
    Binding& binding = bindings[role];
    binding.plugin = take_text(entry, "plugin", "auto");
    (binding.plugin == "auto" ? binding.hints : binding.parameters) = entry;
  }
  return bindings;
}

std::vector<std::string> Recipe::shipped_names() {
  std::set<std::string> names;
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(shipped_folder(), ignored)) {
    if (file.path().extension() == ".json") names.insert(file.path().stem().string());
  }
  return {names.begin(), names.end()};
}

Recipe Recipe::load(const std::string& name_or_path) {
  const std::vector<std::string> shipped = shipped_names();
  const bool is_shipped = std::ranges::count(shipped, name_or_path) != 0;
  const fs::path file =
      is_shipped ? shipped_folder() / (name_or_path + ".json") : fs::path(name_or_path);
  std::error_code ignored;
  require(fs::exists(file, ignored) && !fs::is_directory(file, ignored),
          "no such file, and " + unknown_name("shipped recipe", name_or_path, shipped));
  Json document = read_json(file);
  const bool is_report = document.contains("feedhorn_report");
  Recipe recipe(name_or_path, is_report ? document.value("recipe", Json()) : std::move(document));
  recipe.file_ = file;
  recipe.is_from_report_ = is_report;
  return recipe;
}

void Recipe::protect_file(Outputs& outputs) const {
  if (is_from_report_) {
    outputs.reserve(file_, kRunReport);
  } else if (!file_.empty()) {
    outputs.protect(file_);
  }
}

Recipe::Recipe(std::string name, Json document)
    : name_(std::move(name)), document_(std::move(document)) {
  try {
    validate();
  } catch (const Failure& failure) {
    throw failure.within(name_);
  }
}

void Recipe::validate() {
  require(document_.is_object(), "a recipe is a JSON object");
  require(document_.contains("feedhorn"), "a recipe must begin with \"feedhorn\": 1");
  require(document_["feedhorn"] == kRecipeVersion,
          fmt::format("recipe version {} is not known to this Feedhorn, which reads {}",
                      to_text(document_["feedhorn"]), kRecipeVersion));
  allow_only(document_, {"$schema", "feedhorn", "help", "vars", "use", "stages"}, "recipe key");
  for (const char* key : {"vars", "use"}) {
    if (!document_.contains(key)) document_[key] = Json::object();
    require(document_[key].is_object(), fmt::format("\"{}\" must be an object", key));
  }
  for (const auto& [name, declaration] : document_["vars"].items()) {
    require(declaration.is_object(),
            fmt::format(R"(variable '{}' must be an object with "help" or "default")", name));
    allow_only(declaration, {"help", "default"}, fmt::format("key of variable '{}':", name));
  }
  require(document_["stages"].is_array() && !document_["stages"].empty(),
          "\"stages\" must be a list of one stage or more");
  require(document_["stages"].size() <= kMaxStages,
          fmt::format("a recipe may have {} stages at most", kMaxStages));
}

void Recipe::assign(const std::vector<std::string>& assignments) {
  std::map<std::string, Json> values;
  Json& vars = document_["vars"];
  for (const std::string& assignment : assignments) {
    const auto [name, value] = split_assignment(assignment, "name=value");
    if (!vars.contains(name)) {
      throw Failure(unknown_name("variable", name, keys_of(vars))).within(name_);
    }
    values[name].push_back(value);
  }
  for (const auto& [name, given] : values) {
    vars[name]["default"] = given.size() == 1 ? given[0] : given;
  }
}

void Recipe::use(const std::vector<std::string>& choices) {
  for (const std::string& choice : choices) {
    const auto [target, value] = split_assignment(choice, "role=plugin or role.key=value");
    const size_t dot = target.find('.');
    const std::string role = target.substr(0, dot);
    const std::string key = dot == std::string::npos ? "plugin" : target.substr(dot + 1);
    Json& entry = document_["use"][role];
    if (!entry.is_object()) entry = Json{{"plugin", entry.is_null() ? Json("auto") : entry}};
    std::erase(inherited_keys_.try_emplace(role, keys_of(entry)).first->second, key);
    // The user's text is no template.
    std::string literal;
    for (size_t i = 0; i < value.size(); ++i) {
      literal += value.compare(i, 2, "${") == 0 ? "$$" : value.substr(i, 1);
    }
    entry[key] = literal;
  }
}

Json Recipe::variable(const std::string& name, size_t& bytes) const {
  const Json& vars = document_["vars"];
  if (!vars.contains(name)) throw Failure(unknown_name("variable", name, keys_of(vars)));
  if (!vars[name].contains("default")) {
    throw Failure(fmt::format("{}=... is required: {}", name,
                              plain_text(vars[name].value("help", Json("it has no default")))));
  }
  // Each use counts for something, so that empty values cannot be used without end.
  bytes += std::max<size_t>(256, to_text(vars[name]["default"]).size());
  require(bytes <= kMaxSubstitutedBytes, "the variables expand to more than 16 MiB");
  return vars[name]["default"];
}

/// A lone "${name}" keeps the variable's type. A null variable makes the whole text null.
Json Recipe::substitute_text(const std::string& text, size_t& bytes) const {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (text.compare(at, 3, "$${") == 0) {
      result += "${";
      at += 3;
    } else if (text.compare(at, 2, "${") == 0) {
      const size_t close = text.find('}', at);
      if (close == std::string::npos)
        throw Failure(fmt::format("'{}' lacks a closing brace", text));
      const std::string name = text.substr(at + 2, close - at - 2);
      Json value = variable(name, bytes);
      if (value.is_null() || (at == 0 && close + 1 == text.size())) return value;
      require(!value.is_structured(), fmt::format("{}: expected a single value", name));
      result += plain_text(value);
      at = close + 1;
    } else {
      result += text[at++];
    }
  }
  return result;
}

Json Recipe::substitute(const Json& value, size_t& bytes) const {
  if (value.is_string()) return substitute_text(value, bytes);
  Json result = value;
  if (value.is_structured()) {
    for (Json& item : result) item = substitute(item, bytes);
  }
  return result;
}

Bindings Recipe::bindings() const {
  try {
    size_t bytes = 0;
    Bindings bindings = parse_bindings(substitute(document_["use"], bytes));
    for (const auto& [role, keys] : inherited_keys_) {
      Binding& binding = bindings[role];
      for (const std::string& key : keys) {
        if (!binding.parameters.contains(key)) continue;
        binding.hints[key] = binding.parameters[key];
        binding.parameters.erase(key);
      }
    }
    return bindings;
  } catch (const Failure& failure) {
    throw failure.within(name_);
  }
}

std::vector<StageSpec> Recipe::stages() const {
  std::vector<StageSpec> stages;
  std::set<std::string> taken;
  std::map<std::string, int> unnamed;
  size_t bytes = 0;
  for (const Json& stage : document_["stages"]) {
    try {
      StageSpec spec = parse_stage(substitute(stage, bytes));
      require(!taken.contains(spec.id), fmt::format("the id '{}' is used twice", spec.id));
      while (spec.id.empty() || !taken.insert(spec.id).second) {
        const int n = ++unnamed[spec.plugin];
        spec.id = n == 1 ? spec.plugin : fmt::format("{}-{}", spec.plugin, n);
      }
      stages.push_back(std::move(spec));
    } catch (const Failure& failure) {
      throw failure.within(fmt::format("{}, stage {}", name_, stages.size() + 1));
    }
  }
  return stages;
}

}  // namespace feedhorn::core
