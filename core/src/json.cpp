#include "json.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "failure.hpp"

namespace feedhorn::core {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kMaxFileBytes = size_t{16} << 20;

}  // namespace

Json parse_json(const std::string& text) {
  std::vector<std::set<std::string>> open_objects;
  const auto check = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxDepth) throw Failure(fmt::format("nested deeper than {} levels", kMaxDepth));
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key && !open_objects.back().insert(parsed).second) {
      throw Failure(fmt::format("the key {} is given twice", to_text(parsed)));
    }
    return true;
  };
  try {
    return Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    throw Failure("not valid JSON: " + message.substr(message.find(']') + 2));
  }
}

Json read_json(const std::filesystem::path& path) {
  try {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw Failure(std::strerror(errno));
    std::string text;
    std::string piece(size_t{1} << 14, '\0');
    while (file.read(piece.data(), std::ssize(piece)) || file.gcount() > 0) {
      text.append(piece, 0, file.gcount());
      if (text.size() > kMaxFileBytes) throw Failure("larger than 16 MiB, the limit for JSON");
    }
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
      throw Failure("this is UTF-16 text; save it as UTF-8");
    }
    return parse_json(text);
  } catch (const Failure& failure) {
    throw failure.within(path.string());
  }
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string plain_text(const Json& json) {
  return json.is_string() ? json.get<std::string>() : to_text(json);
}

std::vector<std::string> keys_of(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return keys;
}

Json to_json(const fh_value* value) {
  switch (value == nullptr ? uint32_t{FH_NULL} : value->type) {
    case FH_BOOL:
      return value->integer != 0;
    case FH_INTEGER:
      return value->integer;
    case FH_REAL:
      return value->real;
    case FH_TEXT:
      return value->text;
    case FH_LIST: {
      Json list = Json::array();
      for (uint64_t i = 0; i < value->count; ++i) list.push_back(to_json(value->items[i]));
      return list;
    }
    case FH_MAP: {
      Json map = Json::object();
      for (uint64_t i = 0; i < value->count; ++i) map[value->keys[i]] = to_json(value->items[i]);
      return map;
    }
    default:
      return nullptr;
  }
}

AbiValue::AbiValue(Json json) : json_(std::move(json)) { add(json_); }

const fh_value* AbiValue::add(const Json& json) {
  Node& node = nodes_.emplace_back();
  fh_value& value = node.value;
  value.size = sizeof(fh_value);
  if (json.is_boolean()) {
    value.type = FH_BOOL;
    value.integer = json.get<bool>() ? 1 : 0;
  } else if (json.is_number_integer()) {
    value.type = FH_INTEGER;
    value.integer = json.get<int64_t>();
  } else if (json.is_number()) {
    value.type = FH_REAL;
    value.real = json.get<double>();
  } else if (json.is_string()) {
    value.type = FH_TEXT;
    value.text = json.get_ref<const std::string&>().c_str();
  } else if (json.is_structured()) {
    value.type = json.is_array() ? FH_LIST : FH_MAP;
    for (auto item = json.begin(); item != json.end(); ++item) {
      node.items.push_back(add(*item));
      if (json.is_object()) node.keys.push_back(item.key().c_str());
    }
    value.count = node.items.size();
    value.items = node.items.data();
    value.keys = node.keys.data();
  }
  return &value;
}

}  // namespace feedhorn::core
