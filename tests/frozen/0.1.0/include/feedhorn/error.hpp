// Exceptions for use inside a plugin; the SDK turns them into statuses at the C boundary.
#pragma once

#include <stdexcept>
#include <string>

#include "feedhorn/abi/base.h"

namespace feedhorn {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, fh_status status = FH_FAILED)
      : std::runtime_error(message), status_(status) {}
  fh_status status() const { return status_; }

 private:
  fh_status status_;
};

/// The user can mend it. Name the file and the cause.
class BadInput : public Error {
 public:
  explicit BadInput(const std::string& message) : Error(message, FH_BAD_INPUT) {}
};

/// This plugin cannot serve here, so `auto` should try the next.
class Unavailable : public Error {
 public:
  explicit Unavailable(const std::string& message) : Error(message, FH_UNAVAILABLE) {}
};

namespace detail {

/// Reads something that came from outside, so that a missing or mistyped value is bad input.
template <class Read>
auto blame_on(const std::string& input, Read&& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw BadInput(input + ": " + error.what());
  }
}

}  // namespace detail
}  // namespace feedhorn
