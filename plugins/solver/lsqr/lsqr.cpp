#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "feedhorn/solver.hpp"
#include "solver/lsqr/iteration.hpp"

namespace feedhorn::solver {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Keeps signals waiting, if there is a checkpoint to write first.
class SignalHold {
 public:
  SignalHold(Host host, bool wanted) : host_(host), wanted_(wanted) { has_signal(); }
  SignalHold(const SignalHold&) = delete;
  SignalHold& operator=(const SignalHold&) = delete;
  ~SignalHold() {
    if (wanted_) host_.hold_signals(false);
  }
  bool has_signal() const { return wanted_ && host_.hold_signals(true); }

 private:
  Host host_;
  bool wanted_;
};

Value history_of(const Progress& progress) {
  Value iterations = Value::list();
  Value residuals = Value::list();
  Value gradients = Value::list();
  for (const HistoryEntry& entry : progress.history) {
    iterations.push_back(entry.iteration);
    residuals.push_back(entry.residual_norm);
    gradients.push_back(entry.gradient_norm);
  }
  return Value::map(
      {{"iteration", iterations}, {"residual_norm", residuals}, {"gradient_norm", gradients}});
}

double median_seconds(std::vector<HistoryEntry> history) {
  std::erase_if(history, [](const HistoryEntry& entry) { return entry.iteration == 0; });
  std::ranges::sort(history, {}, &HistoryEntry::seconds);
  return history.empty() ? 0 : history[history.size() / 2].seconds;
}

class Lsqr {
 public:
  static Description describe() {
    return {.name = "lsqr",
            .role = "solver",
            .summary = "Paige and Saunders' LSQR in double precision",
            .device = FEEDHORN_DEVICE,
            .parameters = {
                Parameter::real("atol", "Relative accuracy of A").range(0.0, 1.0).by_default(1e-12),
                Parameter::real("btol", "Relative accuracy of b").range(0.0, 1.0).by_default(1e-12),
                Parameter::real("conlim", "Give up at this condition number; 0 for no limit")
                    .at_least(0.0)
                    .by_default(1e14),
                Parameter::integer("max_iterations",
                                   "By default 20 for each unknown, and 10000 or more")
                    .at_least(0)
                    .optional(),
                Parameter::choice("precondition", {"auto", "columns", "none"},
                                  "Whether to scale the columns to unit norm; auto does, without "
                                  "damp and with no fewer rows than columns")
                    .by_default("auto"),
                Parameter::real("damp", "Minimise |A x - b|^2 + damp^2 |x|^2")
                    .range(0.0, 1e150)
                    .by_default(0.0),
                Parameter::boolean("one_pass",
                                   "Read the matrix once an iteration, where that is possible")
                    .by_default(true),
                Parameter::path("checkpoint",
                                "Save the state here: at intervals, on SIGTERM and at the end")
                    .optional(),
                Parameter::time("checkpoint_interval", "Time between checkpoints")
                    .at_least(0)
                    .by_default("10min"),
                Parameter::path("resume", "Go on from this checkpoint").optional()}};
  }

  Lsqr(Host host, const Value& parameters)
      : context_(host),
        parameters_(parameters),
        checkpoint_(parameters.has("checkpoint") ? parameters["checkpoint"].text() : ""),
        resume_(parameters.has("resume") ? parameters["resume"].text() : "") {
    if (Ranks(host).count > 1 || host.is_named("reduce")) reduce_ = host.service<Reduce>();
    // One command then serves a job's first run and its later ones.
    if (resume_ == checkpoint_ && !std::filesystem::exists(resume_)) resume_.clear();
    if (!resume_.empty()) {
      check_checkpoint_source(resume_);
      host.protect_input(resume_);
    }
    if (checkpoint_.empty()) return;
    check_checkpoint_target(checkpoint_);
    host.protect_input(checkpoint_);
    if (resume_.empty() && std::filesystem::exists(checkpoint_)) {
      host.warn(fmt::format("this run starts afresh and will replace {0}; resume={0} would go on",
                            checkpoint_));
    }
  }

  Value solve(const fh_least_squares& problem) {
    Iteration iteration(context_, reduce_, problem,
                        {parameters_["damp"].real(), scales_columns(*problem.matrix),
                         parameters_["one_pass"].boolean()});
    if (!checkpoint_.empty() || !resume_.empty()) iteration.take_fingerprint();
    if (resume_.empty()) {
      timed(context_, "start", [&] { iteration.start(); });
      iteration.progress.note(0);
    } else {
      iteration.resume(resume_);
    }
    const int64_t first = iteration.progress.scalars.iteration;
    const StoppingRules rules = rules_for(problem, iteration.partition());
    const Stop stop = iterate(iteration, rules);

    Value summary = conclude(iteration, stop);
    if (!resume_.empty()) summary.set("resumed_at", first);
    for (const char* key : {"iterations", "reason", "passes", "seconds_per_iteration"}) {
      context_.host.record(key, summary[key]);
    }
    if (!has_converged(stop) && !rules.only_the_limit) {
      context_.host.mark_unconverged(fmt::format(
          "LSQR DID NOT CONVERGE: after {} iterations {}. The result is written, but may be far "
          "from the solution; {}",
          iteration.progress.scalars.iteration, reason_for(stop),
          stop == Stop::kIterationLimit ? "raise max_iterations" : "consider damp"));
    } else if (has_converged(stop) && !residual_is_borne_out(summary, iteration, rules)) {
      const char* reason =
          "the true residual is larger than the running estimate that met the stopping rule";
      summary.set("converged", false).set("reason", reason);
      context_.host.mark_unconverged(fmt::format(
          "LSQR DID NOT CONVERGE: {}. The result is written; run again with it as start", reason));
    }
    return summary;
  }

