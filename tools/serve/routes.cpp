#include "serve/routes.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "serve/openai/api_error.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::string_view kAnyModel = "/v1/models/NAME";

constexpr std::array kRoutes{Route{Route::Id::Chat, "/v1/chat/completions"},
                             Route{Route::Id::Responses, "/v1/responses"},
                             Route{Route::Id::Completions, "/v1/completions"},
                             Route{Route::Id::Tokenize, "/tokenize"},
                             Route{Route::Id::Detokenize, "/detokenize"},
                             Route{Route::Id::Models, "/v1/models"},
                             Route{Route::Id::Model, kAnyModel},
                             Route{Route::Id::Metrics, "/metrics"},
                             Route{Route::Id::Health, "/health"},
                             Route{Route::Id::Page, "/"},
                             Route{Route::Id::PageState, "/page-state"}};

}  // namespace

const Route* find_route(std::string_view path) {
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (path.starts_with(kModelPrefix)) path = kAnyModel;
  const auto* found = std::ranges::find(kRoutes, path, &Route::path);
  return found == kRoutes.end() ? nullptr : found;
}

const Route& route_of(std::string_view path) {
  if (const Route* route = find_route(path)) return *route;
  std::vector<std::string> paths;
  for (const Route& route : kRoutes) {
    if (route.id != Route::Id::PageState) paths.emplace_back(route.path);
  }
  throw ApiError(404, "unknown_url",
                 fmt::format("nothing is at {}; the routes are {}", quote(path), join(paths)));
}

}  // namespace calrt::tools
