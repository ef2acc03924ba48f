#include "job.hpp"

#include <array>
#include <ctime>
#include <fstream>
#include <utility>

#include "failure.hpp"
#include "runner.hpp"

namespace feedhorn::core {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

/// Names the backends that ran, so that the report repeats this run and not a like one.
Json with_backends_pinned(Json recipe, const Json& backends) {
  for (const auto& [role, backend] : backends.items()) {
    if (role.find('@') != std::string::npos) continue;
    const Json written = recipe["use"].value(role, Json());
    Json pinned{{"plugin", backend["plugin"]}};
    for (const std::string& key : keys_of(backend["parameters"])) {
      if (written.contains(key)) pinned[key] = written[key];
    }
    recipe["use"][role] = pinned;
  }
  return recipe;
}

}  // namespace

Job::Job(const Catalogue& catalogue, Recipe recipe, JobOptions options)
    : recipe_(std::move(recipe)),
      options_(std::move(options)),
      started_(utc_now()),
      session_(catalogue, recipe_.bindings(), options_.threads),
      pipeline_(session_, recipe_.stages()) {
  session_.extend_report = [this](Json& report) { extend(report); };
  if (!options_.report_path.empty()) {
    report_temporary_ = session_.outputs().add(options_.report_path);
  }
}

void Job::extend(Json& report) const {
  Json stages = Json::array();
  for (const Node& node : pipeline_.nodes()) {
    Json stage{{"id", node.id}};
    stage.update(node.instance->summary());
    stages.push_back(stage);
  }
  report["stages"] = stages;
  report["started"] = started_;
  report["command"] = options_.command;
  report["directory"] = std::filesystem::current_path().string();
  report["recipe"] = with_backends_pinned(recipe_.document(), report["backends"]);
}

int Job::run() {
  run_pipeline(session_, pipeline_);
  if (!report_temporary_.empty()) {
    std::ofstream file(report_temporary_);
    file << to_text(report(), 2) << '\n';
    file.close();
    if (!file) throw Failure("cannot write " + options_.report_path, FH_FAILED);
  }
  session_.outputs().commit();
  return session_.unconverged() ? 3 : 0;
}

}  // namespace feedhorn::core
