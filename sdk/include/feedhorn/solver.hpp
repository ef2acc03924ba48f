// Least squares through the recipe's solver. feedhorn/interfaces/solver.h gives the rules.
#pragma once

#include <cstdint>
#include <span>

#include "feedhorn/interfaces/solver.h"
#include "feedhorn/plugin.hpp"

namespace feedhorn {

/// This rank's rows of a matrix, which need not be stored.
class LinearOperator {
 public:
  virtual ~LinearOperator() = default;
  /// y = A x + keep y
  virtual void multiply(const double* x, double keep, double* y) = 0;
  /// t += A' y
  virtual void add_transposed(const double* y, double* t) = 0;

  virtual bool has_one_pass() const { return false; }
  /// Both products in one pass over the matrix. Returns the new y . y.
  virtual double one_pass(const double* /*x*/, double /*keep*/, double* /*y*/, double* /*t*/) {
    throw Error("this operator has no one-pass form");
  }
};

/// The fields of fh_linear_operator and fh_least_squares.
struct LeastSquares {
  int64_t rows = 0, own_columns = 0, shared_columns = 0;
  const double* column_squares = nullptr;
  const uint32_t* row_order = nullptr;
  const double* rhs = nullptr;
  const double* start = nullptr;
  double* x = nullptr;
  double* variances = nullptr;
  std::span<const int64_t> pairs = {};
  int64_t fixed_iterations = 0;
  double* variance_errors = nullptr;
};

class Solver : public ServiceClient<fh_solver_v1> {
 public:
  Solver(Host host, const fh_service& service) : ServiceClient(host, service), host_(host) {}

  /// Fills `problem.x` and returns the summary.
  Value solve(LinearOperator& matrix, const LeastSquares& problem) const {
    Lent lent{host_, &matrix};
    const fh_linear_operator rows{sizeof(fh_linear_operator),
                                  problem.rows,
                                  problem.own_columns,
                                  problem.shared_columns,
                                  problem.column_squares,
                                  problem.row_order,
                                  &lent,
                                  Lent::multiply,
                                  Lent::add_transposed,
                                  matrix.has_one_pass() ? Lent::one_pass : nullptr};
    const fh_least_squares whole{sizeof(fh_least_squares),
                                 &rows,
                                 problem.rhs,
                                 problem.start,
                                 problem.x,
                                 problem.variances,
                                 problem.pairs.data(),
                                 static_cast<int64_t>(problem.pairs.size() / 2),
                                 problem.fixed_iterations,
                                 problem.variance_errors};
    const fh_value* summary = nullptr;
    call(&fh_solver_v1::solve, &whole, &summary);
    return Value::copy_of(summary);
  }

  static constexpr const char* kRole = "solver";
  static constexpr const char* kInterface = FH_SOLVER_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A backend has `Value solve(const fh_least_squares&)`.
  template <class T>
  static const void* table_for() {
    using Self = detail::Instance<T>;
    static const fh_solver_v1 table{
        sizeof(fh_solver_v1),
        [](void* self, const fh_least_squares* problem, const fh_value** summary) {
          return Self::run(self, [&](Self& it) { *summary = it.reply(it.object.solve(*problem)); });
        }};
    return &table;
  }

 private:
  /// The caller's operator, as the solver calls it back.
  struct Lent {
    Host host;
    LinearOperator* matrix;

    template <class Work>
    static fh_status run(void* self, const Work& work) {
      const auto* lent = static_cast<Lent*>(self);
      return detail::guard(lent->host, [&] { work(*lent->matrix); });
    }
    static fh_status multiply(void* self, const double* x, double keep, double* y) {
      return run(self, [&](LinearOperator& a) { a.multiply(x, keep, y); });
    }
    static fh_status add_transposed(void* self, const double* y, double* t) {
      return run(self, [&](LinearOperator& a) { a.add_transposed(y, t); });
    }
    static fh_status one_pass(void* self, const double* x, double keep, double* y, double* t,
                              double* squares) {
      return run(self, [&](LinearOperator& a) { *squares = a.one_pass(x, keep, y, t); });
    }
  };

  Host host_;
};

}  // namespace feedhorn
