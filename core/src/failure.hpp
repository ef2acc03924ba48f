#pragma once

#include <stdexcept>
#include <string>

#include "feedhorn/abi/base.h"

namespace feedhorn::core {

/// Ends a command with a message for the user.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, fh_status status = FH_BAD_INPUT)
      : std::runtime_error(message), status_(status) {}

  fh_status status() const { return status_; }
  int exit_code() const { return status_ == FH_FAILED ? 1 : 2; }
  Failure within(const std::string& context) const {
    return Failure(context + ": " + what(), status_);
  }

 private:
  fh_status status_;
};

/// Calls into a plugin, which may break the ABI's rule and throw.
template <class Call>
auto contain_exceptions(Call&& call) {
  try {
    return call();
  } catch (const std::exception& error) {
    throw Failure(std::string("it threw an exception: ") + error.what(), FH_FAILED);
  } catch (...) {
    throw Failure("it threw an exception of unknown type", FH_FAILED);
  }
}

}  // namespace feedhorn::core