 private:
  /// Scaling changes which solution a wide system gets, and undoes what damping does for it.
  bool scales_columns(const fh_linear_operator& matrix) const {
    const std::string& wanted = parameters_["precondition"].text();
    if (wanted != "auto") return wanted == "columns";
    const double spare_rows =
        Ranks(context_.host).reduced(static_cast<double>(matrix.rows - matrix.own_columns), FH_SUM);
    return parameters_["damp"].real() == 0 &&
           spare_rows >= static_cast<double>(matrix.shared_columns);
  }

  /// The rules trust LSQR's running residual, from which rounding or a faulty operator can part the
  /// true one.
  bool residual_is_borne_out(const Value& summary, const Iteration& iteration,
                             const StoppingRules& rules) const {
    const Scalars& last = iteration.progress.scalars;
    const double found = std::hypot(summary["residual_norm"].real(),
                                    parameters_["damp"].real() * summary["solution_norm"].real());
    const double slack = std::max({10 * rules.atol, 10 * rules.btol, 1e-9});
    return found <= 1.001 * last.phi_bar +
                        slack * (iteration.rhs_norm() + last.matrix_norm() * last.solution_norm);
  }

  /// A run goes on without a checkpoint, unless it is being stopped.
  void save(const Iteration& iteration, bool stopping) const {
    const std::string failure = iteration.save(checkpoint_);
    if (failure.empty()) return;
    if (stopping) throw Error(failure);
    context_.host.warn(failure + "; the run goes on");
  }

  StoppingRules rules_for(const fh_least_squares& problem, const Partition& parts) const {
    const bool fixed = problem.fixed_iterations > 0;
    const int64_t limit = fixed ? problem.fixed_iterations
                          : parameters_.has("max_iterations")
                              ? parameters_["max_iterations"].integer()
                              : std::max<int64_t>(10000, 20 * parts.columns);
    return {parameters_["atol"].real(), parameters_["btol"].real(), parameters_["conlim"].real(),
            limit, fixed};
  }

  Stop iterate(Iteration& iteration, const StoppingRules& rules) const {
    const Host& host = context_.host;
    const Scalars& now = iteration.progress.scalars;
    const bool saving = !checkpoint_.empty();
    const double interval = parameters_["checkpoint_interval"].real();
    const SignalHold hold(host, saving);
    const Phase timer(host, "iterate");
    Clock::time_point saved = Clock::now();
    for (;;) {
      if (const std::optional<Stop> stop = rules.verdict(now, iteration.rhs_norm())) {
        host.progress("LSQR", 1);
        if (saving) save(iteration, false);
        return *stop;
      }
      const Clock::time_point start = Clock::now();
      std::array wishes{hold.has_signal() ? 1.0 : 0.0,
                        seconds_since(saved) >= interval ? 1.0 : 0.0};
      iteration.step(wishes);
      iteration.progress.note(seconds_since(start));
      host.progress("LSQR", rules.fraction_done(now, iteration.rhs_norm()));
      const auto [signalled, due] = wishes;
      if (!saving || signalled + due == 0) continue;
      save(iteration, signalled > 0);
      saved = Clock::now();
      if (signalled > 0) stop_for_signal(now.iteration);
    }
  }

  /// A rank that got the signal itself ends by it, when the hold is let go.
  [[noreturn]] void stop_for_signal(int64_t iterations) const {
    context_.host.warn(fmt::format("stopped after {} iterations; add resume={} to go on",
                                   iterations, checkpoint_));
    Ranks(context_.host).reduced(0, FH_MAX);
    throw Error("another rank got a signal to stop");
  }

  Value conclude(Iteration& iteration, Stop stop) const {
    const Phase timer(context_.host, "true residual");
    const Iteration::Norms norms = iteration.finish();
    const Scalars& last = iteration.progress.scalars;
    return Value::map({{"solver", "lsqr"},
                       {"converged", has_converged(stop)},
                       {"stop_code", static_cast<int>(stop)},
                       {"reason", reason_for(stop)},
                       {"iterations", last.iteration},
                       {"rows", iteration.partition().rows},
                       {"columns", iteration.partition().columns},
                       {"rhs_norm", iteration.rhs_norm()},
                       {"residual_norm", norms.residual},
                       {"gradient_norm", norms.gradient},
                       {"solution_norm", norms.solution},
                       {"estimates", Value::map({{"residual_norm", last.phi_bar},
                                                 {"gradient_norm", last.gradient_norm()},
                                                 {"matrix_norm", last.matrix_norm()},
                                                 {"condition", last.condition()}})},
                       {"covariance_estimates", iteration.progress.covariances},
                       {"precondition", iteration.method().precondition ? "columns" : "none"},
                       {"damp", iteration.method().damp},
                       {"passes", iteration.method().one_pass ? 1 : 2},
                       {"seconds_per_iteration", median_seconds(iteration.progress.history)},
                       {"history", history_of(iteration.progress)}});
  }

  Context context_;
  Value parameters_;
  std::string checkpoint_;
  std::string resume_;
  std::optional<Reduce> reduce_;
};

}  // namespace
}  // namespace feedhorn::solver

FEEDHORN_PLUGIN(feedhorn::solver::Lsqr, feedhorn::Solver)
