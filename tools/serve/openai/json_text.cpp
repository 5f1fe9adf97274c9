#include "serve/openai/json_text.h"

#include <nlohmann/json.hpp>

#include "json/json.h"

namespace calrt::tools {

std::string json_string(std::string_view text) { return dump_json(Json(text)); }

void append_item(std::string& items, std::string_view item) {
  if (!items.empty()) items += ',';
  items += item;
}

}  // namespace calrt::tools
