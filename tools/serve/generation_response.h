#pragma once

#include <memory>

#include "calrt/llm/engine.h"
#include "serve/http/handler.h"
#include "serve/metrics.h"
#include "serve/openai/reply.h"
#include "serve/openai/responses_writer.h"

namespace calrt::tools {

/// What an abandoned request answers, if anyone still listens.
ApiError cancellation();

/// Waits for the end of the generation. Throws an ApiError unless it finishes. A Writer is a
/// ReplyWriter or a ResponsesWriter.
template <typename Writer>
HttpResponse whole_response(const Stream& stream, Writer writer, Metrics& metrics);

/// Returns at once. The events follow as the tokens do, and a failure is the last of them.
template <typename Writer>
HttpResponse streamed_response(std::shared_ptr<Stream> stream, Writer writer, Metrics& metrics);

}  // namespace calrt::tools
