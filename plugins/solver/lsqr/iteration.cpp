#include "solver/lsqr/iteration.hpp"

#include <fmt/core.h>

#include "common/random.hpp"

namespace feedhorn::solver {
namespace {

Partition partition_of(const Ranks& ranks, const fh_linear_operator& matrix) {
  const std::vector<int64_t> sizes = ranks.all_gather<int64_t>({matrix.rows, matrix.own_columns});
  Partition parts{0, 0, {}, {}, matrix.shared_columns};
  for (int rank = 0; rank < ranks.count; ++rank) {
    if (rank == ranks.rank) {
      parts.own_rows = {parts.rows, matrix.rows};
      parts.own_columns = {parts.columns, matrix.own_columns};
    }
    parts.rows += sizes[2 * rank];
    parts.columns += sizes[2 * rank + 1];
  }
  parts.columns += matrix.shared_columns;
  return parts;
}

/// Where the unknowns lie in this rank's vectors, or -1 for those that another rank answers for.
std::vector<int64_t> local_columns(std::vector<int64_t> columns, const Partition& parts, int rank) {
  const int64_t first_shared = parts.columns - parts.shared_columns;
  for (int64_t& column : columns) {
    if (column < 0 || column >= parts.columns) {
      throw BadInput(fmt::format("a covariance names an unknown outside the {} that there are",
                                 parts.columns));
    }
    column = parts.own_columns.holds(column)       ? column - parts.own_columns.first
             : column >= first_shared && rank == 0 ? column - first_shared + parts.own_columns.count
                                                   : -1;
  }
  return columns;
}

void require_in_range(bool holds) {
  if (holds) return;
  throw BadInput(
      "the system's numbers are too large or too small to be squared in double precision; rescale "
      "it to within about 1e-150 to 1e150");
}

}  // namespace

Iteration::Iteration(const Context& context, const std::optional<Reduce>& reduce,
                     const fh_least_squares& problem, const Method& method)
    : context_(context),
      ranks_(context.host),
      reduce_(reduce),
      problem_(problem),
      matrix_(*problem.matrix),
      method_{method.damp, method.precondition && matrix_.column_squares != nullptr,
              method.one_pass && matrix_.one_pass != nullptr},
      u_(context.device.zeroed_array<double>(matrix_.rows)) {
  const Device& device = context.device;
  ColumnVectors& a = vectors_;
  a.columns = matrix_.own_columns + matrix_.shared_columns;
  a.counted = ranks_.rank == 0 ? a.columns : matrix_.own_columns;
  for (double** vector : {&a.scale, &a.y, &a.v, &a.w, &a.z, &a.t}) *vector = new_vector();
  a.damped = method_.damp > 0 ? new_vector() : nullptr;
  a.variances = problem.variances;
  if (a.variances != nullptr) device.zero(a.variances, storage_[0].bytes());

  state_ = {partition_of(ranks_, matrix_),
            {method_.damp, method_.precondition ? 1 : 0, a.variances != nullptr ? 1 : 0,
             problem.pair_count},
            std::vector(problem.pairs, problem.pairs + 2 * problem.pair_count),
            &progress,
            u_.data(),
            matrix_.row_order,
            {a.y, a.v, a.w, a.damped, a.variances}};
  std::erase(state_.column_vectors, nullptr);
  chosen_ = device.array_of(local_columns(state_.pairs, partition(), ranks_.rank));
  picked_ = device.array<double>(chosen_.size());
  progress.covariances.resize(problem.pair_count);

  if (method_.precondition) {
    device.copy(a.scale, matrix_.column_squares, storage_[0].bytes(), FH_COPY_ON_DEVICE);
    sum_shared(a.scale);
  }
  make_scales(context, a, method_.damp, method_.precondition);
  rhs_norm_ = norm_of(problem.rhs, matrix_.rows);
  require_in_range(rhs_norm_ > 1e-150 || count_nonzero(context, problem.rhs, matrix_.rows) == 0);
}

double* Iteration::new_vector() {
  return storage_.emplace_back(context_.device.zeroed_array<double>(vectors_.columns)).data();
}

void Iteration::sum_shared(double* vector) const {
  if (!reduce_) return;
  reduce_->wait(reduce_->start_to_all(vector + matrix_.own_columns, 64, matrix_.shared_columns));
}

double Iteration::norm_of(const double* values, int64_t count) const {
  return std::sqrt(ranks_.reduced(sum_of_squares(context_, values, count), FH_SUM));
}

double Iteration::pass(double keep) {
  const Host& host = context_.host;
  const ColumnVectors& a = vectors_;
  double squares = 0;
  context_.device.synchronize();
  timed(context_, "products", [&] {
    if (method_.one_pass) {
      host.check(matrix_.one_pass(matrix_.self, a.z, keep, u_.data(), a.t, &squares));
    } else {
      host.check(matrix_.multiply(matrix_.self, a.z, keep, u_.data()));
      host.check(matrix_.add_transposed(matrix_.self, u_.data(), a.t));
    }
  });
  if (!method_.one_pass) squares = sum_of_squares(context_, u_.data(), u_.size());
  sum_shared(a.t);
  if (a.damped != nullptr) squares += pass_damping_rows(context_, a, method_.damp, keep);
  return std::sqrt(ranks_.reduced(squares, FH_SUM));
}

double Iteration::residual_pass() {
  const Device& device = context_.device;
  device.copy(u_.data(), problem_.rhs, u_.bytes(), FH_COPY_ON_DEVICE);
  device.zero(vectors_.t, storage_[0].bytes());
  if (vectors_.damped != nullptr) device.zero(vectors_.damped, storage_[0].bytes());
  return pass(1);
}

void Iteration::take_fingerprint() {
  const Device& device = context_.device;
  const ColumnVectors& a = vectors_;
  const uint64_t bytes = storage_[0].bytes();
  residual_pass();
  const double gradient = std::sqrt(ranks_.reduced(advance(context_, a, 1, 0, 0).v, FH_SUM));

  const Partition& parts = partition();
  std::vector<double> probe(a.columns);
  for (int64_t j = 0; j < a.columns; ++j) {
    const bool own = j < parts.own_columns.count;
    probe[j] =
        random_unit(0, j + (own ? parts.own_columns.first : parts.columns - a.columns)) - 0.5;
  }
  device.copy(a.v, probe.data(), bytes, FH_COPY_TO_DEVICE);
  turn(context_, a, 1, 0);
  const double product = pass(0);
  const auto probed = [&](const double* values) {
    const double sum =
        signed_sum(context_, values, matrix_.row_order, parts.own_rows.first, matrix_.rows);
    return ranks_.reduced(sum, FH_SUM) / std::sqrt(static_cast<double>(parts.rows) + 1);
  };
  state_.identity.fingerprint = {rhs_norm_, gradient, product, probed(problem_.rhs),
                                 probed(u_.data())};
  for (double* vector : {a.v, a.w, a.z}) device.zero(vector, bytes);
}

void Iteration::start() {
  // For b = 0 the answer is known, and a guess could only be worse.
  if (problem_.start != nullptr && rhs_norm_ > 0) load_start(context_, vectors_, problem_.start);
  Scalars& s = progress.scalars;
  s.phi_bar = s.beta = residual_pass();
  const ColumnSquares squares = advance(context_, vectors_, s.beta, 0, 0);
  s.rho_bar = s.alpha = std::sqrt(ranks_.reduced(squares.v, FH_SUM));
  s.solution_norm = std::sqrt(ranks_.reduced(squares.y, FH_SUM));
  require_in_range(
      std::isfinite(s.alpha + s.beta) &&
      (s.alpha > 1e-150 || count_nonzero(context_, vectors_.v, vectors_.columns) == 0));
  turn(context_, vectors_, s.alpha, 0);
}

void Iteration::resume(const std::string& path) {
  read_checkpoint(context_, path, state_);
  // This makes z from v, and would replace w.
  ColumnVectors sparing_w = vectors_;
  sparing_w.w = vectors_.t;
  turn(context_, sparing_w, 1, 0);
}

void Iteration::step(std::span<double> wishes) {
  Scalars& s = progress.scalars;
  s.beta = pass(-s.alpha / s.beta);
  s.matrix_squares += s.alpha * s.alpha + s.beta * s.beta;
  const double rho = std::hypot(s.rho_bar, s.beta);
  const double sine = s.beta / rho;
  s.cosine = s.rho_bar / rho;
  const double phi = s.cosine * s.phi_bar;
  s.phi_bar *= sine;

  std::vector<double> sums;
  if (chosen_.size() > 0) {
    pick_directions(context_, vectors_, chosen_, picked_.data());
    sums = context_.device.download(picked_.data(), picked_.size());
  }
  const ColumnSquares own = advance(context_, vectors_, s.beta, phi / rho, 1 / rho);
  sums.insert(sums.end(), {own.v, own.w, own.y});
  sums.insert(sums.end(), wishes.begin(), wishes.end());
  ranks_.comm.all_reduce(sums);
  const double* totals = sums.data() + chosen_.size();
  std::copy_n(totals + 3, wishes.size(), wishes.begin());
  for (size_t i = 0; i < progress.covariances.size(); ++i) {
    progress.covariances[i] += (sums[2 * i] / rho) * (sums[2 * i + 1] / rho);
  }

  s.alpha = std::sqrt(totals[0]);
  s.direction_squares += totals[1] / rho / rho;
  s.solution_norm = std::sqrt(totals[2]);
  require_in_range(std::isfinite(s.alpha + s.beta + s.solution_norm));
  s.rho_bar = -s.cosine * s.alpha;
  turn(context_, vectors_, s.alpha, -sine * s.alpha / rho);
  ++s.iteration;
}

Iteration::Norms Iteration::finish() {
  store_solution(context_, vectors_, problem_.x);
  residual_pass();
  return {norm_of(u_.data(), u_.size()), norm_of(vectors_.t, vectors_.counted),
          norm_of(problem_.x, vectors_.counted)};
}

}  // namespace feedhorn::solver
