#pragma once

#include <cstdint>

#include "calrt/llm/engine.h"
#include "calrt/llm/model_text.h"
#include "json/json.h"
#include "serve/http/handler.h"

namespace calrt::tools {

/// page.html, under a policy that lets it run only its own script and reach only this server.
HttpResponse page_response();

/// What the page draws of a deployed model. The two change together, so no field is promised.
Json page_picture(const EngineStatus& engine, const ModelText& text, std::uint32_t context_length);

}  // namespace calrt::tools
