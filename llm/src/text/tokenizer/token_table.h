#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/data_type.h"

namespace calrt {

/// A flat hash table from non-empty texts to tokens.
class TokenTable {
 public:
  /// It must never be given more than `capacity` texts.
  explicit TokenTable(std::size_t capacity = 0) : slots_(std::bit_ceil(capacity * 3 / 2 + 2)) {}

  void insert(std::string_view text, Token token) {
    const std::uint32_t hash = hash_of(text);
    slots_[slot_of(text, hash)] = {hash, static_cast<std::uint32_t>(texts_.size()),
                                   static_cast<std::uint32_t>(text.size()), token};
    texts_ += text;
    longest_ = std::max(longest_, text.size());
  }

  std::optional<Token> find(std::string_view text) const {
    if (text.size() > longest_) return std::nullopt;
    const Slot& slot = slots_[slot_of(text, hash_of(text))];
    return slot.length == 0 ? std::nullopt : std::optional(slot.token);
  }

  bool empty() const { return longest_ == 0; }

 private:
  struct Slot {
    std::uint32_t hash;
    std::uint32_t offset;
    std::uint32_t length;  ///< 0 in a free slot.
    Token token;
  };

  static std::uint32_t hash_of(std::string_view text) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>()(text));
  }

  /// The slot that holds `text`, or else the free one that would.
  std::size_t slot_of(std::string_view text, std::uint32_t hash) const {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t i = hash & mask;; i = (i + 1) & mask) {
      const Slot& slot = slots_[i];
      if (slot.length == 0) return i;
      if (slot.hash == hash && text == std::string_view(&texts_[slot.offset], slot.length))
        return i;
    }
  }

  std::vector<Slot> slots_;
  std::string texts_;
  std::size_t longest_ = 0;
};

}  // namespace calrt
