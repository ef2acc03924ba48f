// Trees of plain values: parameters, stream headers, packet metadata and results.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "feedhorn/abi/base.h"
#include "feedhorn/error.hpp"

namespace feedhorn {

class Value {
 public:
  Value() = default;
  Value(bool value) : type_(FH_BOOL), integer_(value ? 1 : 0) {}
  Value(std::integral auto value) : type_(FH_INTEGER), integer_(static_cast<int64_t>(value)) {}
  Value(double value) : type_(FH_REAL), real_(value) {}
  Value(std::string value) : type_(FH_TEXT), text_(std::move(value)) {}
  Value(const char* value) : Value(std::string(value)) {}
  template <class T>
  Value(const std::vector<T>& items) : type_(FH_LIST), items_(items.begin(), items.end()) {}

  static Value list(std::initializer_list<Value> items = {}) { return {std::vector<Value>(items)}; }

  static Value map(std::initializer_list<std::pair<const char*, Value>> entries = {}) {
    Value result;
    result.type_ = FH_MAP;
    for (const auto& [key, value] : entries) result.set(key, value);
    return result;
  }

  static Value copy_of(const fh_value* from) {
    Value result;
    if (from == nullptr) return result;
    result.type_ = from->type;
    result.integer_ = from->integer;
    result.real_ = from->real;
    if (from->type == FH_TEXT) result.text_ = from->text;
    for (uint64_t i = 0; from->type >= FH_LIST && i < from->count; ++i) {
      result.items_.push_back(copy_of(from->items[i]));
      if (from->type == FH_MAP)
        result.items_.back().name_.key = result.keys_.emplace_back(from->keys[i]);
    }
    return result;
  }

  uint32_t type() const { return type_; }
  bool is_null() const { return type_ == FH_NULL; }

  bool boolean() const { return expect(FH_BOOL, "true or false").integer_ != 0; }
  int64_t integer() const { return expect(FH_INTEGER, "an integer").integer_; }
  double real() const {
    return type_ == FH_INTEGER ? static_cast<double>(integer_) : expect(FH_REAL, "a number").real_;
  }
  const std::string& text() const { return expect(FH_TEXT, "text").text_; }

  /// The items of a list or the values of a map; empty for anything else.
  const std::vector<Value>& items() const { return items_; }
  const std::vector<std::string>& keys() const { return keys_; }

  /// A null value where the key is missing.
  const Value& operator[](std::string_view key) const {
    const size_t at = position(key);
    return at < keys_.size() ? items_[at] : missing(key);
  }
  bool has(std::string_view key) const {
    const size_t at = position(key);
    return at < keys_.size() && !items_[at].is_null();
  }

  Value& set(std::string_view key, Value value) {
    type_ = FH_MAP;
    const size_t at = position(key);
    if (at == keys_.size()) {
      keys_.emplace_back(key);
      items_.emplace_back();
    }
    items_[at] = std::move(value);
    items_[at].name_.key = keys_[at];
    return *this;
  }

  Value& push_back(Value value) {
    type_ = FH_LIST;
    items_.push_back(std::move(value));
    return *this;
  }

  bool operator==(const Value&) const = default;

 private:
  friend class ValueView;

  /// The key under which a value was found. It serves messages, and is no part of the value.
  struct Name {
    std::string key;
    bool operator==(const Name& /*other*/) const { return true; }
  };

  /// One for each key, since callers may keep the reference.
  static const Value& missing(std::string_view key) {
    static std::mutex mutex;
    static std::map<std::string, Value> values;
    const std::lock_guard lock(mutex);
    const auto [entry, is_new] = values.try_emplace(std::string(key));
    if (is_new) entry->second.name_.key = key;
    return entry->second;
  }

  size_t position(std::string_view key) const {
    size_t at = 0;
    while (at < keys_.size() && keys_[at] != key) ++at;
    return at;
  }

  const Value& expect(uint32_t type, const char* name) const {
    if (type_ != type) {
      throw Error((name_.key.empty() ? "a value" : "'" + name_.key + "'") +
                  (is_null() ? " is missing" : " has the wrong type") + ": expected " + name);
    }
    return *this;
  }

  uint32_t type_ = FH_NULL;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<Value> items_;
  std::vector<std::string> keys_;
  Name name_;
};

/// A Value as the ABI sees it. The Value must outlive the view and stay unchanged.
class ValueView {
 public:
  explicit ValueView(const Value& value) {
    children_.reserve(value.items_.size());
    for (const Value& item : value.items_) items_.push_back(children_.emplace_back(item).get());
    for (const std::string& key : value.keys_) keys_.push_back(key.c_str());
    node_ = {sizeof(fh_value),    value.type_,   value.integer_, value.real_,
             value.text_.c_str(), items_.size(), items_.data(),  keys_.data()};
  }
  explicit ValueView(Value&&) = delete;
  ValueView(ValueView&&) = default;
  ValueView& operator=(ValueView&&) = default;

  const fh_value* get() const { return &node_; }

 private:
  fh_value node_{};
  std::vector<ValueView> children_;
  std::vector<const fh_value*> items_;
  std::vector<const char*> keys_;
};

}  // namespace feedhorn
