#pragma once

#include <cstdint>
#include <string_view>

namespace calrt::tools {

inline constexpr std::string_view kModelPrefix = "/v1/models/";

struct Route {
  enum class Id : std::uint8_t {
    Chat,
    Responses,
    Completions,
    Tokenize,
    Detokenize,
    Models,
    Model,
    Metrics,
    Health,
    Page,
    PageState
  };

  Id id;
  std::string_view path;  ///< As the manual spells it, with none of a client's words.

  bool generates() const { return id == Id::Chat || id == Id::Responses || id == Id::Completions; }
  bool takes_body() const { return generates() || id == Id::Tokenize || id == Id::Detokenize; }
  bool needs_key() const { return id != Id::Health && id != Id::Page; }
  bool needs_model() const { return needs_key() && id != Id::PageState; }
};

/// Null if nothing is at `path`.
const Route* find_route(std::string_view path);

/// Throws an ApiError if nothing is at `path`.
const Route& route_of(std::string_view path);

}  // namespace calrt::tools
