// JSON as the core uses it, and its translation to the ABI's values.
#pragma once

#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "feedhorn/abi/base.h"

namespace feedhorn::core {

using Json = nlohmann::ordered_json;

/// Accepts comments; refuses repeated keys and deep nesting.
Json parse_json(const std::string& text);
/// As parse_json, with the file's name in any failure.
Json read_json(const std::filesystem::path& path);
/// Bytes that are not UTF-8, as in some file names, become U+FFFD.
std::string to_text(const Json& json, int indent = -1);
/// Text without its quotes, and anything else as JSON.
std::string plain_text(const Json& json);
std::vector<std::string> keys_of(const Json& object);

Json to_json(const fh_value* value);

/// A JSON tree in the ABI's form.
class AbiValue {
 public:
  explicit AbiValue(Json json);
  AbiValue(const AbiValue&) = delete;
  AbiValue& operator=(const AbiValue&) = delete;

  const fh_value* get() const { return &nodes_.front().value; }

 private:
  struct Node {
    fh_value value{};
    std::vector<const fh_value*> items;
    std::vector<const char*> keys;
  };
  const fh_value* add(const Json& json);

  Json json_;
  std::deque<Node> nodes_;
};

}  // namespace feedhorn::core
